"""Installs the private runtime from conda-forge, once."""

import hashlib
import os
import shutil
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

import platformdirs

from pygrf_targeting.core.errors import RuntimeUnavailableError

GRF_VERSION = "2.6.1"
PACKAGES = (f"r-grf =={GRF_VERSION}", "r-base 4.5.*", "rpy2 3.6.*", "python 3.12.*", "mimalloc")


def home() -> Path:
    """The folder that holds the runtime and its downloads."""
    chosen = os.environ.get("PYGRF_TARGETING_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("pygrf_targeting")


def ensure_installed() -> Path:
    """The runtime's folder. Its name follows the pins, so releases with other pins keep their own."""
    prefix = home() / f"runtime-{hashlib.sha256(repr(PACKAGES).encode()).hexdigest()[:8]}"
    if _is_complete(prefix):
        return prefix
    channel = os.environ.get("PYGRF_TARGETING_CHANNEL") or "conda-forge"
    finished: Future[None] = Future()

    def install() -> None:
        try:
            finished.set_result(_install(prefix, channel))  # type: ignore[func-returns-value]
        except BaseException as error:
            finished.set_exception(error)

    # A thread of its own works inside a notebook's event loop, and leaves this one free for Ctrl-C.
    threading.Thread(target=install, daemon=True).start()
    if (error := finished.exception()) is not None:
        raise RuntimeUnavailableError(
            f"Could not install R and grf from {channel} into {prefix}: {error}\n"
            "Check the network and the disk, then run `pygrf-targeting runtime install`. Without a network, "
            "set PYGRF_TARGETING_CHANNEL to a mirror of conda-forge, or PYGRF_TARGETING_RUNTIME=system to "
            "use an R that is already here. PYGRF_TARGETING_HOME chooses another folder."
        ) from error
    return prefix


def _is_complete(prefix: Path) -> bool:
    # A conda environment works only where it was installed, so the mark records the place.
    mark = prefix / "installed-at"
    return mark.is_file() and mark.read_bytes() == os.fsencode(prefix)


def _install(prefix: Path, channel: str) -> None:
    import asyncio

    from filelock import FileLock

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if _is_complete(prefix):  # another process was quicker
            return
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted attempt left
        asyncio.run(_fetch_and_link(prefix, channel))
        (prefix / "installed-at").write_bytes(os.fsencode(prefix))
    print("R and grf are installed.", file=sys.stderr)


async def _fetch_and_link(prefix: Path, channel: str) -> None:
    import rattler

    print(f"Installing R and grf {GRF_VERSION} from {channel} into {prefix} (once only).", file=sys.stderr)
    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        [channel],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {len(records)} packages, {megabytes:.0f} MB.", file=sys.stderr)
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )
