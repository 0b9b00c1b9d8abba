"""The places where tasks can run: this machine's cores, a `concurrent.futures` executor, or Dask."""

import math
import pickle
import platform
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from pygrf_targeting.core.arrays import Arrays
from pygrf_targeting.core.errors import InputError, RuntimeUnavailableError, WorkerDiedError
from pygrf_targeting.crossfit.cache import software
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.runtime import cancelled_by

MAX_LOCAL_WORKERS = 6  # each is an R process of some 300 MB; further cores become their threads
_DASK_RETRIES = 2  # for a task whose R was killed while its worker lived on


class Task(Protocol):
    """A dataclass that makes arrays from the sample, and so can be cached or run elsewhere."""

    def run(self, sample: Sample, resources: Resources) -> Arrays: ...


Submit = Callable[[Task], Any]  # returns a future


def is_dask(executor: object) -> bool:
    return hasattr(executor, "scatter")


def check_executor(executor: Any) -> None:
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise InputError(
            "`executor` must be a concurrent.futures executor, such as ProcessPoolExecutor(4), "
            f"or a Dask client, not {executor!r}."
        )
    if is_dask(executor) and executor.status != "running":
        raise InputError(f"`executor` is a Dask client that is {executor.status}. Connect a new one.")


@contextmanager
def on_own_cores(sample: Sample, cores: int, num_tasks: int) -> Iterator[Submit]:
    # Several single-threaded workers beat one with many threads: R's serial steps then overlap.
    threads = math.ceil(cores / max(1, min(num_tasks, MAX_LOCAL_WORKERS)))
    stop = threading.Event()

    def run(task: Task) -> Arrays:
        with cancelled_by(stop):
            return task.run(sample, Resources(threads))

    pool = ThreadPoolExecutor(cores // threads, "pygrf-block")
    try:
        yield lambda task: pool.submit(run, task)
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def on_executor(sample: Sample, executor: Any, num_threads: int) -> Iterator[Submit]:
    remote = _Remote(software(), num_threads)
    try:
        if is_dask(executor):
            with _on_dask(sample, executor, remote) as submit:
                yield submit
        elif isinstance(executor, ProcessPoolExecutor):
            with tempfile.TemporaryDirectory(prefix="pygrf-") as folder:
                path = Path(folder, "sample")
                path.write_bytes(pickle.dumps(sample))
                yield lambda task: executor.submit(remote.run_on_file, path, task)
        else:
            yield lambda task: executor.submit(remote.run, sample, task)
    except (BrokenExecutor, CancelledError) as error:
        raise _lost(error) from error


@dataclass(frozen=True)
class _Remote:
    """What runs on an executor's worker."""

    expected: Mapping[str, str]
    num_threads: int

    def run(self, sample: Sample, task: Task) -> Arrays:
        try:
            found = software()
        except RuntimeUnavailableError as error:
            raise RuntimeUnavailableError(f"On the worker {platform.node()!r}: {error}") from error
        # Other software grows other trees, which the cache and the report would take for this machine's.
        for name, version in self.expected.items():
            if found.get(name) != version:
                raise RuntimeUnavailableError(
                    f"The worker {platform.node()!r} has {name} {found.get(name)}, but this machine has "
                    f"{version}, so their numbers would differ. Install the same on both, or start the "
                    "analysis from a machine like the workers, such as the cluster's login node."
                )
        return task.run(sample, Resources(self.num_threads))

    def run_on_file(self, path: Path, task: Task) -> Arrays:
        return self.run(_sample_from(path), task)


@lru_cache(maxsize=1)
def _sample_from(path: Path) -> Sample:
    sample: Sample = pickle.loads(path.read_bytes())
    return sample


@contextmanager
def _on_dask(sample: Sample, client: Any, remote: _Remote) -> Iterator[Submit]:
    import dask.config
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        if not client.nthreads():
            print("The Dask cluster has no workers yet. Waiting for them ...", file=sys.stderr)
        # A task's result, unlike scattered data, can be made again after all workers that held it are lost.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            held = client.submit(pickle.loads, pickle.dumps(sample), pure=False)
        yield lambda task: client.submit(remote.run, held, task, pure=False, retries=_DASK_RETRIES)
    except (KilledWorker, CommClosedError) as error:
        raise _lost(error) from error


def _lost(error: BaseException) -> WorkerDiedError:
    return WorkerDiedError(
        f"The executor lost its workers or its scheduler ({str(error) or type(error).__name__}). If memory "
        "ran out, give each worker more. With `cache`, a new run resumes where this one ended."
    )
