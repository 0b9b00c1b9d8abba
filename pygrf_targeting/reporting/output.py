"""A study's output folder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pygrf_targeting.core.files import PathLike
from pygrf_targeting.evaluation.verdict import Verdict
from pygrf_targeting.reporting import record, wording
from pygrf_targeting.reporting.findings import FIGURES, TABLES, Findings
from pygrf_targeting.reporting.folder import PAGE, Content, check_folder, write_folder
from pygrf_targeting.reporting.page import Bullets, Code, Definitions, Figure, Page, Section, Table

if TYPE_CHECKING:
    from pygrf_targeting.study import Study

RESULTS, PREDICTIONS = "results.json", "predictions.parquet"


def check_output(folder: PathLike, further_files: Iterable[str] = ()) -> None:
    """Raise, before any long work, whatever would stop `write_output`."""
    tables = (file for name in TABLES for file in Table.file_names(name))
    figures = (file for name in FIGURES for file in Figure.file_names(name))
    check_folder(folder, [PAGE, RESULTS, PREDICTIONS, *tables, *figures, *further_files])


def write_output(
    study: "Study",
    folder: PathLike,
    *,
    command: str | None = None,
    data_file: PathLike | None = None,
    subgroups: Sequence[str] = (),
    warnings: Sequence[str] | None = None,
    further_files: Mapping[str, Content] | None = None,
) -> Path:
    """Write the report, tables, figures, results and predictions, and return the report's path.

    Args:
        study: What to report.
        folder: Where; it is created if need be.
        command: The command line that repeats the study. Without it the report shows Python code.
        data_file: The file that the data came from, whose name and hash are recorded.
        subgroups: Columns at whose levels to report the effect.
        warnings: Those to list; by default the study's.
        further_files: Other files to write with these, by name.
    """
    further_files = further_files or {}
    check_output(folder, further_files)
    verdict = study.verdict()
    answer = ("headline", "sentences", "beats_random", "leader", "winner")
    facts = {
        "verdict": {name: getattr(verdict, name) for name in answer},
        "warnings": list(study.warnings if warnings is None else warnings),
        "command": command,
        **record.facts(study, data_file),
    }
    page = _page(study, verdict, subgroups, facts)
    files: dict[str, Content] = {
        RESULTS: record.as_json(facts, page),
        PREDICTIONS: _parquet(study.predictions),
    }
    return write_folder(folder, {**page.files(), **files, **further_files}) / PAGE


def _page(study: "Study", verdict: Verdict, subgroups: Sequence[str], facts: Mapping[str, Any]) -> Page:
    experiment, warnings = study.experiment, facts["warnings"]
    sections = Findings(study, verdict, subgroups).sections()
    source = facts["data"].get("source", "")
    is_simulated = source.startswith("Simulated")
    notices = [f"{source} Nothing here is a finding about real people."] if is_simulated else []
    if warnings:
        count = "is a warning" if len(warnings) == 1 else f"are {len(warnings)} warnings"
        notices.append(
            f"There {count} about the data or design. See Warnings, below, before relying on this."
        )
        sections.append(Section("Warnings", [Bullets(warnings)]))
    sections += [
        Section("Methods", [*wording.methods(study, facts["versions"]), Bullets(wording.REFERENCES)]),
        _reproduction(study, facts),
    ]
    title = (
        f"Whom to treat: the effect of {experiment.label(experiment.treatment)} ({experiment.treated_label} "
        f"against {experiment.control_label}) on {experiment.label(experiment.outcome)}"
    )
    stamp = "Simulated data." if is_simulated else ""
    sentences = list(verdict.sentences)
    for name in verdict.beats_random[:1]:
        sentences.append(f"About the rule {name}: {wording.what_it_does(study.rules[name], experiment)}")
    return Page(title, verdict.headline, sentences, sections, notices, stamp)


def _reproduction(study: "Study", facts: Mapping[str, Any]) -> Section:
    data = facts["data"]
    terms = {"Software": ", ".join(f"{name} {version}" for name, version in facts["versions"].items())}
    if "file" in data:
        terms["SHA-256 of the file"] = data["file_sha256"]
    terms["SHA-256 of the numbers analysed"] = data["sha256"]
    return Section(
        "How to reproduce this", [Code(facts["command"] or record.python_code(study)), Definitions(terms)]
    )


def _parquet(predictions: pd.DataFrame) -> bytes:
    def storable(labels: pd.Index) -> pd.Index:
        kind = (labels.categories if isinstance(labels, pd.CategoricalIndex) else labels).inferred_type
        return labels.astype(str) if kind in ("mixed", "mixed-integer", "interval") else labels

    levels = [storable(predictions.index.get_level_values(at)) for at in range(predictions.index.nlevels)]
    return predictions.set_index(levels).to_parquet(index=True)
