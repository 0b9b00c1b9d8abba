"""Stata, SPSS, SAS and R files, with their labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting import runtime
from pygrf_targeting.core import cells
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import VALUE_LABELS, VARIABLE_LABELS

READSTAT_FORMATS = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}

# Attributes do not cross from R, so each column comes as a list of plain parts.
_R_COLUMNS = """
function(load, source) {
  data <- switch(load, file = readRDS(source), grf = getExportedValue("grf", source))
  if (is.matrix(data)) data <- as.data.frame(data)
  if (!is.data.frame(data)) return(class(data))
  part <- function(name, x) {
    if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
    codes <- attr(x, "labels", exact = TRUE)
    range <- attr(x, "na_range")
    kind <- if (is.list(x) || NCOL(x) > 1) "compound" else if (is.ordered(x)) "ordered" else
      if (is.factor(x)) "factor" else if (inherits(x, "Date")) "D" else if (inherits(x, "POSIXct")) "s" else
      if (inherits(x, "integer64")) "integer64" else if (is.character(x)) "text" else "number"
    values <- if (kind == "compound") rep(NA, NROW(x)) else as.vector(unclass(x))
    missing <- is.na(values) | values %in% attr(x, "na_values")
    if (length(range)) missing <- missing | (values >= range[1] & values <= range[2])
    list(name = name, kind = kind, missing = missing,
         values = if (kind == "text") enc2utf8(replace(values, missing, "")) else as.double(values),
         levels = replace(as.character(levels(x)), is.na(levels(x)), "NA"),
         label = as.character(attr(x, "label", exact = TRUE)),
         codes = unname(codes[!is.na(codes)]), code_labels = names(codes)[!is.na(codes)])
  }
  parts <- unname(Map(part, names(data), as.list(unclass(data))))
  if (is.character(attr(data, "row.names"))) parts <- c(list(part("rowname", attr(data, "row.names"))), parts)
  list(columns = parts)
}
"""


def read_readstat(path: Path, encoding: str | None) -> pd.DataFrame:
    import pyreadstat

    kind = READSTAT_FORMATS[path.suffix.lower()]
    options: dict[str, Any] = {"encoding": encoding} if encoding and kind != "por" else {}
    frame, meta = getattr(pyreadstat, f"read_{kind}")(str(path), **options)
    for name, stored in meta.readstat_variable_types.items():
        # In Stata's `float`, IDs beyond 2^24 were rounded, which only the dtype can tell from here on.
        if stored == "float" and (column := frame[name]).dtype.kind == "f":
            is_rounded_id = column.abs().max() > 2**24 and not (column % 1 > 0).any()
            frame[name] = column.astype(np.float32) if is_rounded_id else column
    value_labels = meta.variable_value_labels
    if kind == "sas7bdat":  # SAS keeps value labels in a file of their own
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        for catalog in [found for found in catalogs if found.exists()][:1]:
            formats = pyreadstat.read_sas7bcat(str(catalog), **options)[1].value_labels
            value_labels = {name: formats.get(form, {}) for name, form in meta.variable_to_label.items()}
    return _with_labels(frame.copy(), meta.column_names_to_labels, value_labels)


def read_from_r(load: str, source: str) -> pd.DataFrame:
    """A data frame from the RDS "file" or the data set of "grf" that `source` names."""
    found = runtime.main_worker().call(_R_COLUMNS, load, source)
    if not isinstance(found, dict):
        raise InputError(f"The file holds an R object of class {found[0]!r}. Save a data frame instead.")
    parts = {part["name"][0]: part for part in found["columns"]}
    if len(parts) < len(found["columns"]):
        raise InputError("Several columns of the data frame have the same name. Rename them in R.")
    frame = pd.DataFrame(
        {name: _r_column(part) for name, part in parts.items() if part["kind"] != ["compound"]}
    )
    return _with_labels(
        frame,
        {name: " ".join(part["label"]) for name, part in parts.items()},
        {
            name: dict(zip(part["codes"], part["code_labels"], strict=True))
            for name, part in parts.items()
            if part["code_labels"]
        },
    )


def _r_column(part: dict[str, Any]) -> pd.Series:
    (kind,), missing = part["kind"], part["missing"] != 0
    if kind == "integer64":  # the bits of a 64-bit integer in a double; the least one is NA
        whole = part["values"].view(np.int64)
        return pd.Series(whole, dtype="Int64").mask(whole == np.iinfo(np.int64).min)
    column: pd.Series = pd.Series(part["values"]).mask(missing)
    if kind in ("factor", "ordered"):
        codes = column.fillna(0).to_numpy(int) - 1
        return pd.Series(pd.Categorical.from_codes(codes, part["levels"], ordered=kind == "ordered"))
    return pd.to_datetime(column, unit=kind) if kind in ("D", "s") else column


def _with_labels(
    frame: pd.DataFrame, variables: Mapping[str, str | None], values: Mapping[str, Mapping[object, str]]
) -> pd.DataFrame:
    frame.attrs = {
        VARIABLE_LABELS: {name: cells.text(label) for name, label in variables.items() if label},
        VALUE_LABELS: {
            name: {cells.text(code): cells.text(label) for code, label in labels.items()}
            for name, labels in values.items()
            if labels
        },
    }
    return frame
