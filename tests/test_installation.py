"""The package works from a wheel and from a git URL, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(route, tmp_path):
    def pip(*arguments):
        subprocess.run(
            [sys.executable, "-m", "pip", *map(str, arguments), "-q", "--no-deps", "--no-build-isolation"], check=True
        )

    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        pip("wheel", source, "-w", tmp_path)
        (source,) = tmp_path.glob("*.whl")
    pip("install", source, "--target", site := tmp_path / "site")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "capture_output": True, "text": True}
    assert str(site) in subprocess.run([sys.executable, "-c", "import gpfp; print(gpfp.__file__)"], **options).stdout
    done = subprocess.run([site / "bin" / "gpfp", "demo"], **options)
    assert done.returncode == 0, done.stderr
    assert "DGP" in done.stdout and "tensorflow" not in done.stderr.lower()
    assert (tmp_path / "gpfp-demo" / "maps.png").read_bytes().startswith(b"\x89PNG")
    assert any((site / "gpfp" / "report" / "templates").iterdir())
