"""Which conda packages make up the private runtime, and the channel that they come from."""

import os
import re
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rattler import RepoDataRecord

GRF_VERSION = "2.6.1"
# grf's data generators use MASS.
PACKAGES = (f"r-grf =={GRF_VERSION}", "r-base 4.5.*", "r-mass", "rpy2 3.6.*", "python 3.12.*", "mimalloc")
_OLDEST_GLIBC = "2.17"  # what conda-forge builds for; enclaves often run an older Linux than laptops do


async def solve(index_cache: Path) -> "list[RepoDataRecord]":
    import rattler

    oldest = rattler.VirtualPackageOverrides(libc=rattler.Override.string(_OLDEST_GLIBC))
    records = await rattler.solve(
        [_channel()],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=index_cache),
        virtual_packages=rattler.VirtualPackage.detect(oldest if sys.platform == "linux" else None),
    )
    say(f"Fetching {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB.")
    return records


def _channel() -> str:
    chosen = os.environ.get("PYGRF_TARGETING_CHANNEL") or "conda-forge"
    if chosen == "conda-forge" or "://" in chosen:
        return chosen
    # Any other bare name would be looked up on the public server, where it is a stranger's channel.
    return Path(chosen).expanduser().resolve().as_uri()


def shown_channel() -> str:
    """The channel without the password or token that a mirror's address may hold."""
    return re.sub(r"(?<=//)[^/]*@|(?<=/)t/[^/]+/", "", _channel())


def failure_of(task: Callable[[], Coroutine[Any, Any, None]]) -> BaseException | None:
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


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
