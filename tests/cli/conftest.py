import shlex
from types import SimpleNamespace

import pytest

from pygrf_targeting.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line, as typed, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run
