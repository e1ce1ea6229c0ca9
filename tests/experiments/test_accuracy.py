from pathlib import Path

from experiments.accuracy.__main__ import ABLATIONS


def test_the_ablation_prints_the_row_names_of_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    assert [name for name in ABLATIONS if f"| {name} |" not in page and f"| {name}, `" not in page] == []
