"""Writes a set of files to a folder: all of them or none, and never over anyone else's.

A hidden manifest holds the hash of each file that we wrote. Any other, or one changed since, is not ours.
"""

import hashlib
import json
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from pygrf_targeting.core.cells import listed
from pygrf_targeting.core.errors import InputError, TargetingWarning, warn
from pygrf_targeting.core.files import PathLike, replacing

# Text, bytes, or a function that writes to the path that it is given.
Content = str | bytes | Callable[[Path], object]

PAGE = "report.html"
_KEPT_SUFFIX = ".policy"  # a saved policy may be in use, so only another of its name replaces it
_Hashes = dict[str, list[str]]


def check_folder(folder: PathLike, names: Collection[str], kind: str = "report") -> None:
    """Raise now whatever would stop files of these names from being written. It creates nothing."""
    if folder == "":  # as from a shell variable that is not set
        raise InputError("The output folder's name is empty. Give a name, or '.' for the current folder.")
    root = Path(folder).expanduser()
    try:
        ours = _recorded(_manifest(root, kind))
        replaced = (name for name in ours if not name.endswith(_KEPT_SUFFIX))
        paths = {name: root / name for name in (*names, *replaced)}
        for parent in {root.absolute(), *(path.absolute().parent for path in paths.values())}:
            nearest = next(path for path in (parent, *parent.parents) if path.exists() or path.is_symlink())
            if not nearest.is_dir():
                raise InputError(f"Cannot write to {str(folder)!r}: {str(nearest)!r} is not a folder.")
            tempfile.TemporaryFile(dir=nearest).close()
        present = {name: path for name, path in paths.items() if path.exists() or path.is_symlink()}
        foreign = [name for name, path in present.items() if not _is_ours(path, ours.get(name, []))]
    except OSError as error:
        raise _unwritable(folder, error) from error
    if foreign:
        raise InputError(
            f"The folder {str(folder)!r} holds {listed(foreign)}, which this command did not write or "
            "which changed since, and which the new output would replace. Move or rename what you want to "
            "keep and delete the rest, or choose another folder."
        )


def write_folder(folder: PathLike, files: Mapping[str, Content], kind: str = "report") -> Path:
    """Replace our earlier files by `files`, keyed by paths such as "tables/rate.csv". Returns the folder."""
    root = Path(folder).expanduser()
    try:
        contents = {name: _as_bytes(name, content) for name, content in files.items()}
        check_folder(folder, contents, kind)
        manifest = _manifest(root, kind)
        ours = {name: hashes for name, hashes in _recorded(manifest).items() if (root / name).exists()}
        kept = {name: ours[name] for name in ours if name.endswith(_KEPT_SUFFIX) and name not in contents}
        new = {name: [hashlib.sha256(content).hexdigest()] for name, content in contents.items()}
        earlier = {name: (root / name).read_bytes() for name in ours if name not in kept}
        # Until the change is complete both versions count as ours, so that a killed run blocks no later one.
        _record(manifest, {name: ours.get(name, []) + new.get(name, []) for name in ours | new})
        try:
            _change(root, contents, remove=earlier.keys() - contents.keys())
        except BaseException:
            changed = {name: old for name, old in earlier.items() if not _is_ours(root / name, ours[name])}
            _change(root, changed, remove=contents.keys() - earlier.keys())
            raise
        _record(manifest, kept | new)
    except OSError as error:
        raise _unwritable(folder, error) from error
    if changed_policies := [
        name
        for name in contents
        if name.endswith(_KEPT_SUFFIX) and name in ours and new[name][0] not in ours[name]
    ]:
        warn(f"{listed(changed_policies)} in {str(folder)!r} replaced an earlier policy.", TargetingWarning)
    if kept:
        warn(f"{listed(kept)} in {str(folder)!r} is from an earlier run, and was kept.", TargetingWarning)
    return root


def _change(root: Path, contents: Mapping[str, bytes], remove: Iterable[str]) -> None:
    with ExitStack() as renames:  # no file takes its place until all are on disk
        for name, content in contents.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            renames.enter_context(replacing(root / name)).write_bytes(content)
    for name in remove:
        (root / name).unlink(missing_ok=True)


def _as_bytes(name: str, content: Content) -> bytes:
    if not callable(content):
        return content.encode() if isinstance(content, str) else content
    with tempfile.TemporaryDirectory() as scratch:
        content(path := Path(scratch, Path(name).name))
        return path.read_bytes()


def _is_ours(path: Path, hashes: list[str]) -> bool:
    if not hashes or not path.is_file():
        return False
    with path.open("r+b") as file:  # fails early if it is read-only, or open in a spreadsheet
        return hashlib.file_digest(file, "sha256").hexdigest() in hashes


def _manifest(root: Path, kind: str) -> Path:
    """Each kind of output has a manifest of its own, so that none removes another's files."""
    return root / f".pygrf-targeting-{kind}.json"


def _recorded(manifest: Path) -> _Hashes:
    """A damaged manifest proves nothing to be ours, and none can claim a file outside the folder."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        entries = json.loads(manifest.read_bytes())["files"].items()
        return {
            name: list(hashes)
            for name, hashes in entries
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return {}


def _record(manifest: Path, hashes: _Hashes) -> None:
    _change(manifest.parent, {manifest.name: json.dumps({"files": hashes}, indent=1).encode()}, remove=())


def _unwritable(folder: PathLike, error: OSError) -> InputError:
    return InputError(
        f"Cannot write to {str(folder)!r}: {error.strerror or error}. Choose a folder that is writable and "
        "has room, and close any of its files that another program holds open."
    )
