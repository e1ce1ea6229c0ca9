"""The models of RSS over a floor. This is the only package that imports TensorFlow."""

from contextlib import suppress

from gpfp.core import process


def _set_up_tensorflow() -> None:
    with process.silenced():
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
        for gpu in gpus:
            # It is too late, and not our business, if the caller has used the GPU or has given it a limit.
            with suppress(RuntimeError, ValueError):
                tf.config.experimental.set_memory_growth(gpu, True)
        if gpus:  # TF32 keeps three digits, too few for the products around a Cholesky factor
            tf.config.experimental.enable_tensor_float_32_execution(False)
        import gpflow  # noqa: F401
    if process.is_ours():  # it takes the first traces of our several functions for retracing of one
        tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())


_set_up_tensorflow()
