"""The options of an analysis that decide its numbers."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from pygrf_targeting.core.checks import fraction, one_of, whole_number
from pygrf_targeting.core.errors import InputError

# grf seeds tree j with seed + j, and the sum must stay below 2^31.
MAX_TREES = 1_000_000
_SWITCHES = ("honesty", "honesty_prune_leaves", "stabilize_splits")
_NUMBERS = ("min_node_size", "mtry", "sample_fraction", "honesty_fraction", "alpha", "imbalance_penalty")


@dataclass(frozen=True)
class Settings:
    """See `analyze` for the meaning of each."""

    num_folds: int = 10
    num_trees: int = 3000
    scheme: str = "shared"
    seed: int = 0
    forest_options: Mapping[str, float] = field(default_factory=dict)
    num_repeats: int = 1

    def __post_init__(self) -> None:
        one_of("scheme", self.scheme, ["shared", "refit"])
        whole_number("num_folds", self.num_folds, 2, 50)
        if self.scheme == "shared" and self.num_folds < 4:
            raise InputError(
                f"The shared scheme needs at least 4 folds, not {self.num_folds}. "
                "Raise `num_folds`, or use scheme='refit'."
            )
        whole_number("num_trees", self.num_trees, 20, MAX_TREES)
        whole_number("seed", self.seed, 0)
        whole_number("num_repeats", self.num_repeats, 1)
        for name, value in self.forest_options.items():
            _check_forest_option(name, value)


def _check_forest_option(name: str, value: object) -> None:
    one_of("forest_options", name, _NUMBERS + _SWITCHES)
    if name in _SWITCHES:
        if not isinstance(value, bool):
            raise InputError(f"The forest option `{name}` must be True or False, not {value!r}.")
    elif name in ("min_node_size", "mtry"):
        whole_number(name, value, 1)
    elif name == "honesty_fraction":
        fraction(name, value, ends=False)
    else:
        low, high = {"sample_fraction": (0.01, 0.5), "alpha": (0, 0.25), "imbalance_penalty": (0, np.inf)}[
            name
        ]
        if not isinstance(value, Real) or not low <= float(value) <= high:
            raise InputError(f"The forest option `{name}` must be from {low} to {high}, not {value!r}.")


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A seed for one purpose, far from all others: grf's forests with nearby seeds share their trees."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0]) % (2**31 - MAX_TREES)
