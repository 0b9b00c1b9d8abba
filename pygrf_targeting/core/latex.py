"""LaTeX that pdflatex compiles with `booktabs` alone, whatever the text, and tables that fit the page."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

# fmt: off
_SYMBOLS = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}",
    "ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}", "Ø": r"\O{}",
    "ł": r"\l{}", "Ł": r"\L{}", "\u0131": r"\i{}", "¿": r"\textquestiondown{}", "¡": r"\textexclamdown{}",
    "€": r"\texteuro{}", "£": r"\pounds{}", "¥": r"\textyen{}", "°": r"\textdegree{}", "§": r"\S{}",
    "≤": r"$\le$", "≥": r"$\ge$", "≠": r"$\ne$", "±": r"$\pm$", "≈": r"$\approx$", "\u00d7": r"$\times$",
    "\u2212": "$-$", "²": "$^2$", "³": "$^3$", "µ": r"$\mu$", "λ": r"$\lambda$", "Λ": r"$\Lambda$",
    "\u2013": "--", "—": "---", "\u2018": "`", "\u2019": "'", "“": "``", "”": "''", "…": r"\dots{}",
    "[": "{[}", "*": "{*}",  # after a row's closing \\, LaTeX would read these as options
}
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u", "\u0307": ".",
    "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0323": "d", "\u0327": "c",
}
# fmt: on
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"  # the letters that are commands by their Unicode names

# In the standard article class, in lines and in widths of a digit: at \footnotesize, and at 7 points.
_PAGE_LINES, _PAGE_WIDTH, _TIGHT_WIDTH, _GAP, _WRAP_AT = 34, 78, 85, 1.4, 24
_WIDTHS = {
    character: width
    for characters, width in (
        (".,:;ijl", 0.56), (" f", 0.67), ("cerstz_()", 0.89), ("0123456789ago", 1), ("bdhknpquvxy", 1.12),
        ("m%", 1.7), ("MW", 2.1),
    )
    for character in characters
}  # fmt: skip
_FLOATS_IN_A_ROW = 10  # LaTeX can hold back only so many

_Cell = list[str]  # its lines
_Column = list[_Cell]  # the header, then the rows


def latex_text(text: object) -> str:
    """Text that LaTeX prints as it is. What pdflatex has no glyph for becomes its code, such as [U+5317]."""
    spaced = re.sub(r"[\s\x00-\x1f\x7f]+", " ", unicodedata.normalize("NFC", str(text)))
    dashes_apart = re.split("(?<=-)(?=-)", spaced)  # or two hyphens would join into one dash
    return "{}".join("".join(map(_character, piece)) for piece in dashes_apart)


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1]
        return f"$\\{name.lower() if character.islower() else name.capitalize()}$"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    stand_in = latex_text(letter if letter.isascii() else f"[U+{ord(character):04X}]")
    # XeLaTeX and LuaLaTeX, which define \Umathcode, take any character.
    return rf"\ifdefined\Umathcode{{{character}}}\else{{{stand_in}}}\fi{{}}"


def floats(title: str, cells: dict[str, list[str]], is_numeric: Sequence[bool], notes: Sequence[str]) -> str:
    """A table too wide for the page is cut into panels, one above the other; one too long continues."""
    columns = [
        _column(name, texts, numeric)
        for (name, texts), numeric in zip(cells.items(), is_numeric, strict=True)
    ]
    names = list(cells)
    num_keys = 2 if names[1:2] and names[1] in ("share", "group", "target") else 1
    panels = list(_panels(columns, num_keys))
    is_tight = any(_total_width(columns, panel) > _PAGE_WIDTH for panel in panels)
    font = r"\fontsize{7}{8.5}\selectfont" if is_tight else r"\footnotesize"
    lines = []
    for number, rows in enumerate(_pages([[columns[at] for at in panel] for panel in panels])):
        caption = latex_text(title)
        lines += [r"\clearpage"] * (number > 0 and number % _FLOATS_IN_A_ROW == 0)
        lines += [
            r"\begin{table}[htbp]",
            rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (continued)}}"
            if number
            else rf"\caption{{{caption}}}",
            rf"\centering{font}\setlength{{\tabcolsep}}{{3pt}}",
        ]
        for panel in panels:
            lines += _tabular([columns[at] for at in panel], [is_numeric[at] for at in panel], rows)
        if notes:
            lines.append(
                rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {latex_text(' '.join(notes))}}}"
            )
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _column(name: str, texts: Sequence[str], is_numeric: bool) -> _Column:
    rows = [[text] if is_numeric else _wrapped(text, _WRAP_AT) for text in texts]
    room = max([6, *(_width(line) for cell in rows for line in cell)])
    return [_wrapped(name.replace("_", " "), room), *rows]


def _wrapped(text: str, room: float) -> _Cell:
    """Lines broken at spaces and underscores; a word is cut only if it is wider than any column may be."""
    lines = [""]
    for word in re.findall(r"[^\s_]*[\s_]|[^\s_]+", text):
        size = max(1, int(len(word) * _WRAP_AT / _width(word)))
        for piece in textwrap.wrap(word, size, drop_whitespace=False):
            if lines[-1] and _width(lines[-1] + piece.rstrip()) > room:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    """An estimate on the wide side, in Computer Modern."""
    return sum(_WIDTHS.get(letter) or (10 if "U+" in _character(letter) else 1.6) for letter in text)


def _total_width(columns: Sequence[_Column], panel: Sequence[int]) -> float:
    return sum(max(_width(line) for cell in columns[at] for line in cell) + _GAP for at in panel) - _GAP


def _panels(columns: Sequence[_Column], num_keys: int) -> Iterator[list[int]]:
    """The columns of each panel. All start with the key columns."""
    keys = panel = list(range(min(num_keys, len(columns))))
    for at in range(len(keys), len(columns)):
        has_partner = columns[at][0][-1].endswith("low") and at + 1 < len(columns)  # an interval stays whole
        if panel != keys and _total_width(columns, [*panel, at, *[at + 1] * has_partner]) > _TIGHT_WIDTH:
            yield panel
            panel = keys
        panel = [*panel, at]
    yield panel


def _pages(panels: Sequence[Sequence[_Column]]) -> Iterator[list[int]]:
    """The rows of each float, counted from 1."""
    header, *heights = (
        sum(max(len(column[row]) for column in panel) for panel in panels) for row in range(len(panels[0][0]))
    )
    room = _PAGE_LINES - header - 2 * len(panels)
    rows: list[int] = []
    for row, height in enumerate(heights, start=1):
        if rows and sum(heights[earlier - 1] for earlier in rows) + height > room:
            yield rows
            rows = []
        rows.append(row)
    yield rows


def _tabular(columns: Sequence[_Column], is_numeric: Sequence[bool], rows: Sequence[int]) -> list[str]:
    sides = ["r" if numeric else "l" for numeric in is_numeric]

    def cell(lines: _Cell, side: str, is_header: bool) -> str:
        text = r"\\".join(map(latex_text, lines))
        if len(lines) > 1:
            return rf"\begin{{tabular}}[{'b' if is_header else 't'}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
        return re.sub("^-", "$-$", text) if side == "r" and not is_header else text

    def line(row: int) -> str:
        return (
            " & ".join(cell(c[row], side, row == 0) for c, side in zip(columns, sides, strict=True)) + r" \\"
        )

    return [
        rf"\par\smallskip\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}",
        r"\toprule",
        line(0),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
