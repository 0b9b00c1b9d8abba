"""Times the package, beside peers in the same run, and prints the tables of docs/speed.md.

    python benchmarks/speed.py [SECTION ...]

All sections take about two hours on two cores, a third of it for plain R in `versus_r`.
`versus_econml` needs EconML, and `real_files` the folder named by PYGRF_TARGETING_TEST_DATA.
"""

import argparse
import warnings

import designs
import pandas as pd
from measuring import markdown
from timings.analysis import scaling, versus_econml, versus_r
from timings.bridge import bridge
from timings.features import features, real_files
from timings.policies import policies
from timings.summaries import summaries

import pygrf_targeting as pt

SECTIONS = {
    section.__name__: section
    for section in (summaries, features, real_files, bridge, policies, scaling, versus_econml, versus_r)
}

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
