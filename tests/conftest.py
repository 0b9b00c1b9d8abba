"""Fixtures that tests of every layer share."""

import os
import subprocess
from pathlib import Path

import matplotlib
import pytest

from pygrf_targeting import runtime

matplotlib.use("agg")

R_SCRIPTS = Path(__file__).parents[1] / "r"


@pytest.fixture(scope="session")
def rscript():
    """Run a script of `r/`, or any by its full path, in an R that shares nothing with the worker."""
    environment = runtime.locate()

    def run(script, *arguments, cwd=None):
        command = [environment.rscript, "--vanilla", R_SCRIPTS / script, *map(str, arguments)]
        done = subprocess.run(command, env=environment.variables, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def real_data():
    """The folder of real experiments, which are not ours to distribute."""
    folder = os.environ.get("PYGRF_TARGETING_TEST_DATA")
    if not folder:
        pytest.skip("PYGRF_TARGETING_TEST_DATA does not name the folder of real experiments")
    return Path(folder)
