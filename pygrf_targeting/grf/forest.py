"""A fitted forest: a handle on grf's own object in R, with labels for its rows and columns."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pygrf_targeting import runtime
from pygrf_targeting.core.errors import InputError, RError
from pygrf_targeting.core.files import PathLike, replacing
from pygrf_targeting.grf import export, prediction
from pygrf_targeting.grf.labels import Labels
from pygrf_targeting.grf.options import TUNABLE, python_name

# A boosted forest is a list of forests, of which the first holds the data.
_FIELD = """
function(forest, name) {
  holder <- if (inherits(forest, "boosted_regression_forest")) forest$forests[[1]] else forest
  value <- holder[[name]]
  if (is.data.frame(value)) as.matrix(value) else if (is.factor(value)) as.character(value) else value
}
"""
_DESCRIBE = """
function(forest) {
  kind <- class(forest)[1]
  if (kind == "boosted_regression_forest") forest <- forest$forests[[1]]
  names_of <- function(x, letter) {
    if (is.factor(x)) levels(x) else colnames(x) %||% paste0(letter, seq_len(NCOL(x)))
  }
  tuning <- forest[["tuning.output"]]
  list(
    kind = kind, num_trees = forest[["_num_trees"]], num_rows = nrow(forest$X.orig),
    seed = forest[["seed"]] %||% NA, X = names_of(forest$X.orig, "X"),
    Y = names_of(forest[["Y.orig"]], "Y"), W = names_of(forest[["W.orig"]], "W"),
    tuning = if (!is.null(tuning)) list(
      status = tuning$status, error = tuning$error, params = as.list(tuning$params),
      grid = if (is.matrix(tuning$grid)) as.list(as.data.frame(tuning$grid))
    )
  )
}
"""
# Compression would take 35 times as long.
_SAVE = (
    "function(forest, path, labels) saveRDS(structure(forest, pygrf.labels = labels), path, compress = FALSE)"
)
_LOAD = """
function(path) {
  forest <- suppressWarnings(readRDS(path))
  if (!inherits(forest, c("grf", "boosted_regression_forest"))) stop("it holds a ", class(forest)[1])
  if (inherits(forest, "grf") && is.null(forest[["X.orig"]])) stop("its training data have been removed")
  forest
}
"""


class Tuning(NamedTuple):
    """What tuning chose. `status` is "tuned", "default" (nothing beat the defaults) or "failure"."""

    status: str
    params: dict[str, Any]
    error: float
    grid: pd.DataFrame | None


class Forest:
    """A forest from one of grf's functions, whose name is its `kind`. R frees it when Python does.

    Attributes such as `Y_hat` are copies, on the index of the training rows. Those that this kind of forest
    lacks are None.
    """

    predict = prediction.predict
    export_r = export.export_r

    def __init__(self, handle: runtime.RObject, labels: Labels | None = None) -> None:
        self.handle = handle
        facts = self.call(_DESCRIBE)
        self.labels = labels or Labels.of_matrix(int(facts["num_rows"][0]), facts["X"])
        self.kind: str = facts["kind"][0]
        self.num_trees = int(facts["num_trees"][0])
        self.seed = None if np.isnan(facts["seed"][0]) else int(facts["seed"][0])
        self.outcome_names: list[str] = facts["Y"]
        self.treatment_names: list[str] = facts["W"]
        self.tuning_output = facts["tuning"] and _tuning(facts["tuning"])

    def call(self, function: str, /, *arguments: object, **named: object) -> Any:
        """Call an R function, given as source or by name, with this forest as its first argument."""
        return self.handle.worker.call(function, self.handle, *arguments, **named)

    def field(self, name: str) -> Any:
        """An element of the R object, by R's name for it and without labels."""
        return self.call(_FIELD, name)

    @property
    def index(self) -> pd.Index:
        return self.labels.index

    @property
    def design_matrix(self) -> pd.DataFrame:
        """The covariates as grf saw them: R's `X.orig`."""
        return pd.DataFrame(self.field("X.orig"), self.index, self.labels.encoding.names)

    @property
    def Y_orig(self) -> Any:
        return self._per_row("Y_orig", self.outcome_names)

    @property
    def W_orig(self) -> Any:
        return self._per_row("W_orig", self.treatment_names)

    @property
    def Z_orig(self) -> Any:
        return self._per_row("Z_orig")

    @property
    def D_orig(self) -> Any:
        return self._per_row("D_orig")

    @property
    def Y_hat(self) -> Any:
        """E[Y | X], as given or as estimated out of bag. A DataFrame where `Y` may have several columns."""
        return self._per_row("Y_hat", self.outcome_names)

    @property
    def W_hat(self) -> Any:
        """E[W | X], as given or as estimated out of bag. A DataFrame for several arms or regressors."""
        return self._per_row("W_hat", self.treatment_names)

    @property
    def Z_hat(self) -> Any:
        return self._per_row("Z_hat")

    @property
    def sample_weights(self) -> Any:
        return self._per_row("sample_weights")

    @property
    def clusters(self) -> Any:
        """Each row's cluster, numbered from 0 in the order of the labels."""
        codes = self._per_row("clusters")
        return None if codes is None else codes.astype(np.int64)

    @property
    def tunable_params(self) -> dict[str, Any] | None:
        """The settings with which the trees were grown, tuned or not, ready to be passed to another fit."""
        params = self.field("tunable.params")
        return params and _settings(params)

    @property
    def boosting_errors(self) -> list[float] | None:
        """For a boosted forest, the estimated error after each step that it took."""
        errors = self.call("function(forest) unlist(forest[['error']])")
        return None if errors is None else errors.tolist()

    def _per_row(self, name: str, columns: list[str] | None = None) -> pd.Series | pd.DataFrame | None:
        values = self.field(name.replace("_", "."))
        if values is None or len(values) == 0:
            return None
        if np.ndim(values) == 2:
            return pd.DataFrame(values, self.index, columns)
        return pd.Series(values, self.index, name=name)

    def save(self, path: PathLike) -> None:
        """Write an RDS file for `load_forest` or R's `readRDS`. It contains the training rows."""
        with replacing(path) as scratch:
            self.call(_SAVE, str(scratch), self.labels.to_text())

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.call(_SAVE, str(Path(folder, "forest")), None)
            return _from_bytes, (Path(folder, "forest").read_bytes(), self.labels)

    def __repr__(self) -> str:
        size = f"{len(self.index):,} rows, {len(self.labels.encoding.columns)} covariates"
        return f"<{self.kind}: {self.num_trees:,} trees, {size}, seed {self.seed}>"


