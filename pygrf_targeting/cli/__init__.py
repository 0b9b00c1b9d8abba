"""The command line, a thin shell over the package.

A command is a module in `program.COMMANDS` whose `add_parser(commands)` sets `run` on its parser.
"""

import sys
from collections.abc import Sequence

from pygrf_targeting.cli.program import run


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 on success, 2 for bad input, 130 after Ctrl-C, and otherwise 1."""
    try:
        return run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
