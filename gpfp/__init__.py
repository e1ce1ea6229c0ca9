"""Gaussian-process radio maps, and positioning on them with error bars that hold.

Names are imported when first used, so that `import gpfp` is instant and only fitting loads TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpfp.errors import InputError as InputError

_HOMES = {
    "InputError": "errors",
    "Survey": "survey",
    "RadioMap": "radio_map",
    "load": "radio_map",
    "read_survey": "readers",
    "read_scans": "readers",
    "read_floor_plan": "readers",
    "write_survey": "readers",
    "split": "holdout",
    "fit": "fitting",
    "import_map": "importing",
    "predict": "prediction",
    "as_gpflow": "prediction",
    "Positioner": "positioning.positioner",
    "locate": "positioning.positioner",
    "track": "positioning.tracking",
    "Tracker": "positioning.tracking",
    "knn": "positioning.knn",
    "evaluate": "analysis.metrics",
    "levene_table": "analysis.levene",
    "score_readings": "analysis.reliability",
    "score_posteriors": "analysis.reliability",
    "compare": "analysis.comparison",
    "plan": "analysis.planning",
    "write_report": "report.page",
    "plot_map": "report.map_plots",
    "plot_maps": "report.map_plots",
    "plot_plan": "report.map_plots",
    "plot_posterior": "report.fix_plots",
    "plot_track": "report.fix_plots",
    "plot_errors": "report.fix_plots",
    "plot_error_cdf": "report.score_plots",
    "plot_calibration": "report.score_plots",
    "plot_spread": "report.score_plots",
    "plot_levene": "report.score_plots",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpfp' has no attribute {name!r}")
    return getattr(import_module(f"gpfp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
