"""Installs the private runtime from conda-forge, once, or packs it up for a machine with no network."""

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from pygrf_targeting.core.errors import InputError, RuntimeUnavailableError
from pygrf_targeting.core.files import PathLike

if TYPE_CHECKING:
    from rattler import RepoDataRecord

GRF_VERSION = "2.6.1"
# grf's data generators use MASS.
PACKAGES = (f"r-grf =={GRF_VERSION}", "r-base 4.5.*", "r-mass", "rpy2 3.6.*", "python 3.12.*", "mimalloc")
_OLDEST_GLIBC = "2.17"  # what conda-forge builds for; enclaves often run an older Linux than laptops do


def home() -> Path:
    """The folder that holds the runtime and its downloads."""
    chosen = os.environ.get("PYGRF_TARGETING_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("pygrf_targeting")


def ensure_installed() -> Path:
    """The runtime's folder. Its name follows the pins, so releases with other pins keep their own."""
    prefix = home() / f"runtime-{hashlib.sha256(repr(PACKAGES).encode()).hexdigest()[:8]}"
    if _is_complete(prefix):
        return prefix
    if awkward := awkward_character(prefix):
        raise RuntimeUnavailableError(
            f"R cannot run from {str(prefix.parent)!r}, because the path contains {awkward!r}. "
            "Set PYGRF_TARGETING_HOME to a folder whose path has no spaces or special characters."
        )
    if (error := _failure_of(lambda: _install(prefix))) is not None:
        raise RuntimeUnavailableError(
            f"Could not install R and grf from {_shown_channel()} into {prefix}: {str(error).strip()}\n"
            "Check the network and the disk, then run `pygrf-targeting runtime install`. Without a network, "
            "run `pygrf-targeting runtime download DIR` on a machine that has one, carry DIR here and set "
            "PYGRF_TARGETING_CHANNEL to it (or to a mirror of conda-forge); or set "
            "PYGRF_TARGETING_RUNTIME=system to use an R that is already here. PYGRF_TARGETING_HOME chooses "
            "another folder."
        ) from error
    return prefix


def awkward_character(path: PathLike) -> str | None:
    """A character of `path` that would break R's start-up scripts, which leave paths unquoted."""
    found = re.search(r"[^\w/.+@=,~-]", str(path))
    return found[0] if found and os.name == "posix" else None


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
        if (error := _failure_of(lambda: _write_channel(channel, Path(scratch.name, "index")))) is not None:
            raise RuntimeUnavailableError(
                f"Could not download R and grf from {_shown_channel()}: {str(error).strip()}\n"
                "Check the network and the disk, or set PYGRF_TARGETING_CHANNEL to a mirror of conda-forge."
            ) from error
        if target.exists():
            target.rmdir()
        channel.rename(target)
    return target


def _channel() -> str:
    chosen = os.environ.get("PYGRF_TARGETING_CHANNEL") or "conda-forge"
    if chosen == "conda-forge" or "://" in chosen:
        return chosen
    # Any other bare name would be looked up on the public server, where it is a stranger's channel.
    return Path(chosen).expanduser().resolve().as_uri()


def _shown_channel() -> str:
    """The channel without the password or token that a mirror's address may hold."""
    return re.sub(r"(?<=//)[^/]*@|(?<=/)t/[^/]+/", "", _channel())


def _failure_of(task: Callable[[], Coroutine[Any, Any, None]]) -> BaseException | None:
    """Run `task` in a thread, which works inside a notebook's event loop and leaves this one to Ctrl-C."""
    import asyncio

    outcome: Future[BaseException | None] = Future()

    def run() -> None:
        try:
            asyncio.run(task())
        except BaseException as error:
            outcome.set_result(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()


def _is_complete(prefix: Path) -> bool:
    # A conda environment works only where it was installed, so the mark records the place.
    mark = prefix / "installed-at"
    return mark.is_file() and mark.read_bytes() == os.fsencode(prefix)


async def _install(prefix: Path) -> None:
    import rattler
    from filelock import FileLock

    _say(f"Installing R and grf {GRF_VERSION} from {_shown_channel()} into {prefix} (once only).")
    downloads = prefix.parent / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if _is_complete(prefix):  # another process was quicker
            return
        records = await _solve(downloads / "index")
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted attempt left
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
        )
        (prefix / "installed-at").write_bytes(os.fsencode(prefix))
    _say("R and grf are installed.")


async def _write_channel(channel: Path, index_cache: Path) -> None:
    import rattler
    from rattler.package_streaming import download_to_path
    from tqdm import tqdm

    client = rattler.Client.default_client()
    indexes: dict[str, dict[str, dict[str, Any]]] = {}
    for record in tqdm(await _solve(index_cache), unit="package", leave=False, disable=None):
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


async def _solve(index_cache: Path) -> "list[RepoDataRecord]":
    import rattler

    oldest = rattler.VirtualPackageOverrides(libc=rattler.Override.string(_OLDEST_GLIBC))
    records = await rattler.solve(
        [_channel()],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=index_cache),
        virtual_packages=rattler.VirtualPackage.detect(oldest if sys.platform == "linux" else None),
    )
    _say(f"Fetching {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB.")
    return records


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
