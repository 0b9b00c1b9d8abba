"""`replicate`: every table and data figure of the paper, under its number, and a page that shows them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pygrf_targeting.core import checks
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.replication.cohorts import Cohort, stand_in_cohorts
from pygrf_targeting.replication.exhibits import Exhibits
from pygrf_targeting.replication.heterogeneity import experiment_section, heterogeneity_section
from pygrf_targeting.replication.studies import fit_panels
from pygrf_targeting.replication.targeting import Extent, Targeting
from pygrf_targeting.reporting import record, wording
from pygrf_targeting.reporting.folder import PAGE, check_folder, write_folder
from pygrf_targeting.reporting.page import Block, Bullets, Code, Definitions, Figure, Page, Section, Table

_FIGURES = [
    *(f"figure_{number}" for number in (2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 14, 16)),
    "variable_importance",
]
_TABLES = [
    *(f"table_{number}" for number in range(1, 7)),
    *("half_treated", "binary_importance", "figure_7_summary", "figure_11_summary"),
    *_FIGURES,
]
_SCHEMES = {
    "shared": "each tree serves every fold that it did not see, whereas the paper refits for each fold",
    "refit": "every forest is refitted for each fold, as in the paper",
}
_MAX_SIMULATION_TREES = 500


def replicate(
    folder: PathLike,
    cohorts: Sequence[Cohort] | None = None,
    *,
    quick: bool = False,
    scheme: str = "shared",
    num_trees: int | None = None,
    num_folds: int | None = None,
    num_draws: int | None = None,
    seed: int = 0,
    command: str | None = None,
    say: Callable[[str], object] = lambda message: None,
    **execution: Any,
) -> Path:
    """Write the paper's tables and figures to `folder`, and return the path of `report.html`.

    Args:
        folder: Where; it is created if need be.
        cohorts: The experiments, of which the first is used for targeting. By default simulated stand-ins.
        quick: Smaller defaults for the next options, fewer settings in figure 14, and smaller stand-ins.
        scheme: See `analyze`.
        num_trees: By default 3,000, or 100 if quick. The simulation uses at most 500.
        num_folds: By default 10, or 4 if quick.
        num_draws: The simulation's draws for each lambda and size. By default 20, or 2 if quick.
        seed: Decides the folds, the forests and everything that is simulated.
        command: A command line for the page to show.
        say: Is told of each long step, as `print` could be.
        execution: The arguments of `analyze` that change no number, such as `cache` and `num_threads`.
    """
    given = (num_folds, num_trees, num_draws)
    defaults = (4, 100, 2) if quick else (10, 3000, 20)
    folds, trees, draws = (
        usual if value is None else value for value, usual in zip(given, defaults, strict=True)
    )
    settings = Settings(folds, trees, scheme, seed)
    extent = Extent(
        node_sizes=(50,) if quick else (1, 20, 100),
        tree_counts=[max(20, trees // part) for part in ((5,) if quick else (30, 10, 3))],
        num_draws=checks.whole_number("num_draws", draws, 2),
        num_simulation_trees=min(trees, _MAX_SIMULATION_TREES),
    )
    tables = (file for name in _TABLES for file in Table.file_names(name))
    check_folder(folder, [PAGE, *tables, *(file for name in _FIGURES for file in Figure.file_names(name))])
    if cohorts is None:
        cohorts = stand_in_cohorts(1 / 3 if quick else 1, seed)
    if not cohorts or len({cohort.label for cohort in cohorts}) < len(cohorts):
        raise InputError("`cohorts` must hold at least one Cohort, and each needs a name of its own.")

    exhibits = Exhibits(fit_panels(cohorts, settings, execution, say))
    sections = [
        experiment_section(exhibits),
        heterogeneity_section(exhibits),
        *Targeting(exhibits, extent, execution, say).sections(),
        _record(exhibits, command),
    ]
    say("Writing the report ...")
    return write_folder(folder, _page(exhibits, settings, quick, sections).files()) / PAGE


def _page(exhibits: Exhibits, settings: Settings, quick: bool, sections: Sequence[Section]) -> Page:
    cohorts = [panel.cohort for panel in exhibits.fullest]
    sizes = "; ".join(f"{cohort.label}, {len(cohort.early):,} rows" for cohort in cohorts)
    sentences = [
        f"Cohorts: {sizes}.",
        f"The scheme is {settings.scheme}: {_SCHEMES[settings.scheme]}. There are {settings.num_folds} folds "
        f"and {settings.num_trees:,} trees behind each prediction; the paper has 10 and 3,000.",
        "std_error_pooled is the paper's kind of error, which treats the folds as independent. Ours, "
        "std_error, allows for their dependence, and gives the intervals and p-values.",
        "Columns that start with paper_ quote the paper. Everything else was computed from these cohorts.",
    ]
    stamp, notices = f"Scheme: {settings.scheme}.", []
    if is_simulated := any(cohort.is_simulated for cohort in cohorts):
        stamp = f"Simulated data. {stamp}"
        notices.append(
            "Simulated data. The paper's data are not public, so this run uses a stand-in that matches its "
            "summary statistics. Nothing here is a finding about real students, or a check of the paper's."
        )
    if quick:
        notices.append("A quick run: its forests are small and its simulation has few draws, so it is noisy.")
    if any(panel.warnings for panel in exhibits.panels):
        notices.append("There are warnings about the data or design. See the last section.")
    headline = f"The paper's tables and figures, on {'simulated' if is_simulated else 'your'} data"
    title = 'Athey, Keleher and Spiess, "Machine Learning Who to Nudge"'
    return Page(title, headline, sentences, sections, notices, stamp)


def _record(exhibits: Exhibits, command: str | None) -> Section:
    blocks: list[Block] = [] if command is None else [Code(command)]
    for panel in exhibits.panels:
        experiment = panel.known.experiment
        rows = {"Rows": f"{len(experiment):,} analysed of {len(experiment.kept):,}"}
        digest = {"SHA-256 of the numbers analysed": record.data_hash(experiment)}
        blocks += [
            "{}, {} covariates:".format(*panel.key),
            Definitions(rows | wording.design(experiment) | digest),
        ]
        if panel.warnings:
            blocks.append(Bullets([f"Warning: {warning}" for warning in panel.warnings]))
    rules = {
        name: wording.what_it_does(rule, panel.known.experiment)
        for panel in exhibits.panels
        for name, rule in panel.known.rules.items()
    }
    software = ", ".join(f"{name} {version}" for name, version in record.versions().items())
    seed = exhibits.panels[0].known.settings.seed
    return Section(
        "How this was made", [*blocks, "The rules:", Definitions(rules), f"Seed {seed}. {software}."]
    )
