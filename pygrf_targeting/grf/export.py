"""A folder from which plain R reproduces a forest, for a referee or coauthor."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike

if TYPE_CHECKING:
    from pygrf_targeting.grf.forest import Forest

# Only numbers, flags and grf's own keywords are written as code. Names and labels stay in data.rds.
_WRITE_DATA = """
function(forest, folder) {
  calls <- attr(forest, "pygrf.calls")
  holder <- if (inherits(forest, "boosted_regression_forest")) forest$forests[[1]] else forest
  data <- list(X = holder$X.orig)
  exact <- function(x) {
    text <- deparse1(x)
    if (identical(eval(str2lang(text)), x)) text else deparse1(x, control = "hexNumeric")
  }
  code <- lapply(seq_along(calls), function(k) {
    vapply(names(calls[[k]]), function(name) {
      value <- calls[[k]][[name]]
      if (NROW(value) != nrow(data$X) && length(value) < 8) return(paste(name, "=", exact(value)))
      key <- if (is.null(data[[name]]) || identical(data[[name]], value)) name else paste0(name, k)
      data[[key]] <<- value
      paste0(name, " = data$", key)
    }, "")
  })
  saveRDS(data, file.path(folder, "data.rds"))
  saveRDS(predict(forest)$predictions, file.path(folder, "expected.rds"))
  code
}
"""
_SCRIPT = """\
# Grows a forest again in plain R, and compares its out-of-bag predictions with the original's.
# The original came from grf {grf} on R {R} ({platform}). Run in this folder: Rscript reproduce.R
library(grf)
options(grf.legacy.seed = FALSE)
data <- readRDS("data.rds")

{fit}

predictions <- predict(forest)$predictions
expected <- readRDS("expected.rds")
if (identical(predictions, expected)) {{
  cat("The predictions are identical to the original's.\\n")
}} else {{
  cat("The predictions differ by up to", max(abs(predictions - expected), na.rm = TRUE), "\\n")
  cat("grf gives the same trees only with the same version, compiler and kind of processor.\\n")
}}
"""
_WITH_EFFECTS = ("causal_forest", "causal_survival_forest", "multi_arm_causal_forest")


def export_r(forest: "Forest", folder: PathLike) -> Path:
    """Write `data.rds`, `expected.rds` and the script `reproduce.R` to a new folder, and return the script.

    The data are the training rows, in exact binary form. The script needs only R and grf.
    """
    if not forest.call("function(forest) length(attr(forest, 'pygrf.calls'))")[0]:
        raise InputError(
            "This forest was grown in R, so its call is unknown. Hand over its RDS file instead."
        )
    target = Path(folder).expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{str(folder)!r} already exists and is not an empty folder. Name a new folder.")
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(folder)!r}: {error.strerror}. Choose another folder.") from error
    try:
        calls = forest.call(_WRITE_DATA, str(target))
        (target / "reproduce.R").write_text(_script(forest, calls), encoding="utf-8")
    except BaseException:
        shutil.rmtree(target, ignore_errors=True)
        raise
    return target / "reproduce.R"


def _script(forest: "Forest", calls: list[list[str]]) -> str:
    fits = [f"{forest.kind}(\n  " + ",\n  ".join(["X = data$X", *call]) + "\n)" for call in calls]
    fit = f"forest <- {fits[0]}"
    if len(fits) > 1:
        fit = "pieces <- list(" + ", ".join(fits) + ")\nforest <- merge_forests(pieces)"
        if forest.kind == "causal_survival_forest":
            fit += '\nforest[["_psi"]] <- pieces[[1]][["_psi"]]'
    script = _SCRIPT.format(fit=fit, **forest.handle.worker.versions)
    return script + ("print(average_treatment_effect(forest))\n" if forest.kind in _WITH_EFFECTS else "")
