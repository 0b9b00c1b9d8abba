"""Checks on scalar arguments, with messages that name the argument."""

import difflib
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from pygrf_targeting.core.errors import InputError


def flag(name: str, value: object) -> bool:
    """`value`, if it is True or False. The text "False" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be True or False, not {value!r}.")
    return bool(value)


def whole_number(name: str, value: object, minimum: int, maximum: int | None = None) -> int:
    """`value` as an int, if it is a whole number within the limits."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= minimum and (maximum is None or number <= maximum):
            return number
    limits = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    raise InputError(f"`{name}` must be a whole number {limits}, not {value!r}.")


def fraction(name: str, value: object, *, ends: bool = True) -> float:
    """`value` as a float, if it lies between 0 and 1; `ends` says whether 0 and 1 themselves may be."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < 1 or (ends and number in (0, 1)):
            return number
    limits = "from 0 to 1" if ends else "strictly between 0 and 1"
    raise InputError(f"`{name}` must be a number {limits} (0.5 for half), not {value!r}.")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """`value`, if it is among `choices`."""
    allowed = list(choices)
    if isinstance(value, str) and value in allowed:
        return value
    listed = ", ".join(map(repr, allowed))
    raise InputError(f"`{name}` must be one of {listed}, not {value!r}.{did_you_mean(value, allowed)}")


def did_you_mean(value: object, choices: Iterable[object]) -> str:
    """A sentence, with a space before it, that offers the choice nearest to `value`; or nothing."""
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(value).casefold(), by_spelling, n=1)
    return f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""
