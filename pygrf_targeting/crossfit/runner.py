"""Runs tasks here or on an executor, through the cache, and hands back their results in order."""

import os
import sys
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pygrf_targeting.core.arrays import Arrays
from pygrf_targeting.core.checks import whole_number
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.crossfit import executors
from pygrf_targeting.crossfit.cache import Cache, digest
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.sample import Sample

_ROWS_AHEAD = 16_000_000  # tasks x rows; their results take about 1 GB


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
        if self.executor is not None:
            executors.check_executor(self.executor)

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

    def run(self, sample: Sample, tasks: Sequence[executors.Task], description: str) -> Generator[Arrays]:
        """The tasks' results, in the tasks' order whatever order they finish in. Close it when done."""
        cache, keys = self.cache, []
        if cache is not None:
            data = digest(sample)
            keys = [cache.key(data, task) for task in tasks]
        waiting = deque(number for number in range(len(tasks)) if not (cache and cache.has(keys[number])))
        # Results wait in memory for their turn, so only so many tasks run ahead. Dask's wait on its workers.
        ahead = max(_ROWS_AHEAD // len(sample.outcome), 2 * executors.MAX_LOCAL_WORKERS)
        if executors.is_dask(self.executor):
            ahead = len(tasks)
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

    def _submitter(self, sample: Sample, num_tasks: int) -> AbstractContextManager[executors.Submit]:
        if self.executor is None or num_tasks == 0:
            return executors.on_own_cores(sample, self.cores, num_tasks)
        return executors.on_executor(sample, self.executor, self.num_threads or 1)
