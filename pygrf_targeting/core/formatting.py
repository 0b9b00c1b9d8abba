"""Tables as text and as LaTeX."""

import math
from collections.abc import Sequence

import pandas as pd

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's closing \\, LaTeX would read these as options.
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
    }
)


def number(value: float) -> str:
    """Four significant digits, without an exponent for sizes that people read in full."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every cell rounded for reading, and missing cells empty."""

    def cells(name: object, column: pd.Series) -> list[str]:
        if pd.api.types.is_float_dtype(column):
            write = p_value if str(name).startswith("p_value") else number
            return [write(value) for value in column.to_numpy(float, na_value=math.nan)]
        return ["" if pd.isna(value) else str(value) for value in column]

    return pd.DataFrame({name: cells(name, column) for name, column in table.items()})


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def csv_table(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False).encode()


def latex_text(text: object) -> str:
    """Text that LaTeX prints as it is."""
    return str(text).translate(_LATEX_ESCAPES)


def latex_table(title: str, table: pd.DataFrame, notes: Sequence[str]) -> str:
    def row(cells: Sequence[object]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    alignment = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{latex_text(title)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        row(list(table.columns)),
        r"\midrule",
        *(row(cells) for cells in as_text(table).itertuples(index=False)),
        r"\bottomrule",
        r"\end{tabular}",
        *(rf"\par{{\footnotesize {latex_text(note)}}}" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
