"""`pygrf-targeting replicate`, as a user runs it."""

import pandas as pd
import pytest

from pygrf_targeting.cli import main
from pygrf_targeting.data import fafsa_stand_in
from pygrf_targeting.replication import paper, read_cohorts, stand_in_cohorts
from pygrf_targeting.reporting import page

pytestmark = pytest.mark.filterwarnings("ignore:Few events")

CONFIG = """
outcome = "filed"
treatment = "nudged"
early_covariates = ["age", "gpa"]
late_covariates = ["enrolled"]

[cohorts."<b>spring"]
file = "students.csv"
"""
TINY = ["--quick", "--num-trees", "20", "--num-threads", "1"]


@pytest.fixture(autouse=True)
def coarse_pictures(monkeypatch):
    monkeypatch.setattr(page, "_DOTS_PER_INCH", 40)


@pytest.fixture
def config(tmp_path):
    fafsa_stand_in(2018, num_rows=600).to_csv(tmp_path / "students.csv", index=False)

    def write(text=CONFIG):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8-sig")
        return str(tmp_path / "study.toml")

    return write


def test_the_stand_in_gives_every_exhibit_labelled_as_simulated(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(paper, "stand_in_cohorts", lambda share, seed: stand_in_cohorts(0.03, seed))
    assert main(["replicate", *TINY, "--scheme", "refit", "--out", str(tmp_path)]) == 0
    assert "Scheme: refit" in capsys.readouterr().out
    for number in (2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 14, 16):
        assert (tmp_path / f"figures/figure_{number}.pdf").read_bytes().startswith(b"%PDF")
    for path in tmp_path.glob("tables/*.csv"):
        assert pd.read_csv(path).cohort.str.endswith("(simulated)").all(), path
        assert "Simulated data. Scheme: refit." in path.with_suffix(".tex").read_text(), path

    tables = {number: pd.read_csv(tmp_path / f"tables/table_{number}.csv") for number in range(1, 7)}
    # Each row meets its own printed figure. The sums are those of the paper's tables.
    for number, rows, total in ((1, 8, 5.56451), (4, 12, 1.2665), (5, 24, 0.764), (6, 4, 0.05106)):
        assert (len(tables[number]), tables[number].paper_estimate.sum()) == (rows, pytest.approx(total))
    assert (tables[6].std_error > tables[6].std_error_pooled).all()
    assert tables[3].query("batch == 'late' and covariate == 'gpa'").paper_control.item() == 2.408


def test_a_users_file_with_an_outcome_that_is_not_binary(config, tmp_path, capsys):
    roles = 'strata = ["college", "female"]\nweights = "true_effect"\nhigher_is_better = false'
    path = config(
        CONFIG.replace('"filed"', '"true_baseline"').replace('late_covariates = ["enrolled"]', roles)
    )
    assert main(["replicate", path, *TINY, "--scheme", "refit", "--out", str(tmp_path / "out")]) == 0
    report = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;spring" in report
    assert "<b>spring" not in report
    assert "Simulated data" not in report
    assert all(f"{exhibit} is left out" in report for exhibit in ("Table 3", "Figure 4", "Figure 7"))
    assert "Figure 7 is left out" in capsys.readouterr().err
    assert "hybrid_linear" in set(pd.read_csv(tmp_path / "out/tables/figure_6.csv").rule)


def test_cohorts_share_the_keys_above_them(config):
    second = (
        '[cohorts.2]\nfile = "students.csv"\nbatch = "batch"\nwhere = "female == 1"\nmoderator = "enrolled"'
    )
    plain, batched = read_cohorts(config(CONFIG + second))
    assert plain.late.covariates == batched.late.covariates == ("age", "gpa", "enrolled")
    assert (len(plain.early), plain.early.propensity, plain.moderator) == (600, "constant", None)
    rows = batched.early.data
    assert set(rows.female) == {1}
    assert batched.early.known_propensity == pytest.approx(rows.groupby("batch").nudged.transform("mean"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG.replace("outcome", "outcom"), "Did you mean 'outcome'"),
        (CONFIG.replace('treatment = "nudged"', ""), "Give 'treatment'"),
        (CONFIG.replace('"gpa"', '"gap"'), "'gap'"),
        (CONFIG.replace('"filed"', "filed"), "line 2"),
        (CONFIG.replace('[cohorts."<b>spring"]', ""), "[cohorts.2017]"),
        (CONFIG.replace("students.csv", "absent.csv"), "absent.csv"),
        (CONFIG.replace('"students.csv"', "3"), "one path"),
        (CONFIG + 'moderator = "age"', "0 or 1 in every row"),
        (CONFIG + 'moderator = "filed"', "the outcome or the treatment"),
        (CONFIG + '[cohorts.tiny]\nfile = "students.csv"\ncluster = "batch"', "cluster"),
    ],
)
def test_a_bad_file_is_refused_before_any_forest(config, tmp_path, capsys, text, message):
    assert main(["replicate", config(text), "--out", str(tmp_path / "out")]) == 2
    errors = capsys.readouterr().err
    assert message in errors
    assert "Analysing" not in errors
    assert not (tmp_path / "out").exists()


def test_a_file_in_the_way_is_noticed_before_any_forest(tmp_path, capsys):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/table_4.tex").write_text("mine")
    assert main(["replicate", "--out", str(tmp_path)]) == 2
    assert "Analysing" not in capsys.readouterr().err
    assert (tmp_path / "tables/table_4.tex").read_text() == "mine"
