"""Installs the private runtime, once."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import platformdirs

from pygrf_targeting.core.errors import RuntimeUnavailableError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.runtime.packages import GRF_VERSION, PACKAGES, failure_of, say, shown_channel, solve


def ensure_installed() -> Path:
    """The runtime's folder. Its name follows the pins, so releases with other pins keep their own."""
    prefix = _home() / f"runtime-{hashlib.sha256(repr(PACKAGES).encode()).hexdigest()[:8]}"
    if _is_complete(prefix):
        return prefix
    if awkward := awkward_character(prefix):
        raise RuntimeUnavailableError(
            f"R cannot run from {str(prefix.parent)!r}, because the path contains {awkward!r}. "
            "Set PYGRF_TARGETING_HOME to a folder whose path has no spaces or special characters."
        )
    if (error := failure_of(lambda: _install(prefix))) is not None:
        raise RuntimeUnavailableError(
            f"Could not install R and grf from {shown_channel()} into {prefix}: {str(error).strip()}\n"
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


def _home() -> Path:
    """The folder that holds the runtime and its downloads."""
    chosen = os.environ.get("PYGRF_TARGETING_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("pygrf_targeting")


def _is_complete(prefix: Path) -> bool:
    # A conda environment works only where it was installed, so the mark records the place.
    mark = prefix / "installed-at"
    return mark.is_file() and mark.read_bytes() == os.fsencode(prefix)


async def _install(prefix: Path) -> None:
    import rattler
    from filelock import FileLock

    say(f"Installing R and grf {GRF_VERSION} from {shown_channel()} into {prefix} (once only).")
    downloads = prefix.parent / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if _is_complete(prefix):  # another process was quicker
            return
        records = await solve(downloads / "index")
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted attempt left
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
        )
        (prefix / "installed-at").write_bytes(os.fsencode(prefix))
    say("R and grf are installed.")
