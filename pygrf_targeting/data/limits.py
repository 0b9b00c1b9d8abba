"""The sizes beyond which data are refused at once, rather than after a long wait."""

from pygrf_targeting.core.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
MAX_ARMS = 200
# Ours, the worker's, R's and grf's.
_COPIES_OF_THE_DESIGN = 4


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"The data have {rows:,} rows, and the limit is {MAX_ROWS:,}. Analyse a random sample "
            "(of whole clusters, if there are any)."
        )


def check_design(rows: int, widths: dict[str, int]) -> None:
    """`widths` gives the number of design-matrix columns that each covariate and control takes."""
    columns = sum(widths.values())
    remedy = "Use fewer covariates or fewer rows."
    if columns > len(widths):
        widest = max(widths, key=widths.__getitem__)
        remedy += f" The categories of {widest!r} alone take {widths[widest]:,} columns."
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The covariates take {columns:,} columns, and the limit is {MAX_COLUMNS:,}. {remedy}"
        )
    check_memory(
        8 * rows * columns * _COPIES_OF_THE_DESIGN, f"Fitting {rows:,} rows by {columns:,} columns", remedy
    )


def check_memory(needed: int, task: str, remedy: str) -> None:
    """Compare with all of the machine's memory, not what is free, so that only hopeless tasks are refused."""
    import psutil

    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"{task} needs at least {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{total / 1e9:,.1f} GB. {remedy}"
        )
