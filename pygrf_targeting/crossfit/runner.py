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
from functools import lru_cache
from pathlib import Path
from typing import Any

from pygrf_targeting.core.checks import whole_number
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.cache import Cache, read_entry, write_entry
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.tasks import Arrays, Task
from pygrf_targeting.runtime import cancelled_by

_MAX_WORKERS = 6  # each is an R process of some 300 MB; further cores become their threads
_Submit = Callable[[Task], Any]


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

    @property
    def cores(self) -> int:
        available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.num_threads or available or 1

    def run(self, sample: Sample, tasks: Sequence[Task], description: str) -> Generator[Arrays]:
        """The tasks' results, in the tasks' order whatever order they finish in. Close it when done."""
        from tqdm import tqdm

        entries = [self.cache.entry(sample, task) if self.cache else None for task in tasks]
        stored = [entry is not None and read_entry(entry) is not None for entry in entries]
        interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        shown = interactive if self.progress is None else self.progress
        with (
            self._submitter(sample, stored.count(False)) as submit,
            tqdm(
                total=len(tasks),
                initial=sum(stored),
                desc=description,
                disable=not shown,
                smoothing=0,
                bar_format="{l_bar}{bar}| {n}/{total} [{elapsed} so far, {remaining} left]",
            ) as bar,
        ):
            futures = deque(submit(task) for task, done in zip(tasks, stored, strict=True) if not done)
            try:
                for task, entry, done in zip(tasks, entries, stored, strict=True):
                    if entry is not None and done:
                        yield read_entry(entry) or submit(task).result()
                        continue
                    arrays = futures[0].result()
                    futures.popleft()
                    if entry is not None:
                        write_entry(entry, arrays)
                    bar.update()
                    yield arrays
            finally:
                for future in futures:
                    future.cancel()

    @contextmanager
    def _submitter(self, sample: Sample, num_tasks: int) -> Iterator[_Submit]:
        executor, threads = self.executor, self.num_threads or 1
        if executor is None or num_tasks == 0:
            with self._local_submitter(sample, num_tasks) as submit:
                yield submit
        elif hasattr(executor, "scatter"):  # a Dask client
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
                return task.run(sample, threads)

        pool = ThreadPoolExecutor(workers, "pygrf-block")
        try:
            yield lambda task: pool.submit(run, task)
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)


def _run(task: Task, sample: Sample, num_threads: int) -> Arrays:
    return task.run(sample, num_threads)


def _run_on_file(task: Task, path: Path, num_threads: int) -> Arrays:
    return task.run(_sample_from(path), num_threads)


@lru_cache(maxsize=1)
def _sample_from(path: Path) -> Sample:
    sample: Sample = pickle.loads(path.read_bytes())
    return sample
