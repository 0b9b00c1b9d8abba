"""`demo`: the whole analysis, on data that come with the package."""

import argparse
from itertools import count
from pathlib import Path

from pygrf_targeting.cli import options
from pygrf_targeting.cli.analyze import finish
from pygrf_targeting.cli.console import show
from pygrf_targeting.data import Experiment, load_dataset
from pygrf_targeting.data.simulation import EARLY_COVARIATES, fafsa_stand_in
from pygrf_targeting.reporting.output import check_output

_FOLDER = "pygrf-targeting-demo"


def add_parser(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "demo",
        help="see a whole analysis on example data",
        description="Run the whole analysis on example data, and write its report.",
    )
    parser.add_argument(
        "--data",
        choices=list(_EXPERIMENTS),
        default="simulated",
        help="a simulated stand-in for the paper's experiment (default), or a real one that comes with grf",
    )
    parser.add_argument("--out", metavar="DIR", help=f"the output folder (default: a new ./{_FOLDER})")
    options.add_settings(parser, num_trees=300)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.out is None:
        names = (_FOLDER if number == 1 else f"{_FOLDER}-{number}" for number in count(1))
        args.out = next(name for name in names if not Path(name).exists())
    check_output(args.out)
    experiment = _EXPERIMENTS[args.data]()
    show(f"{experiment.data.attrs['source']}\n")
    finish(args, options.study(args, experiment))


def _simulated() -> Experiment:
    return Experiment(fafsa_stand_in(), "filed", "nudged", EARLY_COVARIATES, propensity=0.5)


def _schoolrct() -> Experiment:
    data = load_dataset("schoolrct")
    roles = ("treatment", "school")
    covariates = [name for name in data.columns if name not in roles and not name.startswith("outcome.")]
    return Experiment(data, "outcome.test.score", "treatment", covariates, propensity=0.5, cluster="school")


_EXPERIMENTS = {"simulated": _simulated, "schoolrct": _schoolrct}
