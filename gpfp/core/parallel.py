"""Using all cores, once."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_blas = cache(ThreadpoolController)  # finding the libraries is slow


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in order. BLAS gets one thread meanwhile, and nested calls none of their own: more would only fight."""
    if len(items) < 2 or threading.current_thread().name.startswith("gpfp"):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(CORES, thread_name_prefix="gpfp")
    try:
        with _blas().limit(limits=1):
            yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
