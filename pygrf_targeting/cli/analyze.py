"""`analyze`: from a data file to a report."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from pygrf_targeting.cli import options, policies
from pygrf_targeting.cli.console import say, show
from pygrf_targeting.cli.values import LIST
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.data import views
from pygrf_targeting.reporting.folder import Content
from pygrf_targeting.reporting.output import check_output, write_output
from pygrf_targeting.rules.catalogue import resolve
from pygrf_targeting.study import Study


def add_parser(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "analyze",
        help="compare targeting rules on your experiment",
        usage="%(prog)s FILE --outcome Y --treatment W --covariates a,b,c (--out DIR | --check) [options]",
        description="Compare rules for whom to treat, and write a report with its tables and figures.",
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Excel, Stata, SPSS, SAS, Parquet, Feather or RDS")
    add("--out", metavar="DIR", help="the folder for the report, tables, figures and predictions")
    add("--check", action="store_true", help="show how each column was understood, and fit nothing")
    add("--subgroups", **LIST, metavar="COLUMNS", help="also report the effect at each level of these")
    options.add_roles(parser)
    options.add_reading(parser)
    options.add_settings(parser)
    policies.add_to_analyze(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.out is None and not args.check:
        args.parser.error("give --out DIR for the report, or --check to see how the file is understood")
    if args.out is not None:
        check_output(args.out)
    experiment = options.experiment(args, options.read(args, args.file))
    policy_files = policies.check(
        args, experiment, resolve(options.chosen_rules(args, experiment), experiment)
    )
    if args.out is not None and policy_files:
        check_output(args.out, policy_files)
    subgroups = options.columns(args.subgroups, experiment.data) or []
    for name in subgroups:
        views.groups(experiment, name)  # a wrong name must not wait for the forests
    if args.check:
        show(f"{experiment.describe()}\n\n{experiment.sample_flow()}")
        return
    study = options.study(args, experiment)
    try:
        policy, files = policies.from_study(args, study) if policy_files else (None, None)
    except InputError:  # a policy that cannot be made must not cost the analysis
        finish(args, study, subgroups=subgroups)
        raise
    finish(args, study, subgroups=subgroups, further_files=files)
    if policy is not None:
        show(f"\n{policy}\n\nPolicy: {Path(args.out, policy_files[0])}")


def finish(
    args: argparse.Namespace,
    study: Study,
    *,
    subgroups: Sequence[str] = (),
    further_files: Mapping[str, Content] | None = None,
) -> None:
    """Write the output folder, then print the answer and where the report is."""
    say("Writing the report ...")
    report = write_output(
        study,
        args.out,
        command=args.command_line,
        data_file=getattr(args, "file", None),
        subgroups=subgroups,
        warnings=args.warnings,
        further_files=further_files,
    )
    verdict = study.verdict()
    show("\n".join([verdict.headline, *verdict.sentences, "", f"Report: {report}"]))
