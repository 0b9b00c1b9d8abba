import hashlib
import inspect
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt
from pygrf_targeting import runtime
from pygrf_targeting.cli import analyze, demo, options
from pygrf_targeting.data import read_data
from pygrf_targeting.data.simulation import fafsa_stand_in

ANALYZE = "analyze 'my trial.csv' --outcome y --treatment arm --control none --covariates age,town"
QUICK = "--num-trees 20 --scheme refit --num-folds 2"


@pytest.fixture(autouse=True)
def data(tmp_path):
    random, size = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 70, size),
            "town": random.integers(1, 4, size),
            "pay, gross": random.choice([-99, -98, 10, 20, 30], size),
            "arm": random.choice(["none", "call", "letter, long"], size),
            "y": random.normal(size=size).round(3),
        }
    )
    frame.to_csv(tmp_path / "my trial.csv", index=False)
    return frame


@pytest.fixture
def studies(monkeypatch):
    """The studies that commands make, with no report written."""
    made = []
    for command in (analyze, demo):
        monkeypatch.setattr(command, "finish", lambda args, study, **_: made.append(study))
    return made


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(pt.Study, "run", lambda *_: pytest.fail("The fit began."))


def test_every_python_argument_is_an_option(run):
    names = {name for f in (read_data, pt.Experiment, pt.analyze) for name in inspect.signature(f).parameters}
    text = run("analyze --help").out
    lacking = {name for name in names if f"--{name.replace('_', '-')}" not in text}
    assert lacking == {"path", "data", "experiment", "executor"}


def test_options_give_the_numbers_that_python_gives(run, studies):
    done = run(
        f"{ANALYZE} --covariates 'pay, gross' --treated 'letter, long' --categorical town --where 'age > 20' "
        "--missing-codes -99,-98 --lower-is-better --propensity 0.5 --seed 7 --num-repeats 2 --out out "
        f"--forest-options min.node.size=7 honesty=FALSE --rules cate column:age:lowest_first {QUICK}"
        " --progress"
    )
    assert done.status == 0, done.err
    assert "left]" in done.err
    frame = read_data("my trial.csv", where="age > 20", missing_codes=[-99, -98], categorical="town")
    roles = {"treated": "letter, long", "control": "none", "propensity": 0.5, "higher_is_better": False}
    experiment = pt.Experiment(frame, "y", "arm", ["age", "town", "pay, gross"], **roles)
    rules = ["cate", pt.rules.column("age", name="low_age", lowest_first=True)]
    forest_options = {"min_node_size": 7, "honesty": False}
    expected = pt.analyze(experiment, rules, 2, 20, "refit", 7, forest_options=forest_options, num_repeats=2)
    pd.testing.assert_frame_equal(studies[0].predictions, expected.predictions, check_exact=True)
    pd.testing.assert_frame_equal(studies[0].rate().table, expected.rate().table)


@pytest.mark.parametrize(
    ("typed", "higher"),
    [
        ("", True),
        ("--higher-is-better", True),
        ("--higher-is-better False", False),
        ("--no-higher-is-better", False),
    ],
)
def test_the_direction_under_each_spelling(run, monkeypatch, typed, higher):
    made = []
    monkeypatch.setattr(options, "study", lambda args, experiment: sys.exit(made.append(experiment)))
    run(f"{ANALYZE} --out out {typed}")
    assert made[0].higher_is_better is higher


def test_check_describes_the_columns_and_writes_nothing(run, data, no_fit):
    done = run(f"{ANALYZE} --categorical town --missing-codes age=18,19 --check --out out")
    lines = {line.split()[0]: line for line in done.out.splitlines() if line}
    assert done.status == 0 and "3 categories" in lines["town"]
    assert lines["age"].split()[-4:] == ["20", "to", "69", str((data["age"] < 20).sum())]
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("--outcome z", "--outcome names the column 'z'"),
        ("--covariates y", "also given as --covariates"),
        ("--treated cal", "Did you mean 'call'?"),
        ("--propensity 1.5", "--propensity must be"),
        ("--num-trees 3", "--num-trees must be a whole number"),
        ("--num-trees many", "--num-trees: invalid int"),
        ("--num-folds 2", "Raise --num-folds, or use --scheme refit."),
        ("--num_trees 50", "Did you mean '--num-trees'?"),
        ("--rules cat", "Did you mean 'cate'?"),
        ("--rules columns:age", "column:NAME"),
        ("--rules baseline_plus:column:y", "the outcome"),
        ("--forest-options mtry", "pairs such as"),
        ("--missing-codes -99 age=18", "not both"),
        ("--subgroups twon", "Did you mean 'town'?"),
        ("--higher-is-better maybe", "yes or no"),
        ("--out 'my trial.csv/out'", "is not a folder"),
        ("--out ''", "name is empty"),
    ],
)
def test_bad_input_is_named_before_the_fit(run, no_fit, typed, message):
    done = run(f"{ANALYZE} --out out {typed}")
    assert done.status == 2 and message in done.err and done.out == ""
    assert [path.name for path in Path().iterdir()] == ["my trial.csv"]


