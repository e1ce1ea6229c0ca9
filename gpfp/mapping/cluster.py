"""Running independent jobs on a Dask cluster."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from gpfp.core.errors import InputError

ANSWER_SECONDS = 10
"""How long a scheduler may take to answer."""
WORKERLESS_SECONDS = 20
"""How long a cluster may take to replace its last worker."""
_POLL_SECONDS = 1


def on_cluster(function: Callable[[Any], Any], jobs: Iterable[Any], scheduler: Any) -> Iterator[Any]:
    """Results in order. `scheduler` is an address or a Client. The scheduler reruns the jobs of a worker that dies."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install gpfp with its `cluster` extra") from error
    client = scheduler
    if not isinstance(scheduler, Client):
        try:
            client = Client(scheduler, timeout=ANSWER_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    name = f"the Dask scheduler at {getattr(client.scheduler, 'address', 'its address')}"
    try:
        if not _has_workers(client):
            raise InputError(f"{name} has no workers")
        futures = [client.submit(function, job, pure=False) for job in jobs]
        while futures:
            _wait_for(futures[0], client, name)
            yield futures.pop(0).result()
    except KilledWorker as error:
        raise InputError(f"Dask workers keep dying on one job, perhaps for lack of memory: {error}") from None
    except (CancelledError, ClosedClientError, ConnectionError):
        raise InputError(f"{name} has stopped or no longer answers; start it again, or fit without it") from None
    finally:
        if client is not scheduler:
            with suppress(OSError):
                client.close(timeout=_POLL_SECONDS)


def _has_workers(client: Any) -> bool:
    if client.status != "running":
        raise ConnectionError
    try:
        return bool(client.nthreads(callback_timeout=ANSWER_SECONDS))
    except OSError as error:
        raise ConnectionError from error


def _wait_for(future: Any, client: Any, name: str) -> None:
    """Dask itself waits for ever for a worker, and for a scheduler that has fallen silent."""
    last_seen = time.monotonic()
    while not future.done():
        try:
            future.exception(timeout=_POLL_SECONDS)
        except TimeoutError:
            if _has_workers(client):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > WORKERLESS_SECONDS:
                raise InputError(f"{name} has had no workers for {WORKERLESS_SECONDS} s") from None
