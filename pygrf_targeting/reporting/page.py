"""A self-contained page, built from sections of paragraphs, tables and figures, and the files behind it."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pygrf_targeting.core import formatting, plotting
from pygrf_targeting.core.errors import TargetingWarning, warn
from pygrf_targeting.core.result import Result
from pygrf_targeting.reporting.folder import PAGE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DOTS_PER_INCH = 300


@dataclass(frozen=True)
class Table:
    """Saved as tables/NAME.csv and .tex. A `folded` table is shown only when the reader opens it."""

    name: str
    result: Result
    folded: bool = False

    @staticmethod
    def file_names(name: str) -> list[str]:
        return [f"tables/{name}.csv", f"tables/{name}.tex"]

    def render(self, stamp: str = "") -> dict[str, bytes]:
        result = self.result
        notes = [stamp, *result.notes] if stamp else result.notes
        latex = formatting.latex_table(result.title, result.excerpt, notes)
        contents = formatting.csv_table(result.table), latex.encode()
        return dict(zip(self.file_names(self.name), contents, strict=True))

    @property
    def cells(self) -> pd.DataFrame:
        return formatting.for_print(self.result.excerpt)

    @property
    def is_numeric(self) -> list[bool]:
        return formatting.numeric_columns(self.result.excerpt)


@dataclass(frozen=True)
class Figure:
    """Saved as figures/NAME.pdf and .png. `draw` is given one Axes; `size` is in inches."""

    name: str
    title: str
    draw: "Callable[[Axes], object]"
    caption: str = ""
    size: tuple[float, float] = plotting.SIZE

    @staticmethod
    def file_names(name: str) -> list[str]:
        return [f"figures/{name}.png", f"figures/{name}.pdf"]

    def render(self, stamp: str = "") -> dict[str, bytes]:
        from matplotlib import figure, style
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        png, pdf = io.BytesIO(), io.BytesIO()
        # The user's own matplotlib settings stay out. Journals refuse Type 3 fonts.
        with style.context(["default", {"pdf.fonttype": 42}]):
            sheet = figure.Figure(self.size, _DOTS_PER_INCH, layout="constrained")
            FigureCanvasAgg(sheet)
            self.draw(sheet.add_subplot())
            if stamp:
                sheet.supxlabel(plotting.plain(stamp), x=0.995, ha="right", fontsize=8, color=plotting.GREY)
            if layout := sheet.get_layout_engine():  # once, for both formats
                layout.execute(sheet)
            sheet.set_layout_engine(None)
            sheet.savefig(png, format="png")
            sheet.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return dict(zip(self.file_names(self.name), (png.getvalue(), pdf.getvalue()), strict=True))


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Definitions:
    terms: dict[str, str]


Block = str | Table | Figure | Code | Bullets | Definitions  # text is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    @property
    def anchor(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower()).strip("-")


@dataclass(frozen=True)
class Page:
    """`headline` and `sentences` give the answer, and `notices` stand above it.

    `stamp`, such as "Simulated data.", goes on every figure and LaTeX table, since those travel alone.
    """

    title: str
    headline: str
    sentences: Sequence[str]
    sections: Sequence[Section]
    notices: Sequence[str] = ()
    stamp: str = ""

    def exhibits(self) -> Iterator[Table | Figure]:
        blocks = (block for section in self.sections for block in section.blocks)
        return (block for block in blocks if isinstance(block, Table | Figure))

    def files(self) -> dict[str, bytes]:
        """report.html with every table and figure, for `folder.write_folder`."""
        import jinja2

        def image(figure: Figure) -> str:
            return (
                "data:image/png;base64," + base64.b64encode(files[figure.file_names(figure.name)[0]]).decode()
            )

        with warnings.catch_warnings(record=True) as caught:
            files = {name: data for part in self.exhibits() for name, data in part.render(self.stamp).items()}
        _pass_on(caught)
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(image=image, kind=lambda block: type(block).__name__)
        return {PAGE: environment.get_template("page.html").render(page=self).encode()} | files


def _pass_on(caught: Sequence[warnings.WarningMessage]) -> None:
    """matplotlib warns of each missing character at each drawing; once will do."""
    others = [warning for warning in caught if "missing from font" not in str(warning.message)]
    for warning in others:
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    if len(others) < len(caught):
        warn(
            "The figures' font lacks some characters of your labels, which show there as boxes. Rename the "
            "labels, or draw the figures with `.plot()` in a font of your own.",
            TargetingWarning,
        )
