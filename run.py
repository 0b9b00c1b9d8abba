"""Sets up a virtual environment in .venv, then runs the demo, the tests or the linters in it.

python run.py demo [options of `pygrf-targeting demo`]
python run.py test [options of pytest]
python run.py lint
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

EXTRAS = {"demo": "", "test": "[test]", "lint": "[test,lint,docs]"}
COMMANDS = {
    "demo": [["pygrf-targeting", "demo"]],
    "test": [["pygrf-targeting", "runtime", "install"], ["pytest", "--numprocesses=auto", "--dist=loadfile"]],
    "lint": [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy", "--strict"],
        ["lint-imports"],
        ["mkdocs", "build", "--quiet"],
    ],
}


def call(program, *arguments, folder=ROOT):
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=folder):
        sys.exit(status)


def main(task=None, *options):
    if task not in COMMANDS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before anything has checked
        sys.exit("pygrf_targeting needs Python 3.11 or later.")
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    print(f"Installing the package and what it needs into {ENVIRONMENT}", flush=True)
    call("python", "-m", "pip", "install", "--quiet", "--editable", f".{EXTRAS[task]}")
    *first, last = COMMANDS[task]
    for command in first:
        call(*command)
    call(*last, *options, folder=Path.cwd() if task == "demo" else ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
