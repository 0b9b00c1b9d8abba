"""What commands print. Results go to standard output; progress, warnings and errors go to standard error."""

import sys
from typing import TextIO


def show(result: object) -> None:
    _write(result, sys.stdout)


def say(message: str) -> None:
    _write(message, sys.stderr)


def _write(text: object, stream: TextIO) -> None:
    from tqdm import tqdm

    # A label that the terminal cannot show must not end a run.
    encoding = stream.encoding or "utf-8"
    tqdm.write(str(text).encode(encoding, "replace").decode(encoding), stream)  # keeps a progress bar whole
    stream.flush()
