"""`assign`: from a saved policy and a cohort to a list of whom to treat. It needs no R."""

import argparse
from pathlib import Path

import pandas as pd

from pygrf_targeting.cli import lists, options
from pygrf_targeting.cli.console import show
from pygrf_targeting.cli.values import LIST
from pygrf_targeting.core.cells import listed
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.files import replacing
from pygrf_targeting.core.frames import column_of
from pygrf_targeting.data import read_data, roles
from pygrf_targeting.policy.deployed import Policy, load_policy


def add_parser(commands: options.Commands) -> None:
    parser = commands.add_parser(
        "assign",
        help="list whom a saved policy treats in a new cohort",
        usage="%(prog)s POLICY FILE --out FILE [--keep ID,...] [options]",
        description="Apply a saved policy to a cohort. Its budget applies to the whole file.",
    )
    add = parser.add_argument
    add("policy", metavar="POLICY", help="a file written by `analyze --save-policy` or `arms`")
    add("file", metavar="FILE", help="the cohort, with the columns that the policy uses")
    add("--out", required=True, metavar="FILE", help=f"the list, a new {', '.join(lists.FORMATS)} file")
    add("--keep", **LIST, metavar="COLUMNS", help="IDs and other columns to copy (default: row numbers)")
    add("--per-group", action="store_true", help="one line per group, for a policy made with --assign-by")
    add("--only-treated", action="store_true", help="leave out those who are not treated")
    add("--seed", type=int, default=0, metavar="N", help="decides the lottery among ties (default: 0)")
    add("--overwrite", action="store_true", help="replace the list if it exists")
    options.add_reading(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    out = Path(args.out).expanduser()
    lists.check_format(out)
    _check_target(out, args)
    policy = load_policy(args.policy)
    group = policy.terms.assign_by if args.per_group else None
    if args.per_group and group is None:
        raise InputError("`per_group` needs a policy that was made with --assign-by. Leave it out.")
    with replacing(out) as scratch:
        cohort = options.read(args, args.file)
        names = options.columns(args.keep, cohort) or []
        kept = _as_written(args, cohort, [*names, group] if group else names)
        assigned = policy.assign(cohort, args.seed)
        if clashes := [name for name in kept if name in (*assigned, *(["rows"] if group else []))]:
            raise InputError(
                f"`keep` names {listed(clashes)}, which the list has too. Rename it in the cohort."
            )
        table = pd.concat([kept, assigned.astype({"treat": int})], axis="columns")
        if group:
            table = _per_group(table, column_of(cohort, group, "assign_by"), [str(name) for name in kept])
        summary = _summary(policy, cohort, assigned)
        lists.write(table[table["treat"] == 1] if args.only_treated else table, scratch)
    show(f"{policy.description}\n{summary}\nList: {out}")


def _check_target(out: Path, args: argparse.Namespace) -> None:
    if not out.is_file():
        return
    sources = (Path(source).expanduser() for source in (args.file, args.policy))
    if any(source.exists() and out.samefile(source) for source in sources):
        raise InputError(f"`out` names {args.out!r}, which is an input. Give the list a name of its own.")
    if not args.overwrite:
        raise InputError(
            f"{args.out!r} exists, and may be a list in use. Choose another name, or add `overwrite`."
        )


def _as_written(args: argparse.Namespace, cohort: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The columns to copy. They are read again, since the policy needs as numbers what must stay as text."""
    names = list(dict.fromkeys(roles.name_in(cohort, "keep", name) for name in names))
    if not names:
        return pd.DataFrame({"row": cohort.index + 1}, index=cohort.index)
    arguments = options.reading_arguments(args)
    arguments.update(where=None, categorical=None, as_text=[*names, *(arguments["as_text"] or [])])
    written = read_data(args.file, **arguments).loc[cohort.index, names]
    return lists.to_copy(written, cohort[names], Path(args.out))


def _per_group(table: pd.DataFrame, ids: pd.Series, kept: list[str]) -> pd.DataFrame:
    groups = table.groupby(roles.group_levels(ids).positions, sort=False)
    if varying := [
        name for name in kept if name != ids.name and groups[name].nunique(dropna=False).max() > 1
    ]:
        raise InputError(
            f"`keep` names {listed(varying)}, which differs within a group, so `per_group` cannot copy it. "
            "Leave one of the two out."
        )
    firsts = groups.head(1).copy()
    firsts.insert(len(kept), "rows", groups.size().to_numpy())
    if "cost" in table.columns[len(kept) :]:
        firsts["cost"] = groups["cost"].sum().round(10).to_numpy()
    return firsts


def _summary(policy: Policy, cohort: pd.DataFrame, assigned: pd.DataFrame) -> str:
    treat, terms = assigned["treat"].to_numpy(), policy.terms
    lines = [f"Treated: {treat.sum():,} of {len(treat):,} rows ({treat.mean():.1%})."]
    if "arm" in assigned:
        lines += [f"  {arm}: {(assigned['arm'] == arm).sum():,}" for arm in policy.arms[1:]]
    if terms.costs:
        total = assigned["cost"].sum() if "cost" in assigned else terms.cohort(cohort).costs[treat].sum()
        lines.append(f"Total cost: {total:,.10g}.")
    chances = assigned.filter(regex="^probability")  # a lottery may also be between two arms
    if tied := ((chances > 0) & (chances < 1 - 1e-12)).any(axis="columns").sum():
        lines.append(f"A lottery decided among {tied:,} rows that tied at the cutoff.")
    return "\n".join(lines)
