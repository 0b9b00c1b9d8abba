"""A folder in which plain R and grf repeat an analysis, for a referee or coauthor."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Integers
from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.errors import InputError, TargetingWarning, warn
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.crossfit.propensity import propensity_task
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.schemes import block_tasks
from pygrf_targeting.crossfit.settings import Settings, derive_seed
from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.calibration import calibration
from pygrf_targeting.evaluation.curves import policy_curves
from pygrf_targeting.evaluation.effects import average_effect
from pygrf_targeting.evaluation.gates import gates
from pygrf_targeting.evaluation.rate import rate
from pygrf_targeting.reporting.folder import Content, write_folder
from pygrf_targeting.rules import NAMED, default_rules, forests, parametric
from pygrf_targeting.runtime import main_worker

if TYPE_CHECKING:
    from pygrf_targeting.study import Study

R_RULES = (
    "cate",
    "low_baseline",
    "high_baseline",
    "logit_baseline",
    "hybrid_logit",
    "linear_baseline",
    "hybrid_linear",
    "cate_from_baseline",
    "cate_from_baseline_and_cate",
    "cate_from_baseline_and_covariates",
)

_SCRIPT = "analysis.R"
_SAVE = """
function(input, column_names, path) {
  for (name in names(column_names)) colnames(input[[name]]) <- unlist(column_names[[name]])
  input[c("rows", "seeds")] <- lapply(input[c("rows", "seeds")], as.data.frame)
  saveRDS(input, path)
}
"""
_README = """\
This folder repeats an analysis by pygrf_targeting in plain R. It needs R and grf, and no Python.

    Rscript analysis.R

analysis.R   the script, whose steps are in analysis/
data.rds     the analysed rows, with their folds and the seeds, in exact binary form
expected/    the package's numbers, with which the script compares its own
results/     the script's numbers, once it has run

data.rds and the predictions hold one row a person. Share them only as you would share the data.

{remarks}
"""
_REFIT = (
    "The study refitted every forest for each fold, as the script does, so the estimates agree to rounding "
    "on the same build of grf. The study used grf {grf} on R {R} ({platform})."
)
_SHARED = (
    "The study shared trees between folds, whereas the script refits every forest for each fold, as the "
    "paper does. The numbers therefore agree only within the randomness of the forests. For agreement to "
    'rounding, export a study run with scheme="refit". The study used grf {grf} on R {R} ({platform}).'
)
_ERRORS = (
    "The script's standard errors are the paper's, which treat the folds as independent. Compare them with "
    "std_error_pooled in expected/. They differ a little, as the package allows for strata and for "
    "estimated cutoffs, and does not bootstrap. Its std_error also allows for the dependence between folds."
)


def export_r(study: "Study", folder: PathLike) -> Path:
    """Write the script, its data and the study's own numbers to a folder, and return the script."""
    rules = [name for name, rule in study.rules.items() if name in R_RULES and rule == NAMED[name]]
    if not rules:
        raise InputError(
            f"The R script has none of this study's rules. Analyse with at least one of {', '.join(R_RULES)}."
        )
    remarks = [(_REFIT if study.settings.scheme == "refit" else _SHARED).format(**main_worker().versions)]
    if lacking := [name for name in study.rules if name not in rules]:
        remarks.append(f"The R script lacks these rules, and leaves them out: {', '.join(lacking)}.")
        warn(remarks[-1], TargetingWarning)
    if len(study.repeats) > 1:
        remarks.append(
            f"The study reports medians over {len(study.repeats)} draws of the folds. "
            "The script and expected/ cover the first."
        )
    files = _input_files(study.experiment, study.settings, study.repeats[0].folds, rules)
    for name, table in _expected(study, rules).items():
        files[f"expected/{name}.csv"] = partial(_write_csv, table)
    files["README.txt"] = _README.format(
        remarks="\n\n".join(textwrap.fill(remark, 100) for remark in [*remarks, _ERRORS])
    )
    return write_folder(folder, files, "export") / _SCRIPT


