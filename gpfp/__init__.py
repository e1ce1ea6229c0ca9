"""Gaussian-process radio maps, and positioning on them with error bars that hold.

The names are listed in __init__.pyi and imported when first used, so that only fitting loads TensorFlow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("sklearn")  # an extra, which `from gpfp import *` must not need
