"""What the benchmarks share: clocks, a memory gauge, plain R and Markdown tables."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil

from pygrf_targeting import runtime


def markdown(table):
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows) + "\n"


@contextmanager
def measured(with_self=True):
    """Yields `seconds` and `gigabytes`, the peak of this process with its children, filled in at the end."""
    result, done, me = SimpleNamespace(seconds=0.0, gigabytes=0.0), threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.2):
            with suppress(psutil.Error):
                processes = [me] * with_self + me.children(recursive=True)
                resident = sum(process.memory_info().rss for process in processes)
                result.gigabytes = max(result.gigabytes, resident / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        yield result
    finally:
        result.seconds = time.perf_counter() - start
        done.set()


def seconds(work, repeats=1):
    """The quickest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def processor_seconds():
    """Of this process, and of its children that have ended."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.2f}" if number >= 0.1 else f"{number:.3f}"


def row(task, taken, peer=None, **more):
    """A task's seconds, beside a peer's."""
    versus = {} if peer is None else {"Peer's seconds": figure(peer), "Times as fast": f"{peer / taken:.1f}"}
    return {"Task": task, "Seconds": figure(taken), **versus, **more}


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE)


def command(*arguments):
    python("-W", "ignore", "-m", "pygrf_targeting", *arguments)


def rscript(*arguments, folder=None):
    """Plain R, without the allocator that the package's worker preloads."""
    environment = runtime.locate()
    variables = {name: value for name, value in environment.variables.items() if name != "LD_PRELOAD"}
    line = [environment.rscript, "--vanilla", *map(str, arguments)]
    return subprocess.run(line, cwd=folder, env=variables, check=True, capture_output=True, text=True).stdout
