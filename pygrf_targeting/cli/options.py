"""The groups of options that commands share, each beside the function that acts on it."""

import argparse
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from pygrf_targeting import rules
from pygrf_targeting.cli import values
from pygrf_targeting.cli.console import say
from pygrf_targeting.cli.values import LIST, split
from pygrf_targeting.core.cells import Levels
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import PathLike
from pygrf_targeting.core.frames import column_of
from pygrf_targeting.data import Experiment, read_data
from pygrf_targeting.study import Study, analyze

if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[Any]
else:
    Commands = argparse._SubParsersAction


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that have a value, as keyword arguments."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def add_reading(parser: argparse.ArgumentParser) -> None:
    """The arguments of `read_data`, but for the file."""
    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", help="a workbook's sheet, by name or by number from 1")
    add("--where", metavar="CONDITION", help="keep these rows, such as 'age >= 18 and region == \"North\"'")
    add("--missing-codes", **LIST, metavar="CODES", help="values that mean missing: -99,-98 or age=99,98")
    add("--categorical", **LIST, metavar="COLUMNS", help="categories that look like numbers or IDs")
    add("--as-text", **LIST, metavar="COLUMNS", help="columns to keep exactly as written")
    add("--encoding", help="the text's encoding, such as cp1252, if it is not UTF-8")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if in doubt")
    _add_switch(add, "--day-first", ["--month-first"], None, "01/02/2024 is in February", "it is in January")
    add("--header-row", type=int, metavar="N", help="the row of column names, from 1, if it is not found")


def reading_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `read_data`."""
    return given(args, "sheet", "where", "encoding", "decimal", "day_first", "header_row") | {
        "missing_codes": values.missing_codes(args.missing_codes),
        "categorical": split(args.categorical),
        "as_text": split(args.as_text),
    }


def read(args: argparse.Namespace, path: PathLike) -> pd.DataFrame:
    return read_data(path, **reading_arguments(args))


def add_roles(parser: argparse.ArgumentParser) -> None:
    """The arguments of `Experiment`, but for the data."""
    add = parser.add_argument_group("the experiment").add_argument
    add("--outcome", required=True, metavar="COLUMN", help="numbers, or yes/no")
    add("--treatment", required=True, metavar="COLUMN", help="each row's arm")
    add("--covariates", **LIST, required=True, metavar="COLUMNS", help="what rules may target on: a,b,c")
    add("--controls", **LIST, metavar="COLUMNS", help="columns that adjust the scores, never targeted on")
    add("--treated", **LIST, metavar="ARMS", help="the treated arm, or several to pool (default: the rest)")
    add("--control", **LIST, metavar="ARMS", help="the control arm; needed with three or more arms")
    add(
        "--propensity",
        metavar="P",
        help="the probability of treatment: a number, a column or 'constant' "
        "(default: the treated share within strata, or else estimated by a forest)",
    )
    add("--strata", **LIST, metavar="COLUMNS", help="the groups within which treatment was randomised")
    add("--cluster", metavar="COLUMN", help="the groups that were assigned together")
    add("--weights", metavar="COLUMN", help="sampling weights")
    _add_switch(
        add,
        "--higher-is-better",
        ["--lower-is-better"],
        True,
        "the treatment is meant to raise the outcome (default)",
        "it is meant to lower the outcome",
    )
    add("--event", metavar="VALUE", help="analyse whether the outcome has this value or label, as 1 or 0")
    add(
        "--one-arm-strata",
        choices=["error", "drop", "pool"],
        default="error",
        help="what to do with strata that hold one arm only (default: error)",
    )


def columns(typed: list[str] | None, data: pd.DataFrame) -> list[str] | None:
    """The columns that a `LIST` option names."""
    return split(typed, lambda name: name in data.columns)


def experiment(args: argparse.Namespace, data: pd.DataFrame) -> Experiment:
    def is_arm(label: str) -> bool:
        if "," not in label:
            return True
        return bool(Levels.of(column_of(data, args.treatment, "treatment")).matching(label))

    arguments = given(args, "outcome", "treatment", "propensity", "cluster", "weights")
    arguments |= given(args, "higher_is_better", "one_arm_strata", "event")
    arguments |= {role: columns(getattr(args, role), data) for role in ("covariates", "controls", "strata")}
    arguments |= {side: split(getattr(args, side), is_arm) for side in ("treated", "control")}
    return Experiment(data, **arguments)


def add_forests(parser: argparse.ArgumentParser, **defaults: int) -> Any:
    """The arguments that `analyze` and `analyze_arms` share. Returns their group's `add_argument`."""
    add = parser.add_argument_group("the analysis").add_argument
    add("--num-trees", type=int, metavar="N", help="trees behind each prediction (default: %(default)s)")
    add("--num-folds", type=int, metavar="N", help="folds for cross-fitting (default: %(default)s)")
    add("--seed", type=int, metavar="N", help="decides the folds and the forests (default: %(default)s)")
    add("--forest-options", **LIST, metavar="NAME=VALUE", help="grf's options, such as min_node_size=20")
    in_python = inspect.signature(analyze).parameters
    parser.set_defaults(
        **{name: in_python[name].default for name in ("num_trees", "num_folds", "seed")} | defaults
    )
    add_execution(parser)
    return add


