"""`replicate`: the paper's tables and figures, on the user's cohorts or on simulated stand-ins."""

import argparse

from pygrf_targeting.cli import options
from pygrf_targeting.cli.console import say, show
from pygrf_targeting.replication import read_cohorts, replicate

_SIMULATED = "Simulated data: the paper's are not public, so this run uses stand-ins for its two cohorts."


def add_parser(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "replicate",
        help="write the paper's tables and figures",
        usage="%(prog)s [CONFIG.toml] [--quick] --out DIR [options]",
        description='Write every table and data figure of "Machine Learning Who to Nudge" under its number. '
        "A full run takes hours, so give it --cache.",
    )
    add = parser.add_argument
    add("config", nargs="?", metavar="CONFIG.toml", help="your cohorts (default: simulated stand-ins)")
    add("--out", required=True, metavar="DIR", help="the folder for the report, tables and figures")
    add("--quick", action="store_true", help="a rough run: small forests, few draws, smaller stand-ins")
    add("--scheme", choices=["shared", "refit"], default="shared", help="refit is the paper's, and slower")
    add("--num-trees", type=int, metavar="N", help="trees behind each prediction (default: 3000; quick: 100)")
    add("--num-folds", type=int, metavar="N", help="folds for cross-fitting (default: 10; quick: 4)")
    add("--num-draws", type=int, metavar="N", help="draws in figures 7 and 11 (default: 20; quick: 2)")
    add("--seed", type=int, default=0, metavar="N", help="decides all that is random (default: 0)")
    options.add_execution(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    cohorts = None if args.config is None else read_cohorts(args.config)
    if cohorts is None:
        show(_SIMULATED)
    settings = options.given(args, "quick", "scheme", "num_trees", "num_folds", "num_draws", "seed")
    with options.execution(args) as execution:
        report = replicate(args.out, cohorts, **settings, command=args.command_line, say=say, **execution)
    show(f"Scheme: {args.scheme}\nReport: {report}")
