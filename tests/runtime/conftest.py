"""Real Python processes to interrupt and kill, and a worker that no other test shares."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest

from pygrf_targeting import runtime


@pytest.fixture(scope="session")
def worker():
    own = runtime.Worker(runtime.locate())
    yield own
    own.close()


@pytest.fixture
def python():
    """Start a script in a session of its own, as a terminal would, with `runtime` imported."""
    started = []

    def start(code, executable=sys.executable, cwd=None, **variables):
        prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        started.append(
            subprocess.Popen(
                [executable, "-uc", f"{prelude}from pygrf_targeting import runtime\n{textwrap.dedent(code)}"],
                env={**os.environ, **{name: str(value) for name, value in variables.items()}},
                cwd=cwd,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def output_of(python):
    def run(code, **options):
        process = python(code, **options)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return output

    return run
