"""The command line, a thin shell over the package.

A command is a module in `program.COMMANDS` whose `add_parser(commands)` sets `run` on its parser.
"""

from pygrf_targeting.cli.program import main

__all__ = ["main"]
