"""Every Python example and `console` command in the README, manual and vignettes runs, at small size."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from pygrf_targeting.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]
SMALLER = {
    r"(num.trees[= ])(?:[3-9]\d\d|\d{4})\b": r"\g<1>60",
    r"num_bootstrap=\d{3}": "num_bootstrap=10",
    r"fafsa_stand_in\(\)": "fafsa_stand_in(num_rows=1500)",
    r"(num_rows ?= ?)(?:10_000|4000)": r"\g<1>1500",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        for pattern, smaller in SMALLER.items():
            code = re.sub(pattern, smaller, code)
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "pygrf-targeting"
                assert main(arguments) == 0
    pyplot.close("all")
