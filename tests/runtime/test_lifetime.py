"""Workers under Ctrl-C, crashes, forks and the death of their parent."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pygrf_targeting import runtime
from pygrf_targeting.core.errors import WorkerDiedError

# It would take hours, so a test that finishes has stopped it.
ENDLESS_FIT = """function(started) {
  x <- matrix(runif(2e6), ncol = 20)
  file.create(started)
  regression_forest(x, x[, 1], num.trees = 1e5, num.threads = 1)
}"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ctrl_c_stops_a_fit_and_the_same_worker_goes_on(python, tmp_path):
    parent = python(f"""
        worker = runtime.main_worker()
        kept = worker.keep("identity", 5)
        try:
            worker.call({ENDLESS_FIT!r}, {str(tmp_path / "started")!r})
        except KeyboardInterrupt:
            print(runtime.main_worker().call("identity", kept))
    """)
    wait_until((tmp_path / "started").exists)
    time.sleep(0.5)
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.communicate(timeout=60) == ("[5.]\n", "")


@pytest.mark.parametrize("moment", ["starting", "fitting"])
def test_a_killed_parent_leaves_no_process_and_no_file(python, tmp_path, moment):
    (scratch := tmp_path / "scratch").mkdir()
    started = tmp_path / "started"
    parent = python(f"runtime.main_worker().call({ENDLESS_FIT!r}, {str(started)!r})", TMPDIR=scratch)
    family = psutil.Process(parent.pid).children
    wait_until(started.exists if moment == "fitting" else lambda: len(family(recursive=True)) > 1)
    descendants = [process.pid for process in family(recursive=True)]
    assert descendants
    assert list(scratch.iterdir())
    parent.kill()
    wait_until(lambda: all(map(has_ended, descendants)))
    assert not list(scratch.iterdir())


def test_a_forked_child_has_its_own_worker_and_does_not_keep_its_parents_alive(python, tmp_path):
    parent = python(
        """
        import os, time
        worker = runtime.main_worker()
        kept = worker.keep("identity", 5)
        read, write = os.pipe()
        if os.fork() == 0:
            try:
                runtime.main_worker().call("identity", kept)
            except RuntimeError as error:
                print(error)
            print(runtime.main_worker().pid != worker.pid, runtime.main_worker().call("sum", 1, 2))
            runtime.shutdown()
            os.write(write, b"done")
            time.sleep(600)
        os.read(read, 4)
        print(worker.call("identity", kept), worker.pid)
        os._exit(0)  # without clearing up
        """,
        TMPDIR=tmp_path,
    )
    assert "from which this one was forked" in parent.stdout.readline()
    assert parent.stdout.readline() == "True [3.]\n"
    answer, pid = parent.stdout.readline().split()
    assert answer == "[5.]"
    wait_until(lambda: has_ended(int(pid)))
    assert not list(tmp_path.iterdir())


def test_a_crash_reaches_every_waiting_call_and_the_next_gets_a_new_worker(tmp_path):
    # Other tests keep forests in the main worker, so that one is held back.
    with runtime.borrowed_worker():
        with runtime.borrowed_worker() as doomed, ThreadPoolExecutor(2) as threads:
            kept = doomed.keep("identity", 5)
            calls = [threads.submit(doomed.call, ENDLESS_FIT, str(tmp_path / "started")) for _ in range(2)]
            wait_until((tmp_path / "started").exists)
            os.kill(doomed.pid, signal.SIGKILL)
            for call in calls:
                with pytest.raises(WorkerDiedError, match=r"exit code -9.*starts a new one"):
                    call.result(timeout=60)
        carriers = threading.active_count()
        with runtime.borrowed_worker() as successor:
            assert successor.call("sum", 1, 2) == 3
            with pytest.raises(WorkerDiedError, match="forests are gone"):
                successor.call("identity", kept)
            wait_until(lambda: threading.active_count() == carriers)
            with pytest.raises(WorkerDiedError):  # grf divides by zero
                successor.call("function() regression_forest(diag(9), 1:9, ci.group.size = 0)")
        successor.close()
