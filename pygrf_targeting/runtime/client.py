"""The parent's end of one worker process."""

import itertools
import queue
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
from pygrf_targeting.runtime.environment import GRF_VERSION, Environment

_START = """
function() {
  options(grf.legacy.seed = FALSE, grf.verbose = FALSE)
  library(grf)
  list(R = format(getRversion()), grf = format(packageVersion("grf")), platform = R.version$platform)
}
"""

_Reply = tuple[dict[str, Any], list[bytearray]]
_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Stop this thread's calls to R once `event` is set, as Ctrl-C stops the main thread's."""
    token = _cancellation.set(event)
    try:
        yield
    finally:
        _cancellation.reset(token)


class RObject:
    """An R object that stays in its worker, and is freed there once Python drops this handle."""

    def __init__(self, owner: "Worker", key: int) -> None:
        self.worker = owner
        self.key = key
        weakref.finalize(self, owner.released.put, key)


class Worker:
    """A process that runs R. Any thread may call it; it answers one call at a time."""

    def __init__(self, environment: Environment) -> None:
        self.released: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._ids = itertools.count()
        self._jobs: queue.SimpleQueue[tuple[dict[str, Any], list[memoryview], Future[_Reply]]] = (
            queue.SimpleQueue()
        )
        self._sending = threading.Lock()
        self._disowned = False
        self._scratch = Path(tempfile.mkdtemp(prefix="pygrf-"))
        with (self._scratch / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*environment.python_command, worker.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env={**environment.variables, "TMPDIR": str(self._scratch)},
                start_new_session=True,  # Ctrl-C in the terminal is the parent's to pass on
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        threading.Thread(target=self._carry_calls, name="pygrf-worker", daemon=True).start()
        try:
            self.versions = self._start_grf(environment)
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
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def disown(self) -> None:
        """In a forked child, let go of the parent's worker, so that it still ends when the parent does."""
        self._disowned = True
        self._requests.close()
        self._replies.close()

    def _start_grf(self, environment: Environment) -> dict[str, str]:
        try:
            versions = {name: text for name, (text,) in self.call(_START).items()}
        except (RError, WorkerDiedError) as error:
            cause = self._last_output() if isinstance(error, WorkerDiedError) else error
            raise RuntimeUnavailableError(
                f"R with grf did not start. {environment.remedy}\nThe cause: {cause}"
            ) from None
        if versions["grf"] != GRF_VERSION:
            raise RuntimeUnavailableError(
                f"This package needs grf {GRF_VERSION}, but R has grf {versions['grf']}. {environment.remedy}"
            )
        return versions

    def _request(
        self, function: str, arguments: tuple[object, ...], named: dict[str, object], keep: bool
    ) -> tuple[int, _Reply]:
        buffers: list[memoryview] = []
        packed = values.pack([self._resolve(value) for value in (*arguments, *named.values())], buffers)
        packed["names"] = [""] * len(arguments) + list(named)
        if not self.alive:
            raise self._death()
        key = next(self._ids)
        future: Future[_Reply] = Future()
        try:
            self._jobs.put(
                ({"id": key, "function": function, "arguments": packed, "keep": keep}, buffers, future)
            )
            cancellation = _cancellation.get()
            while not wait([future], timeout=0.05).done:
                if cancellation is not None and cancellation.is_set():
                    raise CancelledError
            header, _ = future.result()
            for message in dict.fromkeys(header["warnings"]):
                warn(message, RWarning)
        except BaseException:
            self._abandon(key, future)
            raise
        if "error" in header:
            raise RError(header["error"])
        return key, future.result()

    def _resolve(self, value: object) -> object:
        if isinstance(value, list | tuple):
            return [self._resolve(part) for part in value]
        if isinstance(value, dict):
            return {name: self._resolve(part) for name, part in value.items()}
        if not isinstance(value, RObject):
            return value
        if value.worker is not self:
            raise WorkerDiedError(
                "This forest lived in an R process that has ended or belongs to another process. "
                "Fit it again, or load it from a file written by `forest.save`."
            )
        return values.Kept(value.key)

    def _abandon(self, key: int, future: Future[_Reply]) -> None:
        if future.cancel():
            return
        self.released.put(key)
        if not future.done():
            with self._sending, suppress(OSError):
                worker.send(self._requests, {"interrupt": key})

    def _carry_calls(self) -> None:
        # Only this thread reads and writes whole calls, so Ctrl-C never lands in the middle of a message.
        while True:
            header, buffers, future = self._jobs.get()
            try:
                with self._sending:
                    if not future.set_running_or_notify_cancel():
                        continue
                    header["release"] = [self.released.get() for _ in range(self.released.qsize())]
                    worker.send(self._requests, header, buffers)
                del buffers
                future.set_result(worker.receive(self._replies))
            except (EOFError, OSError):
                self._process.kill()
                self._process.wait()
                future.set_exception(self._death())
            del future

    def _death(self) -> WorkerDiedError:
        return WorkerDiedError(
            f"The process that runs R has ended (exit code {self._process.returncode}), perhaps for lack of "
            "memory, and its forests are gone. The next call starts a new one: fit them again, or load "
            f"them from files written by `forest.save`. {self._last_output()}".strip()
        )

    def _last_output(self) -> str:
        with suppress(OSError):
            return "\n".join((self._scratch / "log").read_text(errors="replace").splitlines()[-3:])
        return ""
