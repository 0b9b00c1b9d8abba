"""The TOML file that describes a user's own cohorts."""

import inspect
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pygrf_targeting.core.checks import did_you_mean
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.data import Experiment, read_data, roles
from pygrf_targeting.replication.cohorts import Cohort


def _arguments(function: Callable[..., object], *but: str) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name not in but]


_READING = _arguments(read_data, "path")
_ROLES = _arguments(Experiment, "data", "covariates")
_REQUIRED = ["file", "outcome", "treatment", "early_covariates"]
_KEYS = [*_REQUIRED, "late_covariates", "batch", "moderator", *_ROLES, *_READING]


def read_cohorts(path: PathLike) -> list[Cohort]:
    """The cohorts of a file with a table `[cohorts.NAME]` for each. Keys above the tables hold for all."""
    file = Path(path).expanduser()
    try:
        shared = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(
            f"{str(path)!r} is not a TOML file in UTF-8: {error}. Text needs quotes, and a path with "
            "backslashes needs single ones."
        ) from error
    tables = shared.pop("cohorts", None)
    if not (isinstance(tables, dict) and tables and all(isinstance(own, dict) for own in tables.values())):
        raise InputError(f"{str(path)!r} needs a table such as [cohorts.2017] for each cohort.")
    cohorts = []
    for name, own in tables.items():
        try:
            cohorts.append(_cohort(name, shared | own, file.parent))
        except InputError as error:
            raise InputError(f"In {str(path)!r}, cohort {name!r}: {error}") from error
    return cohorts


def _cohort(name: str, keys: Mapping[str, Any], folder: Path) -> Cohort:
    for key in keys:
        if key not in _KEYS:
            hint = did_you_mean(key, _KEYS) or f" The keys are {', '.join(dict.fromkeys(_KEYS))}."
            raise InputError(f"There is no key {key!r}.{hint}")
    if absent := [key for key in _REQUIRED if key not in keys]:
        raise InputError(f"Give {' and '.join(map(repr, absent))}, in its table or above all the tables.")
    if not isinstance(keys["file"], str):
        raise InputError(f"'file' must be one path, in quotes, not {keys['file']!r}.")

    data = read_data(folder / Path(keys["file"]).expanduser(), **{k: keys[k] for k in _READING if k in keys})
    batch, moderator = (
        roles.name_in(data, key, keys[key]) if key in keys else None for key in ("batch", "moderator")
    )
    arguments = {key: keys[key] for key in _ROLES if key in keys}
    # Treatment was randomised within batches, whatever other strata there were.
    strata = [*roles.several(keys.get("strata")), *roles.several(batch)]
    arguments |= {"strata": strata} if strata else {"propensity": keys.get("propensity", "constant")}
    early = Experiment(data, covariates=keys["early_covariates"], **arguments)
    added = roles.several(keys.get("late_covariates"))
    late = early.replace(covariates=[*early.covariates, *added]) if added else None
    return Cohort(name, early, late, batch, moderator)
