"""Runs tasks here or on an executor, through the cache, and hands back their results in order."""

import math
import os
import pickle
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

from pygrf_targeting.core.arrays import Arrays
from pygrf_targeting.core.checks import whole_number
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.crossfit.cache import Cache, digest
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.runtime import cancelled_by

_MAX_WORKERS = 6  # each is an R process of some 300 MB; further cores become their threads
_ROWS_AHEAD = 16_000_000  # tasks x rows; their results take about 1 GB


class Task(Protocol):
    """A dataclass that makes arrays from the sample, and so can be cached or run elsewhere."""

    def run(self, sample: Sample, resources: Resources) -> Arrays: ...


_Submit = Callable[[Task], Any]  # returns a future


@dataclass(frozen=True)
class Runner:
    """Where and how fast the work is done. Nothing here changes a number."""

    num_threads: int | None = None
    cache: Cache | None = None
    executor: Any = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.num_threads is not None:
            whole_number("num_threads", self.num_threads, 1)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(
                f"`executor` must be a concurrent.futures executor or a Dask client, not {self.executor!r}."
            )

    @classmethod
    def of(
        cls,
        num_threads: int | None = None,
        cache: PathLike | None = None,
        executor: object = None,
        progress: bool | None = None,
    ) -> "Runner":
        """From the arguments of `analyze` that change no number."""
        return cls(num_threads, None if cache is None else Cache(cache), executor, progress)

    @property
    def cores(self) -> int:
        available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.num_threads or available or 1

    @property
    def resources(self) -> Resources:
        """For forests that are grown on this machine, outside any task."""
        return Resources(self.cores, self.cache)

    def run(self, sample: Sample, tasks: Sequence[Task], description: str) -> Generator[Arrays]:
        """The tasks' results, in the tasks' order whatever order they finish in. Close it when done."""
        cache, keys = self.cache, []
        if cache is not None:
            data = digest(sample)
            keys = [cache.key(data, task) for task in tasks]
        waiting = deque(number for number in range(len(tasks)) if not (cache and cache.has(keys[number])))
        # Results wait in memory for their turn, so only so many tasks run ahead. Dask's wait on its workers.
        ahead = len(tasks) if self._is_dask else max(_ROWS_AHEAD // len(sample.outcome), 2 * _MAX_WORKERS)
        futures: dict[int, Any] = {}

        def compute(number: int) -> Arrays:
            if number not in futures:  # its entry in the cache is damaged
                futures[number] = submit(tasks[number])
            arrays: Arrays = futures[number].result()
            return arrays

        with (
            self._submitter(sample, len(waiting)) as submit,
            self._bar(description, len(tasks), len(tasks) - len(waiting)) as bar,
        ):
            try:
                for number in range(len(tasks)):
                    while waiting and len(futures) < ahead:
                        futures[waiting[0]] = submit(tasks[waiting[0]])
                        waiting.popleft()
                    is_new = number in futures
                    arrays = cache.fetch(keys[number], partial(compute, number)) if cache else compute(number)
                    if future := futures.pop(number, None):
                        future.cancel()  # in case another run has stored the result meanwhile
                    bar.update(is_new)
                    yield arrays
            finally:
                for future in futures.values():
                    future.cancel()

    @property
    def _is_dask(self) -> bool:
        return hasattr(self.executor, "scatter")

    def _bar(self, description: str, total: int, done: int) -> Any:
        from tqdm import tqdm

        interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        return tqdm(
            total=total,
            initial=done,
            desc=description,
            disable=not (interactive if self.progress is None else self.progress),
            smoothing=0,
            bar_format="{l_bar}{bar}| {n}/{total} [{elapsed} so far, {remaining} left]",
        )

    @contextmanager
    def _submitter(self, sample: Sample, num_tasks: int) -> Iterator[_Submit]:
        executor, threads = self.executor, self.num_threads or 1
        if executor is None or num_tasks == 0:
            with self._local_submitter(sample, num_tasks) as submit:
                yield submit
        elif self._is_dask:
            (scattered,) = executor.scatter([sample], broadcast=True, hash=False)
            yield lambda task: executor.submit(_run, task, scattered, threads, pure=False)
        elif isinstance(executor, ProcessPoolExecutor):
            with tempfile.TemporaryDirectory(prefix="pygrf-") as folder:
                path = Path(folder, "sample")
                path.write_bytes(pickle.dumps(sample))
                yield lambda task: executor.submit(_run_on_file, task, path, threads)
        else:
            yield lambda task: executor.submit(_run, task, sample, threads)

    @contextmanager
    def _local_submitter(self, sample: Sample, num_tasks: int) -> Iterator[_Submit]:
        # Several single-threaded workers beat one with many threads: R's serial steps then overlap.
        threads = math.ceil(self.cores / max(1, min(num_tasks, _MAX_WORKERS)))
        workers = self.cores // threads
        stop = threading.Event()

        def run(task: Task) -> Arrays:
            with cancelled_by(stop):
                return _run(task, sample, threads)

        pool = ThreadPoolExecutor(workers, "pygrf-block")
        try:
            yield lambda task: pool.submit(run, task)
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)


def _run(task: Task, sample: Sample, num_threads: int) -> Arrays:
    return task.run(sample, Resources(num_threads))


def _run_on_file(task: Task, path: Path, num_threads: int) -> Arrays:
    return _run(task, _sample_from(path), num_threads)


@lru_cache(maxsize=1)
def _sample_from(path: Path) -> Sample:
    sample: Sample = pickle.loads(path.read_bytes())
    return sample
