"""Finished work on disk, so that a run can resume and another can reuse it."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pygrf_targeting.core.arrays import Arrays
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike, replacing
from pygrf_targeting.runtime import main_worker

_FORMAT = 3  # raise it whenever the same inputs give other arrays within one version of the package


class Cache:
    """A folder with one file per piece of work. Files appear whole or not at all, so runs can share it."""

    def __init__(self, folder: PathLike) -> None:
        if not isinstance(folder, str | os.PathLike) or folder == "":
            raise InputError(f"`cache` must name a folder, such as 'forests', not {folder!r}.")
        self.folder = Path(folder).expanduser().absolute()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(
                f"Cannot use {str(folder)!r} as `cache`: {error.strerror}. Choose a writable folder."
            ) from error

    def key(self, *inputs: object) -> str:
        """A name for the work on these inputs, which also depends on the software that does it."""
        return digest([software(), *inputs])

    def has(self, key: str) -> bool:
        return self._file(key).exists()

    def fetch(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The stored arrays. If they are absent or damaged, they are computed and stored."""
        if (arrays := _read(self._file(key))) is None:
            arrays = compute()
            self.folder.mkdir(parents=True, exist_ok=True)  # users may delete it at any time
            with replacing(self._file(key)) as scratch:
                np.savez(scratch, names=list(arrays), **arrays)  # type: ignore[arg-type]
        return arrays

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.npz"


def software() -> dict[str, str]:
    """All that the bits of a forest depend on, besides its inputs. It starts R."""
    return {"pygrf_targeting": _package_version(), **main_worker().versions}


@cache
def _package_version() -> str:
    return f"{version('pygrf-targeting')} (format {_FORMAT})"


def digest(value: object) -> str:
    """A hash of every number in a nest of lists, dictionaries, dataclasses and arrays."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_as_json).encode()).hexdigest()


def _as_json(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return [type(value).__name__, {field.name: getattr(value, field.name) for field in fields(value)}]


def _read(path: Path) -> Arrays | None:
    """None if the file is absent or fails the archive's checksums."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        # Damage to the archive's directory can hide an array without failing a checksum.
        return arrays if arrays.pop("names").tolist() == list(arrays) else None
    except Exception:  # damage surfaces as any of a dozen errors from zipfile and NumPy
        return None
