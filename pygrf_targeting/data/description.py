"""An experiment in words: what each column was taken to be."""

from typing import TYPE_CHECKING
from warnings import catch_warnings

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.cells import Levels, listed
from pygrf_targeting.core.encoding import EncodedColumn
from pygrf_targeting.core.formatting import number
from pygrf_targeting.core.frames import column_of, value_labels
from pygrf_targeting.core.result import Result

if TYPE_CHECKING:
    from pygrf_targeting.data.experiment import Experiment

_SINGULAR = {
    "covariates": "covariate",
    "controls": "control variable",
    "strata": "stratum",
    "weights": "weight",
}


def summary(experiment: "Experiment") -> str:
    treated, controls = int(experiment.w.sum()), int((experiment.w == 0).sum())
    lines = {
        "outcome": f"{experiment.outcome} ({'higher' if experiment.higher_is_better else 'lower'} is better)",
        "treated": f"{experiment.treatment} = {experiment.treated_label} ({treated:,} rows)",
        "control": f"{experiment.treatment} = {experiment.control_label} ({controls:,} rows)",
    }
    for role in ("covariates", "controls", "strata", "cluster", "weights"):
        if names := experiment.roles[role]:
            more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
            lines[role] = ", ".join(names[:10]) + more
    lines["propensity"] = _propensity(experiment)
    if experiment.warnings:
        lines["warnings"] = f"{len(experiment.warnings)}, in .warnings"
    title = f"Experiment on {len(experiment):,} of {len(experiment.kept):,} rows"
    return "\n".join([title, *(f"  {role:<11}{line}" for role, line in lines.items())])


def columns(experiment: "Experiment") -> Result:
    encoded = {c.name: c for c in (*experiment.encoding.columns, *experiment.controls_encoding.columns)}
    rows = []
    for role, names in experiment.roles.items():
        for name in names:
            column, missing = column_of(experiment.data, name, role), 0
            if role in ("covariates", "controls"):
                with catch_warnings(action="ignore"):  # the Experiment has raised them once
                    values = encoded[name].as_numbers(column)
                reading, missing = _covariate(encoded[name], values), int(np.isnan(values).sum())
            else:
                reading = _other(experiment, role, column)
            rows.append((name, experiment.label(name), _SINGULAR.get(role, role), *reading, missing))
    table = pd.DataFrame(rows, columns=["column", "label", "role", "type", "values", "missing"])
    analysed = f"{len(experiment):,} of {len(experiment.kept):,} rows are analysed."
    notes = [f"{analysed} Propensity: {_propensity(experiment)}."]
    has_labels = (table["label"] != table["column"]).any()
    return Result(
        "How each column was understood", table if has_labels else table.drop(columns="label"), notes
    )


def _covariate(column: EncodedColumn, values: Floats) -> tuple[str, str]:
    if column.kind == "number":
        return "number", _range(values)
    if column.kind == "date":
        known = values[~np.isnan(values)]
        ends = np.floor([known.min(), known.max()] if len(known) else []).astype("datetime64[D]")
        return "date", " to ".join(map(str, ends))
    kind = "ordered steps" if column.kind == "ordered" else "categories"
    return f"{len(column.levels):,} {kind}", listed(column.levels, 4)


def _other(experiment: "Experiment", role: str, column: pd.Series) -> tuple[str, str]:
    if role == "treatment":
        return "arms", f"{experiment.treated_label!r} against {experiment.control_label!r}"
    if role in ("strata", "cluster"):
        sizes = Levels.of(column).counts
        return f"{len(sizes):,} groups", f"{sizes.min():,} to {sizes.max():,} rows each"
    if role == "outcome" and experiment.is_binary:
        one = Levels.of(column.iloc[[int(experiment.y.argmax())]]).labels[0]
        return "0/1", f"{experiment.y.mean():.1%} are 1" + (f" ({one!r})" if one != "1" else "")
    kind = "labelled number" if value_labels(column) else "number"
    return kind, _range(experiment.numbers(str(column.name)))


def _range(values: Floats) -> str:
    known = values[~np.isnan(values)]
    ends = [known.min(), known.max()] if len(known) else []
    return " to ".join(f"{end:.0f}" if 1000 <= abs(end) < 10_000 else number(end) for end in ends)


def _propensity(experiment: "Experiment") -> str:
    known, given = experiment.known_propensity, experiment.propensity
    if known is None:
        return "to be estimated by a forest"
    sources = {None: "the treated share within strata", "constant": "the treated share"}
    source = "as given" if isinstance(given, float) else sources.get(given, f"from {given}")
    return f"{_range(known) if np.ptp(known) else number(known[0])}, {source}"