def load_forest(path: PathLike) -> Forest:
    """Read a forest written by `forest.save` or by R's `saveRDS`. As in R, open only files that you trust."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    worker = runtime.main_worker()
    try:
        handle = worker.keep(_LOAD, str(file))
    except RError as error:
        raise InputError(
            f"{str(path)!r} is not a grf forest written by `forest.save` or R's `saveRDS`: {error}."
        ) from None
    saved = worker.call("function(forest) attr(forest, 'pygrf.labels')", handle)
    return Forest(handle, saved and Labels.from_text(saved[0]))


def check_forest(forest: object, function: str, *kinds: str) -> None:
    """Refuse what is not a forest of one of `kinds`, or, if none is named, a single forest of any kind."""
    if not isinstance(forest, Forest):
        raise InputError(f"`{function}` needs a fitted forest, not a {type(forest).__name__}.")
    if forest.kind not in kinds and (kinds or forest.kind == "boosted_regression_forest"):
        raise InputError(
            f"`{function}` needs a {' or '.join(kinds) or 'single forest'}, not a {forest.kind}."
        )


def _from_bytes(content: bytes, labels: Labels) -> Forest:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "forest").write_bytes(content)
        return Forest(runtime.main_worker().keep(_LOAD, str(Path(folder, "forest"))), labels)


def _settings(params: dict[str, Any]) -> dict[str, Any]:
    return {python_name(name): TUNABLE[python_name(name)](value[0]) for name, value in params.items()}


def _tuning(facts: dict[str, Any]) -> Tuning:
    grid = None if facts["grid"] is None else pd.DataFrame(facts["grid"]).rename(columns=python_name)
    return Tuning(facts["status"][0], _settings(facts["params"] or {}), float(facts["error"][0]), grid)
