"""The examples in the README, manual and vignettes run, at small size, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

from pygrf_targeting.cli import main
from pygrf_targeting.cli.program import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
SMALLER = {
    r"(num.trees(?: = |[= ]))(?:[3-9]\d\d|\d{4})\b": r"\g<1>60",
    r"num_bootstrap=\d{3}": "num_bootstrap=10",
    r"fafsa_stand_in\(\)": "fafsa_stand_in(num_rows=1500)",
    r"(num_rows ?= ?)(?:10_000|4000)": r"\g<1>1500",
}


def blocks(page, languages):
    pattern = rf"^```({languages})\n(.*?)^```"
    for language, code in re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL):
        for large, smaller in SMALLER.items():
            code = re.sub(large, smaller, code)
        yield language, code


def pages_with(languages):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if any(blocks(page, languages))], ids=lambda page: page.stem
    )


def command_lines(code):
    return code.replace("\\\n", " ").splitlines()


def run_examples(page):
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page, "python|console"):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            for line in command_lines(code):
                program, *arguments = shlex.split(line, comments=True)
                assert program == "pygrf-targeting"
                assert main(arguments) == 0
    pyplot.close("all")
    return namespace


@pages_with("python|console")
def test_the_examples_run(page, tmp_path, monkeypatch, rscript):
    monkeypatch.chdir(tmp_path)
    python = run_examples(page)
    if r_code := [code for _, code in blocks(page, "r")]:
        # A page that shows R beside Python makes a `forest` and a `rate` in both.
        numbers = "c(rate$estimate, rate$std.err, forest$predictions)"
        save = f"writeLines(sprintf('%.17g', {numbers}), 'numbers.txt')"
        Path("page.R").write_text("\n".join([*r_code, save]), encoding="utf-8")
        rscript(tmp_path / "page.R", cwd=tmp_path)
        rate, forest = python["rate"].table.iloc[0], python["forest"]
        expected = [rate["estimate"], rate["std_error"], *forest.predict()["predictions"]]
        np.testing.assert_allclose(np.loadtxt("numbers.txt"), expected, rtol=1e-12)


def test_commands_on_the_readers_own_files_are_ones_that_the_program_takes():
    lines = [line for page in PAGES for _, code in blocks(page, "text") for line in command_lines(code)]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("pygrf-targeting ")]
    assert commands
    for _, *arguments in commands:
        assert "run" in build_parser().parse_args(arguments)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    def links(page):
        found = re.findall(r"\]\((?!https?:|#)([^\s)#]+)", page.read_text(encoding="utf-8"))
        return {(page.parent / target).resolve() for target in found}

    assert [target for page in PAGES for target in links(page) if not target.exists()] == []
    unlisted = {page.resolve() for page in ROOT.glob("docs/*.md")} - links(ROOT / "README.md")
    assert {page.name for page in unlisted} == {"index.md", "reference.md"}  # for the built site only
