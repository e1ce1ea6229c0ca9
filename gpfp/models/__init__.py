"""The models of RSS over a floor. This is the only package that imports TensorFlow."""

import os
import sys
import warnings


def _import_gpflow_quietly() -> None:
    """TensorFlow's C++ writes to file descriptor 2 before it reads its log level, so that is closed for a moment."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if "tensorflow" not in sys.modules:  # we run a batch on each core; whoever imported it first has set it up
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        with warnings.catch_warnings(action="ignore"):
            import gpflow  # noqa: F401
            import tensorflow as tf

            tf.config.list_physical_devices()  # the search for a GPU complains too
            # It takes the first traces of our several functions for retracing of one.
            tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)


_import_gpflow_quietly()
