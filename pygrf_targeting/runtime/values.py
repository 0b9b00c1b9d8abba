"""Python values as parts of a message, and back.

| Python | R | Back in Python |
|---|---|---|
| None | NULL | None |
| number, numeric array | double vector, matrix or array | float array, also for R's integers and logicals |
| bool, boolean array | logical vector | |
| str, text array | character vector | list of str |
| list or tuple; dict | list; named list | list; dict |

Names, factors and other attributes do not cross: an R function that needs them takes them as arguments.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


class Kept(ABC):
    """An object that stayed in a worker, and crosses as its key."""

    @abstractmethod
    def key_in(self, receiver: object) -> int:
        """Raises an error unless `receiver` is the worker that keeps it."""


def pack(value: object, buffers: list[memoryview], receiver: object) -> dict[str, Any]:
    if value is None:
        return {"kind": "null"}
    if isinstance(value, Kept):
        return {"kind": "kept", "id": value.key_in(receiver)}
    if isinstance(value, dict | list | tuple):
        names, parts = (list(value), value.values()) if isinstance(value, dict) else (None, value)
        return {"kind": "list", "names": names, "values": [pack(part, buffers, receiver) for part in parts]}
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return {"kind": "text", "values": array.ravel().tolist()}
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Cannot send values of type {array.dtype} to R.")
    kind, dtype = ("logical", np.int32) if array.dtype.kind == "b" else ("double", np.float64)
    buffers.append(array.astype(dtype, copy=False).ravel(order="F").view(np.uint8).data)
    return {"kind": kind, "buffer": len(buffers) - 1, "shape": array.shape}


def unpack(item: dict[str, Any], buffers: list[bytearray]) -> Any:
    match item["kind"]:
        case "null":
            return None
        case "text":
            return item["values"]
        case "list":
            parts = [unpack(part, buffers) for part in item["values"]]
            return parts if item["names"] is None else dict(zip(item["names"], parts, strict=True))
        case _:
            return np.frombuffer(buffers[item["buffer"]], np.float64).reshape(item["shape"], order="F")
