"""Real experiments that come with grf."""

import pandas as pd

from pygrf_targeting.core import checks
from pygrf_targeting.data.reading.labelled import read_from_r

_SOURCES = {
    "schoolrct": (
        "Bruhn, de Souza Leão, Legovini, Marchetti and Zia (2016), The impact of high school financial "
        "education: Evidence from a large-scale evaluation in Brazil, American Economic Journal: Applied "
        "Economics 8(4). Data under CC BY 4.0, as prepared for the R package grf."
    ),
    "attentionrct": (
        "Carvalho, Meier and Wang (2016), Poverty and economic decision-making: Evidence from changes in "
        "financial resources at payday, American Economic Review 106(2); Farbmacher, Kögel and Spindler "
        "(2021), Heterogeneous effects of poverty on attention, Labour Economics 71. Data under CC BY 4.0, "
        "as prepared for the R package grf."
    ),
}


def load_dataset(name: str) -> pd.DataFrame:
    """Load "schoolrct" or "attentionrct" from the installed grf. `attrs["source"]` credits the study."""
    frame = read_from_r("grf", checks.one_of("name", name, _SOURCES))
    frame.attrs["source"] = _SOURCES[name]
    return frame
