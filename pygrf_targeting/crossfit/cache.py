"""Finished tasks on disk, so that a run can resume and another can reuse them."""

import hashlib
import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike, replacing
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.tasks import Arrays
from pygrf_targeting.runtime import main_worker

_FORMAT = 1  # raise it whenever a task's arrays change for the same inputs


class Cache:
    """A folder with one file per task. Files appear whole or not at all, so runs can share it."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(
                f"Cannot use {str(folder)!r} as `cache`: {error.strerror}. Choose a writable folder."
            ) from error

    def entry(self, sample: Sample, task: Any) -> Path:
        """The file for a task, named by a hash of all that decides its result."""
        inputs = [_FORMAT, main_worker().versions, sample.digest, type(task).__name__, asdict(task)]
        text = json.dumps(inputs, sort_keys=True, default=lambda array: np.asarray(array).tobytes().hex())
        return self.folder / f"{hashlib.sha256(text.encode()).hexdigest()}.npz"


def read_entry(entry: Path) -> Arrays | None:
    """The stored arrays; None if they are absent or fail the archive's checksums."""
    try:
        with entry.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        # Damage to the archive's directory can hide an array without failing a checksum.
        return arrays if arrays.pop("names").tolist() == list(arrays) else None
    except Exception:  # damage surfaces as any of a dozen errors from zipfile and NumPy
        return None


def write_entry(entry: Path, arrays: Arrays) -> None:
    with replacing(entry) as scratch:
        np.savez(scratch, names=list(arrays), **arrays)  # type: ignore[arg-type]
