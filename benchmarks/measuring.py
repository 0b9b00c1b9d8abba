"""What the benchmarks share: clocks, a memory gauge and Markdown tables."""

import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil


def markdown(table):
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows) + "\n"


@contextmanager
def measured():
    """Yields `seconds` and `gigabytes`, the peak of this process with its children, filled in at the end."""
    result, done = SimpleNamespace(seconds=0.0, gigabytes=0.0), threading.Event()

    def watch():
        me = psutil.Process()
        while not done.wait(0.25):
            with suppress(psutil.Error):
                resident = sum(process.memory_info().rss for process in [me, *me.children(recursive=True)])
                result.gigabytes = max(result.gigabytes, resident / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    try:
        yield result
    finally:
        result.seconds = time.perf_counter() - start
        done.set()
