"""`arms`: from an experiment with several treatments to a policy that says who gets which."""

import argparse
from pathlib import Path

from pygrf_targeting.cli import options, policies, values
from pygrf_targeting.cli.console import say, show
from pygrf_targeting.cli.values import LIST
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.policy.arms import analyze_arms, arm_labels
from pygrf_targeting.policy.terms import Cost
from pygrf_targeting.reporting.folder import check_folder, write_folder
from pygrf_targeting.reporting.page import Figure, Table

_TABLES = ("average_effects", "qini_curves", "advantage")


def add_parser(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "arms",
        help="decide who gets which of several treatments",
        usage="%(prog)s FILE --outcome Y --treatment W --control ARM --covariates a,b,c "
        "--cost ARM=COST,... --spend AMOUNT --out DIR [options]",
        description="Estimate each arm's effect, trace the gain at each budget, and write arms.policy "
        "for the command `assign`.",
    )
    parser.add_argument("file", metavar="FILE", help="the experiment's data")
    parser.add_argument("--out", required=True, metavar="DIR", help="for the policy, tables and figures")
    add = parser.add_argument_group("the policy").add_argument
    add(
        "--cost",
        **LIST,
        required=True,
        metavar="ARM=COST",
        help="each treated arm's cost, a number or a column; in the outcome's units unless --spend is given",
    )
    add("--tree", action="store_true", help="write tree.policy, a readable rule, in place of arms.policy")
    policies.add_terms(add)
    options.add_roles(parser)
    options.add_reading(parser)
    options.add_forests(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    name = policies.TREE if args.tree else "arms"
    policy_files = policies.file_names(name, args.tree)
    tables = (file for table in _TABLES for file in Table.file_names(table))
    check_folder(args.out, [*policy_files, *tables, *Figure.file_names("qini_curves")], "arms")
    args.cost = _costs(args.cost)
    experiment = options.experiment(args, options.read(args, args.file))
    arguments = policies.checked_arguments(args, experiment, arm_labels(experiment)[1:], args.tree)
    settings = options.forest_arguments(args)
    with options.execution(args) as execution:
        say(f"Analysing {len(experiment):,} rows ...")
        study = analyze_arms(experiment, **settings, **execution)
    say("Fitting the policy ...")
    policy = study.policy_tree(**arguments) if args.tree else study.policy(**arguments)
    effects = study.average_effects()
    curves = study.qini_curves(**options.given(args, "cost", "assign_by", "cost_per"))
    files = policies.files(name, policy, args.tree)
    files |= Figure("qini_curves", curves.title, curves.plot).render()
    for table, result in zip(_TABLES, (effects, curves, curves.advantage), strict=True):
        files |= Table(table, result).render()
    write_folder(args.out, files, "arms")
    show(f"{effects}\n\n{curves.advantage}\n\n{policy}\n\nPolicy: {Path(args.out, policy_files[0])}")


def _costs(typed: list[str]) -> Cost:
    """`Letter=0.5,Call=price`, or one cost for every arm."""
    pairs = values.split(typed, lambda text: text.count("=") == 1 and "," not in text.partition("=")[2]) or []
    if len(pairs) == 1 and "=" not in pairs[0]:
        return policies.number_or_column(pairs[0])
    costs = {arm.strip(): cost.strip() for arm, _, cost in (pair.rpartition("=") for pair in pairs)}
    if "" in costs or len(costs) < len(pairs):
        raise InputError(
            "`cost` takes each arm once, with a decimal point, as in Letter=0.5,Call=2. Put quotes around an "
            f"arm with spaces. It was given {pairs}."
        )
    return {arm: policies.number_or_column(cost) for arm, cost in costs.items()}