def test_someone_elses_report_stops_the_run_before_the_fit(run, no_fit):
    Path("report.html").write_text("mine")
    assert "'report.html', which this command did not write" in run(f"{ANALYZE} --out .").err
    assert Path("report.html").read_text() == "mine"


def test_the_reports_command_repeats_it_and_replaces_stale_tables(run, data):
    data.assign(y=data["y"].mask((data["arm"] == "none") & (data["age"] < 40))).to_csv(
        "my trial.csv", index=False
    )
    line = f"{ANALYZE} {QUICK} --propensity constant --rules column:age --out 'a b'"
    first = run(line)
    results = json.loads(Path("a b/results.json").read_text())
    assert results["data"]["file_sha256"] == hashlib.sha256(Path("my trial.csv").read_bytes()).hexdigest()
    assert f"warning: {results['warnings'][0]}\n" in first.err and "outcome is missing" in first.err
    assert first.out.splitlines()[-1] == f"Report: {Path('a b/report.html')}"

    again = results["command"].removeprefix("pygrf-targeting ")
    assert run(f"{again} --subgroups town").status == 0
    later = json.loads(Path("a b/results.json").read_text())
    assert later["tables"].pop("subgroups") and later["tables"] == results["tables"]


def test_a_dask_cluster_changes_no_number(run, studies):
    distributed = pytest.importorskip("distributed")
    line = f"{ANALYZE} {QUICK} --propensity constant --rules cate --out out"
    run(line)
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:
        assert run(f"{line} --scheduler {cluster.scheduler_address} --cache kept").status == 0
        assert cluster.workers[0].state.executed_count == 3  # the data, and two folds
    pd.testing.assert_frame_equal(studies[0].predictions, studies[1].predictions, check_exact=True)
    assert len(list(Path("kept").iterdir())) == 2


def test_without_dask_the_message_gives_the_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in run(f"{ANALYZE} --out out --scheduler unused").err


def test_the_demo_says_everywhere_that_it_is_simulated(run, monkeypatch):
    monkeypatch.setattr(demo, "fafsa_stand_in", lambda: fafsa_stand_in(num_rows=800))
    Path("pygrf-targeting-demo").mkdir()
    done = run(f"demo {QUICK}")
    report = Path(done.out.splitlines()[-1].removeprefix("Report: "))
    assert report == Path("pygrf-targeting-demo-2/report.html")
    for text in (
        done.out,
        report.read_text("utf-8").partition("<h1>")[0],
        (report.parent / "tables/rate.tex").read_text(),
    ):
        assert "Simulated data" in text


def test_the_real_demo_credits_its_data(run, studies):
    done = run(f"demo --data schoolrct {QUICK} --rules cate")
    assert "Bruhn" in done.out and "imulated" not in done.out
    aipw = studies[0].average_effect().table.set_index("method").loc["aipw"]
    assert aipw["estimate"] == pytest.approx(4.35, abs=0.4)  # grf's guide prints 4.35 (0.52)


def test_runtime_commands(run, monkeypatch):
    assert "grf 2.6.1 are ready" in run("runtime install").out
    assert ["grf", "2.6.1"] in [line.split() for line in run("runtime info").out.splitlines()]
    assert "not an empty folder" in run("runtime download .").err
    assert "download" in run("runtime").err

    def unavailable():
        raise pt.RuntimeUnavailableError("No R.")

    monkeypatch.setattr(runtime, "info", unavailable)
    assert vars(run("runtime info")) == {"status": 1, "out": "", "err": "error: No R.\n"}


def test_help_and_version_load_nothing_heavy(run):
    assert run("--version").out == f"pygrf-targeting {pt.__version__}\n"
    command = [sys.executable, "-X", "importtime", "-m", "pygrf_targeting", "analyze", "--help"]
    no_runtime = {**os.environ, "PYGRF_TARGETING_RUNTIME": "none"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=no_runtime)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in loaded and not loaded & {
        "matplotlib",
        "numba",
        "scipy",
        "statsmodels",
        "jinja2",
        "rattler",
    }


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_is_quiet_and_writes_nothing(tmp_path):
    line = f"{ANALYZE} --propensity constant --num-trees 900000 --progress --out out"
    with subprocess.Popen(
        [sys.executable, "-m", "pygrf_targeting", *shlex.split(line)],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as process:
        printed = b""
        while b"Growing" not in printed and process.poll() is None:
            printed += process.stderr.read1()
        time.sleep(0.2)  # tqdm first prints from its constructor, which cannot be interrupted cleanly
        process.send_signal(signal.SIGINT)
        printed += process.stderr.read()
    assert process.returncode == 130 and printed.endswith(b"Interrupted.\n") and b"Traceback" not in printed
    assert not (tmp_path / "out").exists()
