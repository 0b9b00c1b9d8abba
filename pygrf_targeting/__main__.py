"""`python -m pygrf_targeting`."""

import sys

from pygrf_targeting.cli import main

if __name__ == "__main__":
    sys.exit(main())