def write_r_input(
    experiment: Experiment,
    settings: Settings,
    folds: Integers,
    folder: PathLike,
    rules: Iterable[str] | None = None,
) -> Path:
    """Write the script and its data to a folder without fitting anything, and return the script.

    `folds` has a code from 0 for each analysed row. The script refits, whatever `settings.scheme` is.
    """
    names = default_rules(experiment.is_binary) if rules is None else rules
    chosen = [one_of("rules", name, R_RULES) for name in names]
    if len(folds) != len(experiment) or set(np.unique(folds)) != set(range(settings.num_folds)):
        raise InputError(
            f"`folds` must give each of the {len(experiment):,} analysed rows a code, "
            f"and use all from 0 to {settings.num_folds - 1}."
        )
    return write_folder(folder, _input_files(experiment, settings, folds, chosen), "export") / _SCRIPT


def _input_files(
    experiment: Experiment, settings: Settings, folds: Integers, rules: Sequence[str]
) -> dict[str, Content]:
    sample = Sample.of(experiment, settings.num_folds)
    recipes = [task.recipe for task in block_tasks(folds, replace(settings, scheme="refit"), repeat=0)]
    seeds = {
        forest: np.array([derive_seed(recipe.seed, forest) for recipe in recipes])
        for forest in ("outcome_mean", "effect", "baseline")
    }
    rule_seeds = [derive_seed(settings.seed, "rules", 0, fold) for fold in range(settings.num_folds)]
    seeds["second_stage"] = np.array([derive_seed(seed, "second stage") for seed in rule_seeds])
    propensity = propensity_task(settings)
    contents = {
        "rows": {
            "outcome": sample.outcome,
            "treated": sample.treatment,
            "propensity": np.nan if experiment.known_propensity is None else sample.propensity,
            "weight": sample.weights,
            "fold": folds,
            "cluster": sample.units,
        },
        "covariates": sample.covariates,
        "controls": sample.controls,
        "seeds": seeds,
        "settings": {
            "rules": np.array(rules),
            "higher_is_better": experiment.higher_is_better,
            "stratified": sample.strata is not None,
            "num_trees": settings.num_trees,
            "centring_trees": recipes[0].num_centring_trees,
            "forest_options": {name.replace("_", "."): value for name, value in recipes[0].options.items()},
            "propensity_trees": propensity.num_trees,
            "propensity_seed": propensity.seed,
            "clip": parametric.CLIP_FACTOR,
            "second_stage_trees": min(settings.num_trees, forests.MAX_TREES),
            "rows_per_node": forests.ROWS_PER_NODE_SIZE,
            "original_scheme": settings.scheme,
        },
    }
    column_names = {"covariates": experiment.encoding.names, "controls": experiment.controls_encoding.names}

    # A wheel carries the scripts inside the package; a checkout has them beside it.
    package = Path(__file__).parents[1]
    scripts = package / "r" if (package / "r").is_dir() else package.parent / "r"
    files: dict[str, Content] = {
        path.relative_to(scripts).as_posix(): path.read_bytes()
        for path in (scripts / _SCRIPT, *scripts.glob("analysis/*.R"))
    }
    return files | {"data.rds": lambda path: main_worker().call(_SAVE, contents, column_names, str(path))}


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    import pyarrow.csv  # many times as quick as pandas' writer

    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table, preserve_index=False), path)


def _expected(study: "Study", rules: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The first repeat's tables, with the rows of the script's tables in the script's order."""
    first = study.repeats[:1]
    # Told that the propensity was estimated, it always has the weighted difference, under the name ipw.
    effects = average_effect(first, propensity_is_known=False).table.set_index("method")
    by_method = [
        gates(first, rules, method=method).table.assign(method=method)
        for method in ("aipw", "mean_difference")
    ]
    areas = rate(first, rules)
    return {
        "predictions": study.predictions.drop(columns=[name for name in study.rules if name not in rules]),
        "average_effect": effects.loc[["ipw", "aipw"]].reset_index(),
        "calibration": calibration(first, rules).table,
        "gates": pd.concat(by_method).sort_index(kind="stable"),
        "policy_curves": policy_curves(first, rules).table,
        "rate": areas.table,
        "toc": areas.toc.table,
    }