def forest_arguments(args: argparse.Namespace) -> dict[str, Any]:
    options = values.forest_options(args.forest_options)
    return given(args, "num_trees", "num_folds", "seed") | {"forest_options": options}


def add_settings(parser: argparse.ArgumentParser, **defaults: int) -> None:
    """The arguments of `analyze`, with its defaults unless `defaults` gives others."""
    add = add_forests(parser, **defaults)
    add(
        "--rules",
        **LIST,
        help=f"the rules to compare, in place of the default five: {', '.join(rules.NAMED)}; column:NAME or "
        "predicted:NAME, with :lowest_first after it or baseline_plus: before it if wanted; 'default' "
        "stands for the five",
    )
    add("--folds", metavar="COLUMN", help="your own folds, in place of --num-folds")
    add("--num-repeats", type=int, metavar="N", help="draws of the folds to take medians over (default: 1)")
    add("--scheme", choices=["shared", "refit"], help="refit is the paper's, and slower (default: shared)")


def add_execution(parser: argparse.ArgumentParser) -> None:
    """The arguments of `analyze` that change no number."""
    add = parser.add_argument_group("how it runs (no number depends on these)").add_argument
    add("--num-threads", type=int, metavar="N", help="the cores to use (default: all)")
    add("--cache", metavar="DIR", help="keep finished forests here, to resume or reuse them")
    add("--scheduler", metavar="ADDRESS", help="grow forests on this Dask cluster (needs the extra [dask])")
    add("--progress", action=argparse.BooleanOptionalAction, help="show a bar (default: in a terminal)")


@contextmanager
def execution(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The keyword arguments of `analyze` that change no number. A Dask client closes on leaving."""
    arguments = given(args, "num_threads", "cache", "progress")
    if args.scheduler is None:
        yield arguments
        return
    try:
        from distributed import Client

        client = Client(args.scheduler)
    except ImportError:
        raise InputError("`scheduler` needs Dask: pip install distributed") from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"`scheduler` cannot reach {args.scheduler!r}: {error}. Give the address that `dask scheduler` "
            "printed."
        ) from error
    with client:
        yield arguments | {"executor": client}


def chosen_rules(args: argparse.Namespace, experiment: Experiment) -> list[str | rules.Rule]:
    defaults = rules.default_rules(experiment.is_binary)
    typed = split(
        args.rules,
        lambda text: "," not in text.partition(":")[0] and text.partition(":")[2] in experiment.data.columns,
    )
    names = (name for text in typed or ["default"] for name in (defaults if text == "default" else [text]))
    return [values.rule(name) for name in names]


def study(args: argparse.Namespace, experiment: Experiment) -> Study:
    settings = forest_arguments(args) | given(args, "folds", "num_repeats", "scheme")
    chosen = chosen_rules(args, experiment)
    with execution(args) as arguments:
        say(f"Analysing {len(experiment):,} rows with {args.num_trees:,} trees ...")
        return analyze(experiment, chosen, **settings, **arguments)


def _add_switch(add: Any, name: str, opposites: list[str], default: bool | None, yes: str, no: str) -> None:
    """A True/False argument, under every spelling that its Python name suggests."""
    action = add(
        name, nargs="?", const=True, default=default, type=values.yes_or_no, metavar="yes|no", help=yes
    )
    add(*opposites, f"--no-{name[2:]}", dest=action.dest, action="store_false", default=default, help=no)
