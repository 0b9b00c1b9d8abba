"""What the package declares about itself is in step with its code."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pygrf_targeting as pt
from pygrf_targeting import runtime
from pygrf_targeting.runtime.packages import PACKAGES

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def imported_modules():
    for file in Path(pt.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_the_dependencies_are_what_the_source_imports_and_each_has_a_lower_bound():
    modules = {name.partition(".")[0] for name in imported_modules()} - sys.stdlib_module_names
    required = modules - {"pygrf_targeting", "dask", "distributed", "rpy2", "sklearn"}  # extras
    providers = packages_distributions()
    found = {providers[module][0].lower().replace("_", "-") for module in required}
    assert found == {re.fullmatch(r"([\w-]+)>=[\d.]+", line)[1] for line in PROJECT["dependencies"]}


def test_every_file_gives_the_same_version():
    assert PROJECT["version"] == pt.__version__
    for name, start in {"DESCRIPTION": "Version:", "CITATION.cff": "version:", "CHANGELOG.md": "##"}.items():
        assert f"{start} {pt.__version__}" in (ROOT / name).read_text(encoding="utf-8").splitlines()


def test_description_is_valid_and_in_step_with_the_pins():
    worker, path = runtime.main_worker(), str(ROOT / "DESCRIPTION")
    problems = "function(path) format(tools:::.check_package_description(path, strict = TRUE))"
    assert worker.call(problems, path) == []
    fields = worker.call("function(path) as.list(read.dcf(path)[1, ])", path)
    pins = dict(re.fullmatch(r"(\S+) ?=*([\d.]*?)(?:\.\*)?", pin).groups() for pin in PACKAGES)
    assert fields["Depends"] == [f"R (>= {pins.pop('r-base')})"]
    assert fields["Imports"] == [f"grf (== {pins.pop('r-grf')})"]
    assert [f"r-{name.lower()}" for name in fields["Suggests"]] == [name for name in pins if name[:2] == "r-"]
