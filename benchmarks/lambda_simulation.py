"""The paper's figure 7 on the simulated stand-in for its 2017 cohort, as a Markdown table.

The paper finds that the baseline logit leads at low lambda and the causal forest at high lambda, and that the
hybrid stays near the better of the two. The defaults fit 17 studies, which takes some minutes.
"""

import argparse

import pygrf_targeting as pt
from pygrf_targeting.data.simulation import EARLY_COVARIATES, fafsa_stand_in
from pygrf_targeting.replication import lambda_simulation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-rows", type=int, default=22_192, help="by default, as many as in figure 7")
    parser.add_argument(
        "--num-trees", type=int, default=144, help="in each draw; the truth has four times that"
    )
    parser.add_argument("--num-draws", type=int, default=4)
    parser.add_argument("--cache", metavar="DIR")
    args = parser.parse_args()

    data = fafsa_stand_in(2017, num_rows=args.num_rows)
    experiment = pt.Experiment(data, "filed", "nudged", EARLY_COVARIATES, propensity=0.5)
    study = pt.analyze(experiment, "cate", num_trees=4 * args.num_trees, cache=args.cache)
    found = lambda_simulation(study, num_draws=args.num_draws, num_trees=args.num_trees, cache=args.cache)

    def cell(estimate: float, error: float) -> str:
        return f"{100 * estimate:.3f} ({100 * error:.3f})"

    rules = ["logit_baseline", "cate", "hybrid_logit", "oracle"]
    print(f"| lambda | {' | '.join(rules)} | hybrid less the better of the first two |")
    print("|---" * 6 + "|")
    for strength, part in found.summary.table.groupby("lambda"):
        rows = part.set_index("rule")
        better = rows.loc[rows["estimate"][rules[:2]].idxmax()]
        cells = [cell(*rows.loc[rule, ["estimate", "std_error"]]) for rule in rules]
        print(
            f"| {strength:g} | {' | '.join(cells)} | {cell(-better.over_hybrid, better.over_hybrid_error)} |"
        )
    print(
        "\nIn percentage points, averaged over all shares, with simulation errors in brackets.", *found.notes
    )


if __name__ == "__main__":
    main()
