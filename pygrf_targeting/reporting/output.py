"""A study's output folder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pygrf_targeting.core.files import PathLike
from pygrf_targeting.reporting.folder import Content, check_folder, write_folder
from pygrf_targeting.reporting.page import PAGE, Page, Section, Table

if TYPE_CHECKING:
    from pygrf_targeting.study import Study


def check_output(folder: PathLike, further_files: Iterable[str] = ()) -> None:
    """Raise, before any long work, whatever would stop `write_output`."""
    check_folder(folder, [PAGE, *further_files])


def write_output(
    study: "Study",
    folder: PathLike,
    *,
    command: str | None = None,
    subgroups: Sequence[str] = (),
    warnings: Sequence[str] | None = None,
    further_files: Mapping[str, Content] | None = None,
) -> Path:
    verdict = study.verdict()
    page = Page(
        "Whom to treat", verdict.headline, verdict.sentences, [Section("Rules", [Table("verdict", verdict)])]
    )
    return write_folder(folder, {**page.files(), **(further_files or {})}) / PAGE
