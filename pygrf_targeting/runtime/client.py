"""The parent's end of one worker process."""

import itertools
import os
import queue
import re
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, cast

from pygrf_targeting.core.errors import RError, RuntimeUnavailableError, RWarning, WorkerDiedError, warn
from pygrf_targeting.runtime import values, worker
from pygrf_targeting.runtime.environment import Environment
from pygrf_targeting.runtime.installer import awkward_character
from pygrf_targeting.runtime.packages import GRF_VERSION

_START = """
function() {
  options(grf.legacy.seed = FALSE, grf.verbose = FALSE)
  library(grf)
  list(
    R = format(getRversion()),
    grf = format(packageVersion("grf")),
    platform = R.version$platform,
    arguments = unlist(eapply(asNamespace("grf"), function(f) if (is.function(f)) names(formals(f))))
  )
}
"""

_Reply = tuple[dict[str, Any], list[bytearray]]
_Call = tuple[dict[str, Any], list[memoryview], Future[_Reply]]
_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()
_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Stop this thread's calls to R once `event` is set, as Ctrl-C stops the main thread's."""
    token = _cancellation.set(event)
    try:
        yield
    finally:
        _cancellation.reset(token)


class RObject(values.Kept):
    """An R object that stays in its worker, and is freed there once Python drops this handle."""

    def __init__(self, owner: "Worker", key: int) -> None:
        self.worker = owner
        self._key = key
        weakref.finalize(self, owner._jobs.put, key)

    def key_in(self, receiver: object) -> int:
        if receiver is self.worker:
            return self._key
        if self.worker.alive:
            raise ValueError("An R object can be used only in the worker that keeps it.")
        raise self.worker._death()


class Worker:
    """A process that runs R. Any thread may call it; it answers one call at a time."""

    def __init__(self, environment: Environment) -> None:
        self.remedy = environment.remedy
        self._ids = itertools.count()
        # A job is a call, the key of an object to free, or None to stop.
        self._jobs: queue.SimpleQueue[_Call | int | None] = queue.SimpleQueue()
        self._python_spelling = {"TRUE": "True", "FALSE": "False", "NULL": "None"}
        self._sending = threading.Lock()
        self._disowned = False
        instead = "/tmp" if awkward_character(tempfile.gettempdir()) else None
        self._scratch = Path(tempfile.mkdtemp(prefix="pygrf-", dir=instead))
        self._process = self._launch(environment)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        _workers.add(self)
        try:
            threading.Thread(target=self._carry_jobs, name="pygrf-worker", daemon=True).start()
            self.versions = self._start_grf()
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return not self._disowned and self._process.poll() is None

    def call(self, function: str, /, *arguments: object, **named: object) -> Any:
        """Call the R function whose source or name is `function`, and return its value.

        `function` is always the package's own code; users' data travel only as arguments (see `values`).
        """
        _, (header, buffers) = self._request(function, arguments, named, keep=False)
        return values.unpack(header["value"], buffers)

    def keep(self, function: str, /, *arguments: object, **named: object) -> RObject:
        """Like `call`, but the value stays in the worker."""
        key, _ = self._request(function, arguments, named, keep=True)
        return RObject(self, key)

    def close(self) -> None:
        if not self._disowned:
            self._kill()
            self._jobs.put(None)
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _disown(self) -> None:
        """In a forked child, let go of the parent's worker, so that it still ends when the parent does."""
        self._disowned = True
        self._requests.close()
        self._replies.close()

    def _launch(self, environment: Environment) -> "subprocess.Popen[bytes]":
        try:
            with (self._scratch / "log").open("wb") as log:
                return subprocess.Popen(
                    [*environment.python_command, worker.__file__, self._scratch],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=0,
                    cwd=self._scratch,  # away from the user's .Rprofile, .Renviron and .RData
                    env={**environment.variables, "TMPDIR": str(self._scratch)},
                    start_new_session=True,  # Ctrl-C in the terminal is the parent's to pass on
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            shutil.rmtree(self._scratch, ignore_errors=True)
            raise self._not_started(error) from error

    def _not_started(self, cause: object) -> RuntimeUnavailableError:
        return RuntimeUnavailableError(f"R with grf did not start. {self.remedy}\nThe cause: {cause}")

    def _start_grf(self) -> dict[str, str]:
        try:
            facts = self.call(_START)
        except (RError, WorkerDiedError) as error:
            cause = self._last_output() if isinstance(error, WorkerDiedError) else error
            raise self._not_started(cause) from None
        self._python_spelling |= {name: name.replace(".", "_") for name in facts.pop("arguments")}
        versions = {name: text for name, (text,) in facts.items()}
        if versions["grf"] != GRF_VERSION:
            raise RuntimeUnavailableError(
                f"This package needs grf {GRF_VERSION}, but R has grf {versions['grf']}. {self.remedy}"
            )
        return versions

    def _request(
        self, function: str, arguments: tuple[object, ...], named: dict[str, object], keep: bool
    ) -> tuple[int, _Reply]:
        buffers: list[memoryview] = []
        packed = values.pack([*arguments, *named.values()], buffers, receiver=self)
        packed["names"] = [""] * len(arguments) + list(named)
        if not self.alive:
            raise self._death()
        cancellation = _cancellation.get()
        if cancellation is not None and cancellation.is_set():
            raise CancelledError
        key = next(self._ids)
        future: Future[_Reply] = Future()
        try:
            self._jobs.put(
                ({"id": key, "function": function, "arguments": packed, "keep": keep}, buffers, future)
            )
            while not wait([future], timeout=0.05).done:
                if not self.alive:
                    raise self._death()
                if cancellation is not None and cancellation.is_set():
                    raise CancelledError
            header, _ = future.result()
            for message in dict.fromkeys(header["warnings"]):
                warn(self._in_python_words(message), RWarning)
        except BaseException:
            self._abandon(key, future)
            raise
        if "error" in header:
            raise RError(self._in_python_words(header["error"]))
        return key, future.result()

    def _in_python_words(self, message: str) -> str:
        """R's message, with grf's arguments and R's constants spelt as the caller writes them."""
        message = message.replace("forest$", "forest.")
        return re.sub(
            r"\b(?!forest\.)\w+(\.\w+)*", lambda word: self._python_spelling.get(word[0], word[0]), message
        )

    def _abandon(self, key: int, future: Future[_Reply]) -> None:
        if future.cancel():
            return
        self._jobs.put(key)
        if not future.done():
            with self._sending, suppress(OSError, ValueError):
                worker.send(self._requests, {"interrupt": key})

    def _carry_jobs(self) -> None:
        # Only this thread reads and writes whole calls, so Ctrl-C never lands in the middle of a message.
        with self._requests, self._replies:
            while (job := self._jobs.get()) is not None:
                try:
                    self._carry(job)
                except (EOFError, OSError, MemoryError):
                    self._kill()  # callers who wait see that the process has ended
                del job  # its buffers may be large

    def _carry(self, job: _Call | int) -> None:
        with self._sending:
            if isinstance(job, int):
                return worker.send(self._requests, {"release": job})
            header, buffers, future = job
            if not future.set_running_or_notify_cancel():
                return None
            worker.send(self._requests, header, buffers)
        return future.set_result(worker.receive(self._replies))

    def _death(self) -> WorkerDiedError:
        if self._disowned:
            return WorkerDiedError(
                "This forest belongs to the process from which this one was forked. Pass it as an argument "
                "of the task, which pickles it, or load it from a file written by `forest.save`."
            )
        cause = " Lack of memory is the usual cause." if self._scratch.exists() else ""
        return WorkerDiedError(
            f"The process that ran R has ended (exit code {self._process.returncode}), and its forests are "
            f"gone.{cause} The next call starts a new one. For an analysis, lower `num_threads`, and give "
            "`cache` to keep finished work. For a single forest, fit it again, or load it from a file "
            f"written by `forest.save`. {self._last_output()}".strip()
        )

    def _last_output(self) -> str:
        with suppress(OSError):
            return "\n".join((self._scratch / "log").read_text(errors="replace").splitlines()[-3:])
        return ""


def _disown_all() -> None:
    for inherited in _workers:
        inherited._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
