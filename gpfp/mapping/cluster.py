"""Running independent jobs on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from gpfp.core.errors import InputError

CONNECT_SECONDS = 10


def on_cluster(function: Callable[[Any], Any], jobs: Sequence[Any], scheduler: Any) -> Iterator[Any]:
    """Results in order. `scheduler` is an address or a Client. The scheduler reruns the jobs of a worker that dies."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install gpfp with its `cluster` extra") from error
    try:
        connection = (
            nullcontext(scheduler) if isinstance(scheduler, Client) else Client(scheduler, timeout=CONNECT_SECONDS)
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with connection as client:
        if not client.scheduler_info()["workers"]:
            raise InputError(f"the Dask scheduler at {client.scheduler.address} has no workers")
        futures = [client.submit(function, job, pure=False) for job in jobs]
        try:
            while futures:
                yield futures.pop(0).result()
        except KilledWorker as error:
            raise InputError(f"Dask workers keep dying on one job, perhaps for lack of memory: {error}") from error
