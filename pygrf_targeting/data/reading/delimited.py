"""CSV and its relatives, split into cells of text."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from pygrf_targeting.core.cells import listed
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.data.reading import layout

# On a tie the earlier wins, since commas also turn up inside the cells of the others.
_DELIMITERS = "\t;|,"


def _unzip(packed: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(
                f"The archive holds {len(names)} files ({listed(names)}). Unpack the one you want."
            )
        return archive.read(names[0])


DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


def read_delimited(path: Path, encoding: str | None, header_row: int | None) -> tuple[pd.DataFrame, str]:
    """The table's cells, all as text, and the delimiter between them."""
    content = _text_of(path, encoding)
    lines = io.StringIO(content[:4_000_000])
    head = list(itertools.islice(lines, layout.ROWS_TO_INSPECT + (header_row or 0)))
    delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(head, candidate))
    reader = csv.reader(head, delimiter=delimiter)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True) if head else ((), ())
    at = layout.find_header(rows, header_row)
    header, body = rows[at], [row for row in rows[at + 1 :] if any(row)]
    if body and all(len(row) == len(header) + 1 for row in body):
        if not any(row[-1] for row in body):  # every row ends with a delimiter
            header = [*header, ""]
        elif delimiter != "," or head[ends[at]].startswith('"'):  # R's row names, not a decimal comma
            header = ["", *header]
    elif body and not header[-1] and all(len(row) == len(header) - 1 for row in body):
        header = header[:-1]
    start = sum(map(len, head[: ends[at]]))
    frame = _split(content[start:], delimiter, len(header), first_line=ends[at] + 1)
    frame.columns = pd.Index(layout.column_names(header))
    if content.find('"', start) >= 0 and content.count("\n", start, -1) >= len(frame):  # cells span lines
        _check_quotes(frame, delimiter)
    return frame, delimiter


def _text_of(path: Path, encoding: str | None) -> str:
    raw = DECOMPRESSORS.get(path.suffix.lower(), bytes)(path.read_bytes())
    remedy = "Name its `encoding`: Windows programs write 'cp1252', and Excel's Unicode Text is 'utf-16'."
    try:
        content = io.TextIOWrapper(io.BytesIO(raw), encoding or "utf-8").read().removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"The file is not text in {encoding or 'UTF-8'} ({error}). {remedy}") from error
    if "\0" in content:
        raise InputError(f"The file is not text in {encoding or 'UTF-8'}: it holds zero bytes. {remedy}")
    return content


def _regularity(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """How many rows the delimiter cuts into equally many cells; a single column counts as comma-separated."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    return (max(widths.values()), False) if widths else (0, delimiter == ",")


def _split(body: str, delimiter: str, width: int, first_line: int) -> pd.DataFrame:
    import pyarrow
    import pyarrow.csv

    names = list(map(str, range(width)))
    ragged: list[Any] = []
    notes: list[str] = []

    def sort_out(row: Any) -> str:
        """A line of one cell is a note; other lines of the wrong width would put values in wrong columns."""
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        if row.actual_columns == 1 and "\n" not in row.text:
            notes.append(row.text)
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer((body or "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=sort_out
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        line = first_line + f"\n{body}\n".count("\n", 0, max(f"\n{body}\n".find(f"\n{row.text}\n"), 0))
        raise InputError(
            f"Line {line:,} has {row.actual_columns} cells, but there are {width} column names: "
            f"{row.text[:80]!r}. Look for a stray quote or {delimiter!r}, a lost cell or a cut-off file. "
            "If the names were taken from the wrong row, give `header_row`."
        ) from error
    if notes:
        warn(f"Lines that are not part of the table were skipped: {listed(notes, 3)}.", DataWarning)
    frame: pd.DataFrame = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    return frame


def _check_quotes(frame: pd.DataFrame, delimiter: str) -> None:
    """A quote that is never closed makes one cell of the rows after it, which would vanish unnoticed."""
    width = frame.shape[1]
    for name, column in frame.items():
        for cell in column[column.str.contains("\n", regex=False)]:
            rows = [line.count(delimiter) == width - 1 for line in cell.splitlines()[1:]]
            if width > 1 and sum(rows) > max(len(rows) / 2, 1 if width < 5 else 0):
                raise InputError(
                    f"A cell of {name!r} opens a quote that swallows the next {len(rows):,} rows: "
                    f"{cell[:80]!r}. Close or remove that quote."
                )
