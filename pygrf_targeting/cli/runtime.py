"""`runtime`: install, inspect or pack up R and grf."""

import argparse

from pygrf_targeting import runtime
from pygrf_targeting.cli.console import show
from pygrf_targeting.cli.options import Commands


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "runtime",
        help="install or inspect R and grf",
        description="R and grf are installed on first use. These commands do so ahead of time, or offline.",
    )
    add = parser.add_subparsers(title="commands", metavar="COMMAND").add_parser
    add("install", help="install R and grf now, and check that they work").set_defaults(run=_install)
    add("info", help="print the versions to cite, and where R is").set_defaults(run=_info)
    download = add("download", help="save the packages for a machine with no network")
    download.add_argument("folder", metavar="DIR", help="a new folder")
    download.set_defaults(run=_download)


def _install(args: argparse.Namespace) -> None:
    found = runtime.info()
    show(f"R {found['R']} and grf {found['grf']} are ready in {found['R_home']}.")


def _info(args: argparse.Namespace) -> None:
    show("\n".join(f"{name:<16} {value}" for name, value in runtime.info().items()))


def _download(args: argparse.Namespace) -> None:
    show(
        f"Saved to {runtime.download(args.folder)}. Carry the folder to the other machine, set "
        "PYGRF_TARGETING_CHANNEL to its path there, and run `pygrf-targeting runtime install`."
    )
