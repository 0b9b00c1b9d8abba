"""The program that hosts R. On the runtime's Python, it can import only rpy2 and the standard library,
so it is one file, and the parent borrows `send` and `receive` from it.

A message is a JSON header followed by raw buffers. A request names the source of an R function and its
arguments; the reply holds the value or the error, and any warnings.
"""

import ctypes
import json
import os
import platform
import queue
import shutil
import signal
import struct
import sys
import threading
from collections.abc import Sequence
from typing import IO, Any, NoReturn

_HEADER_LENGTH = struct.Struct("<Q")
_IDLE_SECONDS = 0.5

_GUARDED_CALL = """
function(f, arguments) {
  warnings <- character()
  collect <- function(w) {
    warnings <<- c(warnings, conditionMessage(w))
    invokeRestart("muffleWarning")
  }
  outcome <- tryCatch(
    list(do.call(f, arguments, quote = TRUE), NULL) |> withCallingHandlers(warning = collect),
    error = function(e) list(NULL, conditionMessage(e)),
    interrupt = function(e) list(NULL, "interrupted")
  )
  c(outcome, list(warnings))
}
"""


def send(stream: IO[bytes], header: dict[str, Any], buffers: Sequence[memoryview] = ()) -> None:
    text = json.dumps({**header, "sizes": [buffer.nbytes for buffer in buffers]}).encode()
    for part in (memoryview(_HEADER_LENGTH.pack(len(text)) + text), *buffers):
        while part:
            part = part[stream.write(part) :]


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], list[bytearray]]:
    def read(size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = stream.readinto(rest)  # type: ignore[attr-defined]
            if not count:
                raise EOFError
            rest = rest[count:]
        return data

    header = json.loads(read(*_HEADER_LENGTH.unpack(read(_HEADER_LENGTH.size))))
    return header, [read(size) for size in header["sizes"]]


class Session:
    """Embedded R, and the objects that it keeps for the parent."""

    def __init__(self) -> None:
        from rpy2 import rinterface, situation
        from rpy2.rinterface_lib import callbacks, embedded, openrlib

        callbacks.consolewrite_print = callbacks.consolewrite_warnerror = sys.stderr.write
        embedded.set_initoptions(("rpy2", "--quiet", "--vanilla", "--no-echo"))
        rinterface.initr(interactive=False)
        self.r = rinterface
        self.functions: dict[str, Any] = {}
        self.kept: dict[int, Any] = {}
        self.guarded_call = rinterface.evalr(_GUARDED_CALL)
        flag = "UserBreak" if os.name == "nt" else "R_interrupts_pending"
        library = ctypes.CDLL(situation.get_rlib_path(openrlib.R_HOME, platform.system()))
        self.interrupt_flag = ctypes.c_int.in_dll(library, flag)

    def answer(self, request: dict[str, Any], buffers: list[bytearray]) -> tuple[Any, list[memoryview]]:
        source = request["function"]
        if source not in self.functions:
            self.functions[source] = self.r.evalr(source)
        arguments = self.to_r(request["arguments"], buffers)
        buffers.clear()
        value, error, warnings = self.guarded_call(self.functions[source], arguments)
        reply: dict[str, Any] = {"warnings": list(warnings)}
        reply_buffers: list[memoryview] = []
        if error is not self.r.NULL:
            reply["error"] = error[0]
        elif request["keep"]:
            self.kept[request["id"]] = value
        else:
            reply["value"] = self.from_r(value, reply_buffers)
        return reply, reply_buffers

    def to_r(self, item: dict[str, Any], buffers: list[bytearray]) -> Any:
        r, kind = self.r, item["kind"]
        if kind == "null":
            return r.NULL
        if kind == "kept":
            return self.kept[item["id"]]
        if kind == "text":
            return r.StrSexpVector(item["values"])
        if kind == "list":
            value = r.ListSexpVector([self.to_r(part, buffers) for part in item["values"]])
            if item["names"]:
                value.do_slot_assign("names", r.StrSexpVector(item["names"]))
            return value
        data = memoryview(buffers[item["buffer"]])
        if kind == "double":
            value = r.FloatSexpVector.from_memoryview(data.cast("d")) if data else r.FloatSexpVector([])
        else:
            value = r.BoolSexpVector.from_memoryview(data.cast("i")) if data else r.BoolSexpVector([])
        if len(item["shape"]) > 1:
            value.do_slot_assign("dim", r.IntSexpVector(item["shape"]))
        return value

    def from_r(self, value: Any, buffers: list[memoryview]) -> dict[str, Any]:
        r = self.r
        if value is r.NULL or value.typeof == r.RTYPES.NILSXP:
            return {"kind": "null"}
        if value.typeof == r.RTYPES.STRSXP:
            return {"kind": "text", "values": [None if text is r.NA_Character else text for text in value]}
        attributes = set(value.list_attrs())
        if value.typeof == r.RTYPES.VECSXP:
            names = list(value.do_slot("names")) if "names" in attributes else None
            return {"kind": "list", "names": names, "values": [self.from_r(part, buffers) for part in value]}
        shape = list(value.do_slot("dim")) if "dim" in attributes else [len(value)]
        # As doubles, integer and logical NA arrive as NaN. The bytes are copied: R may collect the vector.
        flat = r.baseenv["as.double"](value)
        buffers.append(memoryview(flat.memoryview().tobytes() if len(flat) else b""))
        return {"kind": "double", "buffer": len(buffers) - 1, "shape": shape}


class Server:
    """Answers requests on the main thread, while another listens for new ones and for interrupts."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        # Messages get private copies of the pipes, where nothing that R prints or reads can reach them.
        self.incoming, self.outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.requests: queue.SimpleQueue[tuple[dict[str, Any], list[bytearray]]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.running: int | None = None
        self.interrupted: int | None = None
        threading.Thread(target=self.listen, daemon=True).start()
        self.session = Session()

    def listen(self) -> None:
        try:
            while True:
                self.take(*receive(self.incoming))
        except EOFError:  # the pipe closes when the parent ends, however it ends
            self.leave()
        finally:
            os._exit(1)

    def take(self, header: dict[str, Any], buffers: list[bytearray]) -> None:
        if "interrupt" not in header:
            self.requests.put((header, buffers))
            return
        with self.lock:
            self.interrupted = header["interrupt"]
            if self.running == self.interrupted:
                self.session.interrupt_flag.value = 1

    def serve(self) -> None:
        garbage = False
        while True:
            try:
                request, buffers = self.requests.get(timeout=_IDLE_SECONDS if garbage else None)
            except queue.Empty:
                # A busy R collects by itself; an idle one would hold on to freed forests for good.
                self.session.r.baseenv["gc"]()
                garbage = False
                continue
            if "release" in request:
                self.session.kept.pop(request["release"], None)
                garbage = True
            else:
                self.answer(request, buffers)

    def answer(self, request: dict[str, Any], buffers: list[bytearray]) -> None:
        with self.lock:
            self.running = request["id"]
            self.session.interrupt_flag.value = self.running == self.interrupted
        try:
            reply, reply_buffers = self.session.answer(request, buffers)
        except Exception as error:
            reply, reply_buffers = {"error": f"{type(error).__name__}: {error}", "warnings": []}, []
        with self.lock:
            self.running = None
            self.session.interrupt_flag.value = 0
        try:
            send(self.outgoing, reply, reply_buffers)
        except OSError:
            self.leave()

    def leave(self) -> NoReturn:
        """End at once, with whatever R has started, and clear up after a parent that could not."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)  # the parent gave this process a group of its own
        os._exit(0)


if __name__ == "__main__":
    Server(scratch=sys.argv[1]).serve()
