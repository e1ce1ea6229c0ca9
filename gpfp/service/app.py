"""The service's routes.

They are coroutines, so scans are handled one at a time and in order. One takes less time than a switch of threads.
"""

import asyncio
import copy
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Path, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from gpfp.core.choices import IDLE_SECONDS, MOST_WALKERS, check_count, check_positive
from gpfp.core.errors import InputError
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.positioning.priors import Prior
from gpfp.readers.names import some
from gpfp.service.guard import MOST_BODY_BYTES, Guard, check_token
from gpfp.service.messages import LONGEST_NAME, MOST_READINGS, Fix, Problem, Scan, WalkersScan
from gpfp.service.walkers import Walkers
from gpfp.tracking.chain import shared_chain
from gpfp.tracking.tracker import Tracker

WalkerId = Annotated[str, Path(max_length=LONGEST_NAME, description="Any name that is this walker's alone.")]


def create_app(
    radio_map: RadioMap | PathLike,
    *,
    token: str | None = None,
    max_walkers: int = MOST_WALKERS,
    idle_seconds: float = IDLE_SECONDS,
    speed: float | None = None,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    zones: ZoneSource | None = None,
) -> FastAPI:
    """The service as an ASGI application. Its walkers are in its memory, so run it in one process.

    Args:
        radio_map: A map, or the path of its file.
        token: What clients have to send as a bearer token. Without one, only this machine is answered.
        max_walkers: How many are followed at once.
        idle_seconds: A walker that has sent no scan for this long is forgotten.
        speed: As in `track`.
        likelihood: As in `Positioner`.
        estimator: As in `Positioner`.
        priors: As in `Positioner`.
        zones: As in `Positioner`.

    >>> from gpfp.service import create_app
    >>> app = create_app(radio_map, max_walkers=100)
    """
    check_token(token)
    check_count("the number of walkers", max_walkers, 1)
    check_positive("the idle time", idle_seconds)
    radio_map, choices = as_map(radio_map), (speed, likelihood, estimator, priors, zones)
    positioner, blank = shared_chain(radio_map, *choices).positioner, Tracker(radio_map, *choices)
    # Copies share the tables, and do not look at the files of priors and zones again.
    walkers = Walkers(lambda: copy.copy(blank), max_walkers, idle_seconds)
    _warm_up(copy.copy(blank), radio_map)

    @asynccontextmanager
    async def expiring(_: FastAPI) -> AsyncIterator[None]:
        """Positions go even when no request comes."""

        async def sweep() -> None:
            while True:
                await asyncio.sleep(max(idle_seconds / 10, 1))
                walkers.expire()

        task = asyncio.create_task(sweep())
        yield
        task.cancel()

    # The Guard checks the token. This only puts it on the OpenAPI page.
    routes = APIRouter(
        dependencies=[Security(HTTPBearer(auto_error=False))] if token else [], responses={"4XX": {"model": Problem}}
    )

    @routes.post("/locate", response_model=Fix)
    async def locate(scan: Scan) -> JSONResponse:
        """The fix of one scan. Nothing is kept."""
        return _as_json(positioner.locate(scan.readings if scan.time is None else {**scan.readings, "time": scan.time}))

    @routes.post("/track/{id}", response_model=Fix)
    async def track(id: WalkerId, scan: WalkersScan) -> JSONResponse:
        """A walker's fix after one more scan. A new `id` starts a walk, and a refused scan changes nothing."""
        return _as_json(walkers.update(id, scan.readings, scan.time, scan.odometry))

    @routes.delete("/track/{id}", status_code=204)
    async def forget(id: WalkerId) -> None:
        """Forget a walker."""
        walkers.forget(id)

    app = FastAPIOffline(
        title="gpfp",
        version=version("gpfp"),
        description=(
            f"Positions from signal strengths. A body has at most {MOST_BODY_BYTES:,} bytes and {MOST_READINGS:,} "
            f"readings. Up to {max_walkers:,} walkers are followed, each until it is idle for {idle_seconds:g} s."
        ),
        redoc_url=None,
        telemetry=dict.fromkeys(("tracing", "logs"), False),  # they would have the walkers' names and readings
        lifespan=expiring,
        exception_handlers={InputError: _refused, RequestValidationError: _malformed},
    )
    app.include_router(routes)
    app.add_middleware(Guard, token=token)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the map is loaded."""
        return {"status": "ok"}

    return app


def _warm_up(tracker: Tracker, radio_map: RadioMap) -> None:
    """A short made-up walk builds the tables and compiles the loops, which the first clients would wait for."""
    floor = radio_map.floors[0]
    cell = floor.density.argmax()
    heard = (floor.detection[:, cell] > 0.5).nonzero()[0]
    for step in range(6):
        levels = (floor.mean[heard, cell] - step % 2).tolist()
        readings = dict(zip((radio_map.aps[ap] for ap in floor.aps[heard]), levels, strict=True))
        if radio_map.conventions.rss_unit == "negated":
            readings = {ap: -level for ap, level in readings.items()}
        with suppress(InputError):  # the map's levels need not be readings that a scan could have
            tracker.update(readings, step, (0.5, 0) if step > 3 else None)


def _as_json(fix: dict[str, Any]) -> JSONResponse:
    """JSON has no NaN."""
    return JSONResponse({k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in fix.items()})


async def _refused(_: Request, error: InputError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    """The first fault in one sentence. FastAPI's own answer would repeat the input, which JSON may not hold."""
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        detail = f"the body is not JSON: {fault['ctx']['error']}, at character {fault['loc'][-1]}"
    elif fault["loc"] == ("body",):
        detail = 'the body has to be a JSON object such as {"readings": {"ap_1": -61}, "time": 0}'
    else:
        where = fault["loc"][1:2] if fault["loc"][1] == "time" else fault["loc"][1:3]
        detail = f"{some(list(map(str, where)))}: {fault['msg']}"
    return JSONResponse({"detail": detail}, 422)
