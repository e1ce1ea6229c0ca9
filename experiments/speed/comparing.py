"""What `compare` and its page cost, over the fits that it cannot do without."""

import tempfile
import time
from pathlib import Path

import pandas as pd

import gpfp
from experiments.speed.fitting import alone


def comparing(data: Path, names: list[str]) -> pd.DataFrame:
    """All three models, with the deep GP's matched controls. Each survey gets a new process, which compiles anew."""
    return pd.DataFrame({"survey": name, **alone(_compared, data / name)} for name in names)


def _compared(folder: Path) -> dict[str, float]:
    gpfp.DeepGP()  # importing GPflow is neither fitting nor comparing
    start = time.perf_counter()
    result = gpfp.compare(folder / "train.csv.gz", folder / "test.csv.gz")
    with tempfile.TemporaryDirectory() as scratch:
        gpfp.write_report(result, page := Path(scratch) / "report.html")
        seconds, megabytes = time.perf_counter() - start, page.stat().st_size / 1e6
    models, controls = (sum(result.fit_seconds[name] for name in names) for names in (result.maps, result.controls))
    return {
        "models' fits (s)": models,
        "controls' fits (s)": controls,
        "compare and report (s)": seconds,
        "over its fits": seconds / (models + controls),
        "the same without controls": (seconds - controls) / models,
        "page (MB)": megabytes,
    }
