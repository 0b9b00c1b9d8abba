"""The policy file: a zip archive of one JSON document and NumPy arrays. It holds no code and no pickle.

Only the classes listed here can be stored or built from a file. Their names and fields are the format, so a
change to either must raise `FORMAT_VERSION` and keep reading the files in the tests.
"""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pygrf_targeting.core.encoding import EncodedColumn, Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike, replacing
from pygrf_targeting.crossfit.trees import CompiledForest
from pygrf_targeting.policy import scorers, tree
from pygrf_targeting.policy.origin import Origin, OtherColumn, Spread
from pygrf_targeting.policy.terms import Terms
from pygrf_targeting.rules import direct, forests, parametric

FORMAT_VERSION = 2  # added `RuleScorer.scales` and `Origin.amounts`
_FORMAT = "pygrf-targeting policy"
_DOCUMENT = "policy.json"
_CLASSES: tuple[type, ...] = (
    *(EncodedColumn, Encoding, CompiledForest, Origin, OtherColumn, Spread, Terms, tree.Leaf, tree.Split),
    *(scorers.RuleScorer, scorers.ArmScorer, scorers.TreeScorer, scorers.WorstOffWeights),
    *(direct.Cate, direct.Baseline, direct.Column, forests.FittedPrediction, forests.FittedCateFromBaseline),
    *(parametric.FittedRegression, parametric.LogOddsTerms, parametric.LevelTerms),
    *(parametric.QuartileTerms, parametric.CovariateTerms),
)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)

_Root = TypeVar("_Root")


def write(root: object, path: PathLike) -> None:
    """Store a dataclass whose fields are made of plain values, arrays, tuples and the listed classes."""
    arrays: dict[str, np.ndarray] = {}

    def pack(value: Any) -> object:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray):
            arrays[name := f"arrays/{len(arrays)}.npy"] = value
            return {"array": name}
        if isinstance(value, tuple):
            return [pack(part) for part in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if value is not root and type(value) not in _CLASSES:
            raise InputError(
                f"This policy cannot be saved: its rule holds a {type(value).__name__}, which only its own "
                "code can rebuild, and a policy file holds no code. Use `assign` in this process, or save "
                "a policy made from one of the package's rules."
            )
        parts = {field.name: pack(getattr(value, field.name)) for field in fields(value)}
        return {"class": type(value).__name__, "fields": parts}

    document = {"format": _FORMAT, "version": FORMAT_VERSION, "policy": pack(root)}
    with (
        replacing(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_DOCUMENT, "w") as member:
            member.write(json.dumps(document, indent=1, allow_nan=False).encode())
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(kind: type[_Root], path: PathLike) -> _Root:
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(
            f"Cannot read the policy {str(path)!r}: {error.strerror}. Check its name."
        ) from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] != _FORMAT:
                raise ValueError("it has another format")
            if (version := document["version"]) <= FORMAT_VERSION:
                policy = _unpack(document["policy"], archive, (*_CLASSES, kind))
                if not isinstance(policy, kind):
                    raise ValueError("it holds no policy")
                return policy
    except _DAMAGE as error:
        raise InputError(
            f"{str(path)!r} is damaged or is not a policy file ({error}). Copy it again from its source, or "
            "save the policy again."
        ) from error
    raise InputError(
        f"{str(path)!r} has format version {version}, and this pygrf_targeting reads up to "
        f"{FORMAT_VERSION}. Upgrade it to the release that wrote the file, or a later one."
    )


def _unpack(item: Any, archive: zipfile.ZipFile, classes: Iterable[type]) -> object:
    match item:
        case list():
            return tuple(_unpack(part, archive, classes) for part in item)
        case {"array": name}:
            # Read whole, so that the archive's checksum is tested before NumPy sees a byte.
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"float": text}:
            return float(text)
        case {"class": name, "fields": dict(parts)}:
            kind = {kind.__name__: kind for kind in classes}[name]
            value = kind(**{field: _unpack(part, archive, classes) for field, part in parts.items()})
            if isinstance(value, CompiledForest):
                _check_nodes(value)
            return value
        case dict():
            raise ValueError("it has an entry of an unknown kind")
    return item


def _check_nodes(forest: CompiledForest) -> None:
    """The compiled predictor follows these positions without checking them."""
    count, is_leaf = len(forest.feature), forest.feature < 0
    lowest = np.where(is_leaf, 0, np.arange(count) + 1)
    beyond = np.where(is_leaf, len(forest.leaf_values), count - 1)
    if not (
        len(forest.threshold) == len(forest.missing_left) == count
        and np.all((forest.roots >= 0) & (forest.roots < count))
        and np.all((forest.child >= lowest) & (forest.child < beyond))
    ):
        raise ValueError("its trees are inconsistent")
