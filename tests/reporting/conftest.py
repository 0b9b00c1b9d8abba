import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt
from pygrf_targeting.reporting.output import write_output


@pytest.fixture(scope="package")
def study():
    """A small study in which every name and label could be taken for markup, and `$x$` decides the effect."""
    random, size = np.random.default_rng(1), 1200
    data = pd.DataFrame(
        {
            "$x$": random.normal(size=size),
            "50%_a&b": random.choice(["=1+1", "<img src=x>", r"$\bad{$", "Łódź ≥ 北京"], size),
            "=1+1": random.normal(size=size),
            "_own": random.normal(size=size),
            "arm": random.choice(["<i>letter</i>", "none & $n$"], size),
        },
        index=pd.Index([f"person-{number}" for number in range(size)], name="id"),
    )
    chance = 0.2 + 0.6 * (data["arm"] == "<i>letter</i>") * (data["$x$"] > 0)
    data["<b>"] = (random.random(size) < chance) * 1.0
    data.loc[(data["arm"] != "<i>letter</i>") & (random.random(size) < 0.2), "<b>"] = np.nan
    with warnings.catch_warnings(action="ignore", category=pt.DesignWarning):  # attrition, for the report
        experiment = pt.Experiment(
            data, "<b>", "arm", ["$x$", "50%_a&b", "=1+1"], control="none & $n$", propensity="constant"
        )
    rules = ["cate", "low_baseline", "logit_baseline", pt.rules.column("_own", name=r"_$\own{$")]
    return pt.analyze(experiment, rules, num_trees=100, num_folds=4, seed=3)


@pytest.fixture(scope="package")
def folder(study, tmp_path_factory):
    with pytest.warns(pt.TargetingWarning, match="font lacks"):
        return write_output(study, tmp_path_factory.mktemp("report"), subgroups=["50%_a&b"]).parent


@pytest.fixture
def pdflatex(tmp_path):
    """Compile tables in a bare article, check that nothing sticks out of the page, and return its text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")

    def run(body, size=10):
        preamble = rf"\documentclass[{size}pt]{{article}}\usepackage{{booktabs}}\begin{{document}}"
        (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}\n", "utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
        assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
        return subprocess.check_output(["pdftotext", "-layout", tmp_path / "paper.pdf", "-"]).decode()

    return run
