"""Gaussian-process radio maps, and positioning on them with error bars that hold.

Names are imported when first used, so that `import gpfp` is instant and only fitting loads TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from gpfp.analysis.comparison import compare as compare
    from gpfp.analysis.levene import levene_table as levene_table
    from gpfp.analysis.metrics import evaluate as evaluate
    from gpfp.analysis.planning import plan as plan
    from gpfp.analysis.reliability import score_posteriors as score_posteriors
    from gpfp.analysis.reliability import score_readings as score_readings
    from gpfp.errors import InputError as InputError
    from gpfp.fitting import fit as fit
    from gpfp.holdout import split as split
    from gpfp.importing import import_map as import_map
    from gpfp.positioning.knn import knn as knn
    from gpfp.positioning.positioner import Positioner as Positioner
    from gpfp.positioning.positioner import locate as locate
    from gpfp.positioning.tracker import Tracker as Tracker
    from gpfp.positioning.tracking import track as track
    from gpfp.prediction import as_gpflow as as_gpflow
    from gpfp.prediction import predict as predict
    from gpfp.radio_map import RadioMap as RadioMap
    from gpfp.radio_map import load as load
    from gpfp.readers import read_floor_plan as read_floor_plan
    from gpfp.readers import read_scans as read_scans
    from gpfp.readers import read_survey as read_survey
    from gpfp.readers import write_survey as write_survey
    from gpfp.report.fix_plots import plot_errors as plot_errors
    from gpfp.report.fix_plots import plot_posterior as plot_posterior
    from gpfp.report.fix_plots import plot_track as plot_track
    from gpfp.report.map_plots import plot_map as plot_map
    from gpfp.report.map_plots import plot_maps as plot_maps
    from gpfp.report.map_plots import plot_plan as plot_plan
    from gpfp.report.page import write_report as write_report
    from gpfp.report.score_plots import plot_calibration as plot_calibration
    from gpfp.report.score_plots import plot_error_cdf as plot_error_cdf
    from gpfp.report.score_plots import plot_levene as plot_levene
    from gpfp.report.score_plots import plot_spread as plot_spread
    from gpfp.survey import Survey as Survey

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
    "Tracker": "positioning.tracker",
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
