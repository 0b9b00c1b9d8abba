"""Parses the command line, runs the command, and turns what goes wrong into plain lines."""

import argparse
import re
import shlex
import sys
import warnings
from typing import Any, NoReturn

from pygrf_targeting import __version__
from pygrf_targeting.cli import analyze, arms, assign, demo, replicate, runtime
from pygrf_targeting.cli.console import say
from pygrf_targeting.core.checks import did_you_mean
from pygrf_targeting.core.errors import InputError, TargetingError, TargetingWarning

PROGRAM = "pygrf-targeting"
COMMANDS = (demo, analyze, arms, assign, replicate, runtime)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation in someone's script would change its meaning when an option is added.
        super().__init__(**settings, allow_abbrev=False)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that -99,-98 is a value
        self.set_defaults(parser=self)

    @property
    def options(self) -> dict[str, argparse.Action]:
        return {option: action for action in self._actions for option in action.option_strings}

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\nSee `{self.prog} --help`.\n")

    def as_typed(self, message: str) -> str:
        """The message with the names of Python arguments replaced by this command's options."""

        def option(match: re.Match[str]) -> str:
            name = "--" + match["name"].replace("_", "-")
            if name not in self.options:
                return match[0]
            value = match.groupdict().get("value")
            if value is None:
                return name
            return f"{name} {value}" if value in (self.options[name].choices or ()) else match[0]

        message = re.sub(r"""(`?)\b(?P<name>\w+)=['"](?P<value>\w+)['"]\1""", option, message)
        return re.sub(r"`(?P<name>\w+)`", option, message)


def build_parser() -> Parser:
    parser = Parser(prog=PROGRAM, description="Whom to treat, from a randomised experiment, with R's grf.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in COMMANDS:
        command.add_parser(commands)
    return parser


def run(words: list[str]) -> int:
    """The exit status of the command that `words` spell."""
    args, unknown = build_parser().parse_known_args(words)
    parser: Parser = args.parser
    if unknown:
        name = unknown[0].partition("=")[0]
        hint = did_you_mean(name, parser.options) if name.startswith("-") else ""
        parser.error(f"cannot use {shlex.join(unknown)}.{hint or ' Put quotes around a value with spaces.'}")
    if "run" not in args:
        parser.print_help(sys.stderr)
        return 2
    args.command_line = shlex.join([PROGRAM, *words])
    args.warnings = []  # the package's own so far, for the report

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (text := parser.as_typed(str(message))) not in args.warnings:
            say(f"warning: {text}")
            if isinstance(message, TargetingWarning):
                args.warnings.append(text)

    with warnings.catch_warnings(action="always", category=TargetingWarning):
        warnings.showwarning = show
        try:
            args.run(args)
        except TargetingError as error:
            say(f"error: {parser.as_typed(str(error))}")
            return 2 if isinstance(error, InputError) else 1
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            return 1
        except (OSError, MemoryError) as error:
            say(f"error: {str(error) or 'Out of memory. Use fewer rows, columns or threads.'}")
            return 1
    return 0
