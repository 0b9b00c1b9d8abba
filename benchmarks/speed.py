"""Times the package, beside peers in the same run, and prints the tables of docs/speed.md.

    python benchmarks/speed.py [SECTION ...]

On two cores `full_size` takes an hour and a half, `versus_r` an hour, and the others half an hour together.
`versus_econml` needs EconML, and `real_files` the folder named by PYGRF_TARGETING_TEST_DATA.
"""

import argparse
import warnings

import designs
import pandas as pd
from measuring import markdown
from timings.analysis import full_size, scaling, versus_econml, versus_r
from timings.bridge import bridge
from timings.features import features, real_files
from timings.policies import policies
from timings.summaries import summaries

import pygrf_targeting as pt

QUICKEST_FIRST = (
    summaries,
    versus_econml,
    bridge,
    policies,
    real_files,
    scaling,
    features,
    versus_r,
    full_size,
)
SECTIONS = {section.__name__: section for section in QUICKEST_FIRST}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--num-trees", type=int, default=3000, help="for `versus_r`")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the data, for a quick look")
    parser.add_argument("--statspai", metavar="PYTHON", help="a Python with StatsPAI, the peer for trees")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    warnings.simplefilter("ignore", pt.TargetingWarning)
    pt.analyze(designs.simple("weak", 0), num_trees=20)  # numba compiles once for each installation
    for name in options.sections or SECTIONS:
        print(f"{name}\n\n{markdown(pd.DataFrame(SECTIONS[name](options)).fillna(''))}", flush=True)
