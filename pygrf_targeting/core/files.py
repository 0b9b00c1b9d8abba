"""Writing a file so that it is either whole or untouched."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pygrf_targeting.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: it is a folder. Give the name of a file.")
    # The name keeps its ending, from which pandas and matplotlib tell the format.
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        scratch.touch()
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror}. Choose a folder that exists and is writable."
        ) from error
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
