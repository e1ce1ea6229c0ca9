"""Using all cores, once."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_blas = cache(ThreadpoolController)  # finding the libraries is slow
_lock, _users, _limit = threading.RLock(), 0, ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so of calls that overlap, the first makes it and the last undoes it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in order. BLAS gets one thread meanwhile, and nested calls none of their own: more would only fight."""
    if len(items) < 2 or threading.current_thread().name.startswith("gpfp"):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(CORES, thread_name_prefix="gpfp")
    try:
        with one_blas_thread():
            yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
