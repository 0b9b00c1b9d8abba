"""Packs up the private runtime for a machine with no network."""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

from pygrf_targeting.core.errors import InputError, RuntimeUnavailableError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.runtime.packages import failure_of, shown_channel, solve


def download(folder: PathLike) -> Path:
    """Write the runtime's packages to a new folder, as a conda channel, and return its path.

    Carry the folder to a machine with the same operating system and kind of processor, and name it there in
    `PYGRF_TARGETING_CHANNEL`. The folder is either complete or not there.
    """
    target = Path(folder).expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{str(folder)!r} already exists and is not an empty folder. Name a new folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(
            prefix=f".{target.name}-", dir=target.parent, ignore_cleanup_errors=True
        )
    except OSError as cause:
        raise InputError(f"Cannot write {str(folder)!r}: {cause.strerror}. Choose another folder.") from cause
    with scratch:
        channel = Path(scratch.name, "channel")
        if (error := failure_of(lambda: _write_channel(channel, Path(scratch.name, "index")))) is not None:
            raise RuntimeUnavailableError(
                f"Could not download R and grf from {shown_channel()}: {str(error).strip()}\n"
                "Check the network and the disk, or set PYGRF_TARGETING_CHANNEL to a mirror of conda-forge."
            ) from error
        if target.exists():
            target.rmdir()
        channel.rename(target)
    return target


async def _write_channel(channel: Path, index_cache: Path) -> None:
    import rattler
    from rattler.package_streaming import download_to_path
    from tqdm import tqdm

    client = rattler.Client.default_client()
    indexes: dict[str, dict[str, dict[str, Any]]] = {}
    for record in tqdm(await solve(index_cache), unit="package", leave=False, disable=None):
        file = channel / record.subdir / str(record.file_name)
        file.parent.mkdir(parents=True, exist_ok=True)
        await download_to_path(client, record.url, file)
        if hashlib.sha256(file.read_bytes()).digest() != record.sha256:
            raise OSError(f"{file.name} arrived damaged.")
        # The channel's records hold corrections that the packages themselves lack, so they are copied.
        entry = {k: v for k, v in json.loads(record.to_json()).items() if k not in ("url", "channel", "fn")}
        section = "packages.conda" if file.suffix == ".conda" else "packages"
        indexes.setdefault(record.subdir, {}).setdefault(section, {})[file.name] = entry
    for subdir, index in indexes.items():
        (channel / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, **index}))
