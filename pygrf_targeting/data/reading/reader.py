"""`read_data`: one way in for every format."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pygrf_targeting.core import checks
from pygrf_targeting.core.errors import InputError, RError, TargetingError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.core.frames import MISSING_CODES, VALUE_LABELS, WHERE, as_frame
from pygrf_targeting.data import limits, roles
from pygrf_targeting.data.reading import columns, layout
from pygrf_targeting.data.reading.delimited import DECOMPRESSORS, read_delimited
from pygrf_targeting.data.reading.labelled import READSTAT_FORMATS, read_from_r, read_readstat
from pygrf_targeting.data.reading.where import rows_where
from pygrf_targeting.data.reading.workbook import read_workbook

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".dat", ".psv", "")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET, _FEATHER = (".parquet", ".pq"), (".feather", ".arrow")
_FORMATS = (*_DELIMITED, *_WORKBOOKS, *READSTAT_FORMATS, *_PARQUET, *_FEATHER, ".rds")


def read_data(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    where: str | None = None,
    missing_codes: object = None,
    categorical: str | Iterable[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    header_row: int | None = None,
    as_text: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Stata, SPSS, SAS, Parquet, Feather or RDS file.

    Labelled numbers stay numbers. Their labels go in `attrs`, where `Experiment` finds them.

    Args:
        path: The file. Its extension tells the format; text files may be compressed.
        sheet: A workbook's sheet, by name or by number from 1.
        where: Keep the rows that meet this condition, such as `age >= 18 and region == "North"`.
        missing_codes: Values or value labels that mean missing: a list for all columns, or a list by column.
        categorical: Columns whose values are categories, though they look like numbers or IDs.
        encoding: The text's encoding, if it is not UTF-8 or declared in the file.
        decimal: The decimal mark, "." or ",", where the file leaves it in doubt.
        day_first: Whether 01/02/2024 is in February, where the file leaves it in doubt.
        header_row: The row of column names, from 1, if it is not found.
        as_text: Columns to keep as text, exactly as written, such as IDs that will be written out again.
    """
    file = Path(path).expanduser()
    kind = _format_of(file)
    _check_options(kind, sheet, encoding, decimal, header_row)
    delimiter = None
    with _blaming(file):
        if kind in _DELIMITED:
            frame, delimiter = read_delimited(file, encoding, header_row)
        elif kind in _WORKBOOKS:
            frame = read_workbook(file, sheet, header_row)
        else:
            frame = _read_typed(file, kind, encoding)
        is_typed = kind not in (*_DELIMITED, *_WORKBOOKS)
        frame = frame if is_typed else layout.only_the_table(frame)
        if frame.empty:
            raise InputError("It has no rows of data.")
    labels, frame.attrs = frame.attrs, {}  # pandas would copy them at every step
    verbatim, declared = (
        roles.names_in(frame, "as_text", as_text),
        roles.names_in(frame, "categorical", categorical),
    )
    codes = _codes_by_column(frame, missing_codes)
    codes.update((name, []) for name in verbatim)
    found = [column for _, column in frame.items()]
    if is_typed:
        found = [columns.cleaned(column, column.name in verbatim) for column in found]
    else:
        found = columns.typed_columns(found, codes, verbatim, delimiter, decimal, day_first)
    named = labels.get(VALUE_LABELS, {})
    found = [columns.without_codes(c, codes[str(c.name)], named.get(c.name, {})) for c in found]
    frame = pd.concat([c.astype("category") if c.name in declared else c for c in found], axis="columns")
    # A policy learned from these rows remembers how they were read.
    if spelled := {
        name: columns.spellings(found, named.get(name, {})) for name, found in codes.items() if found
    }:
        labels = {**labels, MISSING_CODES: spelled}
    frame.attrs = labels if where is None else {**labels, WHERE: where}
    return frame if where is None else frame[rows_where(frame, where)].copy()


def _format_of(file: Path) -> str:
    if not file.is_file():
        beside = [other.name for other in file.parent.glob("*") if other != file]
        problem = "is a folder, not a file" if file.is_dir() else "does not exist"
        raise InputError(f"{str(file)!r} {problem}.{checks.did_you_mean(file.name, beside)}")
    kind = file.suffix.lower()
    if kind in DECOMPRESSORS:
        kind = Path(file.stem).suffix.lower()
        if kind in _FORMATS and kind not in _DELIMITED:
            raise InputError(f"Only text files are read compressed. Unpack {file.name!r} first.")
        kind = ".csv"
    if kind not in _FORMATS:
        raise InputError(
            f"The extension of {file.name!r} names no format that can be read. "
            f"Save the data as one of {', '.join(filter(None, _FORMATS))}."
        )
    limits.check_memory(2 * file.stat().st_size, f"Reading {file.name!r}", "Save only the columns you need.")
    return kind


def _check_options(
    kind: str, sheet: object, encoding: str | None, decimal: str | None, header_row: int | None
) -> None:
    if sheet is not None and kind not in _WORKBOOKS:
        raise InputError(
            "`sheet` is for Excel and OpenDocument workbooks, which this file is not. Leave it out."
        )
    if decimal is not None:
        checks.one_of("decimal", decimal, ".,")
    if header_row is not None:
        checks.whole_number("header_row", header_row, 1)
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"`encoding` {encoding!r} is unknown. Try 'utf-8', 'cp1252' or 'utf-16'.") from None


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """Name the file in every error. Each library has exceptions of its own for a damaged one."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"Cannot read {file.name!r}. {getattr(error, 'strerror', None) or error}") from error
    except Exception as error:
        if isinstance(error, TargetingError | MemoryError | Warning) and not isinstance(error, RError):
            raise
        raise InputError(
            f"Cannot read {file.name!r} ({str(error).strip()}). It may be damaged, cut off, protected by a "
            "password, in another format than its extension says, or in need of `encoding`."
        ) from error


def _read_typed(file: Path, kind: str, encoding: str | None) -> pd.DataFrame:
    if kind == ".rds":
        return read_from_r("file", str(file.resolve()))
    if kind in READSTAT_FORMATS:
        return read_readstat(file, encoding)
    from pyarrow import feather, parquet

    frame = as_frame((parquet if kind in _PARQUET else feather).read_table(file), "path")
    # An ID that pandas saved as the index is wanted as a column.
    return frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)


def _codes_by_column(frame: pd.DataFrame, missing_codes: object) -> dict[str, list[object]]:
    if isinstance(missing_codes, Mapping):
        named = {roles.name_in(frame, "missing_codes", name): codes for name, codes in missing_codes.items()}
        return {str(name): roles.several(named.get(name)) for name in frame.columns}
    codes = roles.several(missing_codes)
    return {str(name): [] if not codes or columns.identifies_rows(c) else codes for name, c in frame.items()}
