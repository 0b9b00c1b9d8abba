"""Options' values as people type them."""

import argparse
from collections.abc import Callable, Iterable
from typing import Any

from pygrf_targeting import rules
from pygrf_targeting.core import cells
from pygrf_targeting.core.errors import InputError

# For `add_argument`: a list may be typed with commas, with spaces, or by repeating the option.
LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}


def split(
    typed: Iterable[str] | None, is_whole: Callable[[str], object] = lambda _: False
) -> list[str] | None:
    """The items of a `LIST` option. `is_whole` tells a name that holds a comma from a list."""
    if typed is None:
        return None
    parts = (
        part for text in typed for part in ([text] if is_whole(text) else map(str.strip, text.split(",")))
    )
    return [part for part in parts if part]


def yes_or_no(text: str) -> bool:
    if (meant := cells.meaning(text)) not in ("0", "1"):
        raise argparse.ArgumentTypeError(f"give yes or no, not {text!r}")
    return meant == "1"


def missing_codes(typed: list[str] | None) -> list[str] | dict[str, list[str]] | None:
    """`-99,-98` for every column, or `age=99,98 income=-1` by column."""
    codes = split(typed)
    if not codes or not any("=" in code for code in codes):
        return codes
    if "=" not in codes[0]:
        raise InputError(
            "`missing_codes` takes codes for all columns (-99,-98) or by column (age=99,98 income=-1), "
            "but not both. Name the column of each code."
        )
    by_column: dict[str, list[str]] = {}
    for code in codes:
        if "=" in code:
            column, _, code = (part.strip() for part in code.partition("="))
        by_column.setdefault(column, []).append(code)
    return by_column


def forest_options(typed: list[str] | None) -> dict[str, float]:
    """`min_node_size=20,honesty=false`, in Python's, R's or the command line's spelling."""
    options: dict[str, float] = {}
    for pair in split(typed) or ():
        name, _, text = (part.strip() for part in pair.partition("="))
        try:
            value = float(text)
            value = int(value) if value.is_integer() else value
        except ValueError:
            if cells.meaning(text) not in ("0", "1"):
                raise InputError(
                    f"`forest_options` takes pairs such as min_node_size=20 or honesty=false, not {pair!r}."
                ) from None
            value = yes_or_no(text)
        options[name.replace("-", "_").replace(".", "_")] = value
    return options


def rule(text: str) -> str | rules.Rule:
    """A rule's name, or `[baseline_plus:](column|predicted):COLUMN[:lowest_first]`."""
    if ":" not in text:
        return text
    inner = text.removeprefix("baseline_plus:")
    kind, _, rest = inner.partition(":")
    column = rest.removesuffix(":lowest_first")
    if kind not in ("column", "predicted") or not column:
        raise InputError(
            f"`rules` cannot read {text!r}. A rule on a column is written column:NAME or predicted:NAME, "
            "with :lowest_first after it or baseline_plus: before it if wanted."
        )
    build = rules.column if kind == "column" else rules.predicted
    built = build(column)
    if column != rest:
        built = build(column, name=f"low_{built.name}", lowest_first=True)
    return built if inner == text else rules.baseline_plus(built)
