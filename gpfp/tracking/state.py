"""A live track's state as plain data, fit for JSON."""

import base64
import math
from typing import Any

import numpy as np

from gpfp.core.errors import InputError
from gpfp.tracking.chain import Chain
from gpfp.tracking.filtering import JUMP_CHANCES, MOST_NODES, Filter
from gpfp.tracking.following import Follower
from gpfp.tracking.motion import Belief, Motion
from gpfp.tracking.radius import Gauge

VERSION = 1


def saved(chain: Chain, follower: Follower | None, time: float) -> dict[str, Any]:
    state: dict[str, Any] = {"version": VERSION, "map": chain.fingerprint, "time": None if math.isnan(time) else time}
    if follower is not None:
        state["track"] = vars(follower) | {
            "plain": _saved_filter(follower.plain),
            "odometric": follower.odometric and _saved_filter(follower.odometric),
            "odometry": [float(follower.odometry.real), float(follower.odometry.imag)],
            "gauge": list(follower.gauge),
        }
    return state


def _saved_filter(state: Filter) -> dict[str, Any]:
    return {
        "nodes": base64.b64encode(state.belief.nodes.astype("<i4").tobytes()).decode(),
        "ratios": base64.b64encode(state.belief.ratios.astype("<f4").tobytes()).decode(),
        "rest": state.belief.rest,
        "kinds": state.kinds.tolist(),
        "novelty": None if math.isinf(state.novelty) else state.novelty,
    }


def restored(chain: Chain, state: Any) -> tuple[Follower | None, float]:
    """The reverse of `saved`. The compiled loops trust their indices, so everything is checked."""
    try:
        version, fingerprint = state["version"], state["map"]
        if (version, fingerprint) != (VERSION, chain.fingerprint):
            raise InputError("this state is of a tracker with another map, other choices or another release of gpfp")
        time = math.nan if state["time"] is None else float(_numbers([state["time"]], 1, -math.inf)[0])
        if (track := state.get("track")) is None:
            return None, time
        gauge = Gauge(*_numbers(track["gauge"], len(Gauge._fields), -math.inf).tolist())
        if min(gauge[:-2]) < 0 or (gauge.weight and not gauge.radius * gauge.single_spread):
            raise ValueError("a radius is not positive")
        follower = Follower(
            _restored_filter(chain.motion, track["plain"]),
            _restored_filter(chain.live_odometric_motion, track["odometric"]) if track["odometric"] else None,
            complex(*_numbers(track["odometry"], 2, -math.inf)),
            gauge,
            None if track["signature"] is None else int(track["signature"]),
            int(track["near_looks"]),
            int(track["home_floor"]),
            float(_numbers([track["stray"]], 1)[0]),
        )
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"this is not what Tracker.state gave, or it is damaged ({error!r})") from None
    return follower, time


def _restored_filter(motion: Motion, state: dict[str, Any]) -> Filter:
    nodes = np.frombuffer(base64.b64decode(state["nodes"]), "<i4").astype(np.int32)
    ratios = np.frombuffer(base64.b64decode(state["ratios"]), "<f4").astype(np.float32)
    if (
        len(nodes) > MOST_NODES
        or (np.diff(nodes.clip(-1), prepend=-1) <= 0).any()
        or not motion.node_prior[nodes].all()
    ):
        raise ValueError("its nodes are not the map's")
    _numbers(ratios, len(motion.mode_prior) * len(nodes))
    rest, *kinds = _numbers([state["rest"], *state["kinds"]], 1 + len(JUMP_CHANCES)).tolist()
    belief = Belief(nodes, ratios.reshape(len(motion.mode_prior), -1), rest)
    if rest > 1 or abs(motion.modes(belief).sum() - 1) + abs(sum(kinds) - 1) > 0.01:
        raise ValueError("its probabilities do not sum to 1")
    novelty = math.inf if state["novelty"] is None else float(_numbers([state["novelty"]], 1)[0])
    return Filter(motion, belief, np.array(kinds), novelty)


def _numbers(values: Any, count: int, least: float = 0) -> np.ndarray:
    numbers = np.array(values, float)
    if numbers.shape != (count,) or not (np.isfinite(numbers) & (numbers >= least)).all():
        raise ValueError("a number is missing or out of range")
    return numbers
