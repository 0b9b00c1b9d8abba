"""Which versions produce the numbers, and whether they work."""

import platform
from importlib.metadata import version

import numpy as np

from pygrf_targeting.core.errors import RuntimeUnavailableError
from pygrf_targeting.runtime.pool import main_worker

_TRIAL = """
function(x) {
  forest <- regression_forest(cbind(x), as.numeric(x > 0), num.trees = 50, seed = 1)
  list(
    steps = predict(forest, cbind(c(-1, 1)))$predictions,
    sandwich = packageDescription("sandwich")$Version,
    home = R.home()
  )
}
"""


def info() -> dict[str, str]:
    """The versions to cite, and where R lives, once a tiny forest has shown that the runtime works."""
    worker = main_worker()
    trial = worker.call(_TRIAL, np.linspace(-1, 1, 200))
    if not np.allclose(trial["steps"], [0, 1], atol=0.2):
        raise RuntimeUnavailableError(
            f"grf runs, but it fitted a step from 0 to 1 as {trial['steps']}. {worker.remedy}"
        )
    return {
        "pygrf_targeting": version("pygrf-targeting"),
        "grf": worker.versions["grf"],
        "R": worker.versions["R"],
        "sandwich": trial["sandwich"][0],
        "Python": platform.python_version(),
        "platform": worker.versions["platform"],
        "R_home": trial["home"][0],
    }
