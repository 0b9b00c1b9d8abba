"""The font of the report's figures.

matplotlib parses a whole font each time it embeds one in a PDF, which for its own DejaVu Sans takes longer
than drawing the figure. A copy with only the commonest characters is quick, and the whole has the rest.
"""

from pathlib import Path

from pygrf_targeting.core.files import replacing

_WHOLE, _LATIN = "DejaVu Sans", "DejaVu Sans Latin"
_CHARACTERS = [*range(0x20, 0x100), *map(ord, "\N{MINUS SIGN}\N{HORIZONTAL ELLIPSIS}")]


def families() -> list[str]:
    """The value for matplotlib's `font.family`."""
    import matplotlib
    from matplotlib.font_manager import FontEntry, fontManager

    path = Path(matplotlib.get_cachedir(), f"pygrf-targeting-latin-{matplotlib.__version__}.ttf")
    if not path.exists():
        _write_subset(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), path)
    if _LATIN not in fontManager.get_font_names():
        fontManager.ttflist.append(FontEntry(fname=str(path), name=_LATIN, size="scalable"))
    return [_LATIN, _WHOLE]


def _write_subset(source: Path, target: Path) -> None:
    from fontTools import subset

    options = subset.Options(glyph_names=True, notdef_outline=True, legacy_kern=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=_CHARACTERS)
    with subset.load_font(source, options) as font, replacing(target) as scratch:
        subsetter.subset(font)
        font.save(scratch)
