"""Which Python, R and grf the worker runs on: the package's private runtime, or the user's own."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from pygrf_targeting.core.checks import one_of
from pygrf_targeting.runtime.installer import ensure_installed
from pygrf_targeting.runtime.packages import GRF_VERSION

# rpy2 copies its variables from an `Rscript` that would otherwise read the user's start-up files.
_CLEAN_START = {"R_ENVIRON_USER": os.devnull, "R_PROFILE_USER": os.devnull, "LANGUAGE": "en"}


@dataclass(frozen=True)
class Environment:
    """How to start the worker, or an `Rscript` on the same R."""

    python_command: tuple[str, ...]
    rscript: str
    variables: dict[str, str]
    remedy: str


def locate() -> Environment:
    """The environment that `PYGRF_TARGETING_RUNTIME` asks for, installed first if need be."""
    choice = os.environ.get("PYGRF_TARGETING_RUNTIME") or "private"
    if one_of("PYGRF_TARGETING_RUNTIME", choice, ["private", "system"]) == "system":
        return _system()
    return _private(ensure_installed())


def _system() -> Environment:
    return Environment(
        python_command=(sys.executable, "-P"),
        rscript=shutil.which("Rscript") or "Rscript",
        variables={**os.environ, **_CLEAN_START},
        remedy=(
            f"PYGRF_TARGETING_RUNTIME=system needs R on the PATH with grf {GRF_VERSION}, and rpy2 in this "
            "Python (`pip install rpy2`). Install them, or unset the variable to use a private runtime. "
            "R's start-up files are not read, so name any library of your own in R_LIBS."
        ),
    )


def _private(prefix: Path) -> Environment:
    # The user's own R settings and libraries must not reach this R: they change results.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("R_", "RPY2_", "PYTHON")) and name != "LD_LIBRARY_PATH"
    }
    r_home = prefix / "lib" / "R"
    if os.name == "nt":
        python, folders = prefix / "python.exe", [prefix, prefix / "Library" / "bin", r_home / "bin" / "x64"]
    else:
        python, folders = prefix / "bin" / "python", [prefix / "bin"]
    variables |= {
        "PATH": os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)]),
        "R_HOME": str(r_home),
        "R_LIBS_USER": str(r_home / "library"),
        **_CLEAN_START,
    }
    if sys.platform == "linux":
        variables["LD_PRELOAD"] = str(prefix / "lib" / "libmimalloc.so")  # grf allocates at every split
    return Environment(
        python_command=(str(python), "-I"),
        rscript=str(folders[-1] / "Rscript"),
        variables=variables,
        remedy=f"Delete the folder {prefix} and run `pygrf-targeting runtime install`.",
    )
