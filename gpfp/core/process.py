"""What only the `gpfp` program may do to its process. As a library, gpfp is a guest in someone else's."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_ours = False


def take_over() -> None:
    global _ours
    _ours = True
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # we run a batch on each core
    logging.getLogger("distributed.client").disabled = True  # it logs a traceback for what we report in a line


def is_ours() -> bool:
    return _ours


@contextmanager
def silenced() -> Iterator[None]:
    """In our own process, discard standard error meanwhile: TensorFlow's C++ writes before it reads its log level."""
    if not _ours or sys.stderr is None:
        yield
        return
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
