"""This process's workers: started when first needed, replaced when dead, ended at exit."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pygrf_targeting.runtime.client import Worker
from pygrf_targeting.runtime.environment import locate


class _Slot:
    """The place of one worker. Each has its own lock, so that several workers can start at once."""

    def __init__(self) -> None:
        self.worker: Worker | None = None
        self.starting = threading.Lock()
        self.borrowed = threading.Lock()

    def live_worker(self) -> Worker:
        with self.starting:
            if self.worker is None or not self.worker.alive:
                self.close()
                self.worker = Worker(locate())
            return self.worker

    def close(self) -> None:
        if self.worker is not None:
            self.worker.close()


_slots = [_Slot()]


def main_worker() -> Worker:
    """The worker in which forests are kept between calls."""
    return _slots[0].live_worker()


@contextmanager
def borrowed_worker() -> Iterator[Worker]:
    """A worker that no other thread has borrowed, for work that keeps nothing in R."""
    slot = next((slot for slot in _slots if slot.borrowed.acquire(blocking=False)), None)
    if slot is None:
        slot = _Slot()
        slot.borrowed.acquire()
        _slots.append(slot)
    try:
        yield slot.live_worker()
    finally:
        slot.borrowed.release()


@atexit.register
def shutdown() -> None:
    """End every worker, and with them their forests. The next call starts a new one."""
    for slot in _slots:
        slot.close()


def _start_afresh() -> None:
    _slots[:] = [_Slot()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
