"""grf's simulated benchmark data, drawn by R so that a seed gives the same rows as `set.seed` does there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting import runtime
from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.frames import as_frame
from pygrf_targeting.grf import inputs
from pygrf_targeting.grf.inputs import Table
from pygrf_targeting.grf.options import checked, for_r, python_name

_CAUSAL_DESIGNS = "simple aw1 aw2 aw3 aw3reverse ai1 ai2 kunzel nw1 nw2 nw3 nw4"
_SURVIVAL_DESIGNS = "simple1 type1 type2 type3 type4 type5"
_GENERATE = """
function(generator, arguments, seed) {
  set.seed(seed)
  do.call(generator, arguments)
}
"""


@dataclass(frozen=True)
class CausalData:
    """Simulated rows, with the true effect `tau`, mean outcome `m` and propensity `e`."""

    X: pd.DataFrame
    Y: pd.Series
    W: pd.Series
    tau: pd.Series
    m: pd.Series
    e: pd.Series
    dgp: str


@dataclass(frozen=True)
class CausalSurvivalData:
    """Simulated durations, with the true effects on the mean up to `Y_max` and on lasting beyond `y0`."""

    X: pd.DataFrame
    Y: pd.Series
    W: pd.Series
    D: pd.Series
    cate: pd.Series
    cate_prob: pd.Series
    cate_sign: pd.Series
    dgp: str
    Y_max: float
    y0: float


def generate_causal_data(
    n: int,
    p: int,
    *,
    sigma_m: float = 1,
    sigma_tau: float = 0.1,
    sigma_noise: float = 1,
    dgp: str = "simple",
    seed: int | None = None,
) -> CausalData:
    """`n` rows with `p` covariates from the design `dgp`.

    The three sigmas are the standard deviations of the mean outcome, the effect and the noise. The designs
    are simple, aw1, aw2, aw3, aw3reverse, ai1, ai2, kunzel and nw1 to nw4.
    """
    options = checked(n=n, p=p, sigma_m=sigma_m, sigma_tau=sigma_tau, sigma_noise=sigma_noise, seed=seed)
    options["dgp"] = one_of("dgp", dgp, _CAUSAL_DESIGNS.split())
    return CausalData(**_generate("generate_causal_data", options))


def generate_causal_survival_data(
    n: int,
    p: int,
    *,
    Y_max: float | None = None,
    y0: float | None = None,
    X: Table | None = None,
    rho: float = 0,
    n_mc: int = 10000,
    dgp: str = "simple1",
    seed: int | None = None,
) -> CausalSurvivalData:
    """`n` censored durations with `p` covariates from the design `dgp`: simple1, or type1 to type5.

    Covariates are uniform, with neighbours correlated by `rho`, unless `X` gives them (and with them `n` and
    `p`). The true effects are averages over `n_mc` draws.
    """
    options = checked(n=n, p=p, Y_max=Y_max, y0=y0, rho=rho, n_mc=n_mc, seed=seed)
    options["dgp"] = one_of("dgp", dgp, _SURVIVAL_DESIGNS.split())
    covariates = None if X is None else as_frame(X, "X")
    if covariates is not None:
        options["X"], _ = inputs.named_matrix("X", covariates, covariates.index)
    return CausalSurvivalData(**_generate("generate_causal_survival_data", options, covariates))


def _generate(generator: str, options: dict[str, Any], X: pd.DataFrame | None = None) -> dict[str, Any]:
    seed = options.pop("seed")
    found = runtime.main_worker().call(_GENERATE, generator, for_r(options), seed)
    data: dict[str, Any] = {"X": as_frame(found["X"], "X") if X is None else X, "dgp": options["dgp"]}
    for name, values in ((python_name(name), values) for name, values in found.items() if name not in data):
        if name in ("Y_max", "y0"):
            data[name] = float(values[0])
        else:
            data[name] = pd.Series(np.ravel(values), data["X"].index, name=name)
    return data
