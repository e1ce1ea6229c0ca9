"""Set gpfp up in .venv beside this file, then run it.

python3 run.py demo    any gpfp command
python3 run.py test    the tests; further arguments go to pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSION_CHECK = "import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))"


def suitable_python() -> str:
    for python in filter(None, (sys.executable, shutil.which("python3.12"), shutil.which("python3.11"))):
        if subprocess.run([python, "-c", VERSION_CHECK], capture_output=True).returncode == 0:
            return python
    sys.exit("gpfp needs Python 3.11 or 3.12, because GPflow needs NumPy 1. Install one and run this again.")


def set_up() -> None:
    """Once, and again when the dependencies change."""
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / "installed.toml"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    print(f"Installing gpfp into {ENVIRONMENT}; this takes a few minutes, once.", file=sys.stderr)
    create = [suitable_python(), "-m", "venv", str(ENVIRONMENT)]
    for step in (create, [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[test]"]):
        if subprocess.call(step):
            sys.exit("The installation failed; see above.")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    set_up()
    if sys.argv[1:2] == ["test"]:
        sys.exit(subprocess.call([str(PYTHON), "-m", "pytest", *sys.argv[2:]], cwd=ROOT))
    sys.exit(subprocess.call([str(PYTHON), "-m", "gpfp", *sys.argv[1:]]))
