"""What it takes to repeat a study: versions, options, a hash of the data, and the code."""

import hashlib
import json
import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pygrf_targeting import runtime
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.data import Experiment
from pygrf_targeting.reporting.page import Page, Table
from pygrf_targeting.rules import NAMED, Rule
from pygrf_targeting.rules.direct import Column
from pygrf_targeting.rules.forests import CateFromBaseline, Predicted

if TYPE_CHECKING:
    from pygrf_targeting.study import Study


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "pandas", "scipy")}
    ours = {"pygrf_targeting": version("pygrf-targeting")}
    return ours | runtime.main_worker().versions | {"Python": platform.python_version()} | libraries


def data_hash(experiment: Experiment) -> str:
    """SHA-256 of the numbers analysed, which is the same whatever format they came in."""
    digest = hashlib.sha256()
    groups = experiment.cluster_codes, experiment.stratum_codes
    weights = experiment.sample_weights, experiment.known_propensity
    matrices = *experiment.design_matrix.T, *experiment.controls_matrix.T
    for values in (experiment.y, experiment.w, *groups, *weights, *matrices):
        # Missing values and zeros each have several bit patterns.
        same = np.empty(0) if values is None else np.where(np.isnan(values), np.nan, values + 0.0)
        digest.update(same.astype("<f8").tobytes() + b";")
    return digest.hexdigest()


def facts(study: "Study", data_file: PathLike | None) -> dict[str, Any]:
    experiment = study.experiment
    data = {"rows": len(experiment.kept), "rows_analysed": len(experiment), "sha256": data_hash(experiment)}
    if source := experiment.data.attrs.get("source"):
        data["source"] = str(source)
    if data_file is not None:
        with Path(data_file).expanduser().open("rb") as file:
            data |= {
                "file": Path(data_file).name,
                "file_sha256": hashlib.file_digest(file, "sha256").hexdigest(),
            }
    return {
        "versions": versions(),
        "data": data,
        "experiment": _arguments(experiment),
        "options": {"rules": list(study.rules), **asdict(study.settings), "own_folds": study.has_own_folds},
    }


def as_json(facts: Mapping[str, Any], page: Page) -> str:
    """The facts and every table of the page, at full precision, as strict JSON: NaN becomes null."""
    tables = {block.name: block.result.table for block in page.exhibits() if isinstance(block, Table)}
    rows = {name: table.to_dict("records") for name, table in tables.items()}
    loose = json.dumps({**facts, "tables": rows}, default=str)
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=1) + "\n"


def python_code(study: "Study") -> str:
    """Code that repeats the study on the same `data`."""
    arguments = {
        name: value for name, value in _arguments(study.experiment).items() if value not in (None, [])
    }
    lines = ["import pygrf_targeting as pt", "", "experiment = pt.Experiment(", "    data,"]
    lines += [f"    {name}={value!r}," for name, value in arguments.items()]
    lines += [")", "study = pt.analyze(", "    experiment,"]
    lines.append(f"    rules=[{', '.join(map(_rule_code, study.rules.values()))}],")
    lines += [f"    {name}={_native(value)!r}," for name, value in asdict(study.settings).items()]
    if study.has_own_folds:
        lines[:0] = ["import pandas as pd"]
        lines.append("    folds=pd.read_parquet('predictions.parquet')['fold'].to_numpy(),")
    return "\n".join([*lines, ")"])


def _arguments(experiment: Experiment) -> dict[str, Any]:
    return {name: _native(value) for name, value in experiment.arguments.items()}


def _native(value: object) -> object:
    """Lists and scalars of Python's own, which print as code and as JSON."""
    if isinstance(value, dict):
        return {name: _native(item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_native(item) for item in value] if isinstance(value, list | tuple | set) else value


def _rule_code(rule: Rule) -> str:
    if rule == NAMED.get(rule.name):
        return repr(rule.name)
    if isinstance(rule, Column | Predicted):
        build = "column" if isinstance(rule, Column) else "predicted"
        return f"pt.rules.{build}({rule.column!r}, name={rule.name!r}, lowest_first={rule.lowest_first})"
    if isinstance(rule, CateFromBaseline) and rule.extra:
        return f"pt.rules.baseline_plus({_rule_code(rule.extra)}, name={rule.name!r})"
    return f"own_rules[{rule.name!r}]"
