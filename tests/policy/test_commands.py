import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import pygrf_targeting as pt
from pygrf_targeting.cli import main

STORED = Path(__file__).parent / "stored"
IDS = ["007", "=1+1", "12345678901234567890", "1e5", "NA"]
ROLES = "--outcome y --treatment w --covariates x1,x2 --propensity 0.5 --num-trees 36 --num-folds 4"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, cohort):
    monkeypatch.chdir(tmp_path)
    shutil.copy(STORED / "tree.policy", ".")
    pd.read_csv(STORED / "cohort.csv").head().assign(id=IDS).to_csv("next.csv", index=False)
    cohort.assign(x1=cohort.x1.mask(cohort.index % 9 == 0, -99)).to_csv("trial.csv", index=False)


def run(line):
    return main(line.split())


def test_ids_stay_text_in_every_format():
    for ending in ("csv", "xlsx", "dta", "parquet"):
        assert run(f"assign tree.policy next.csv --keep id,x1 --out list.{ending}") == 0
    written = pd.read_csv("list.csv", dtype={"id": str}, keep_default_na=False)
    assert written.id.tolist() == ["007", "'=1+1", *IDS[2:]]
    assert written.treat.tolist() == pd.read_csv("next.csv").tree_treat.tolist()
    assert pd.read_parquet("list.parquet").id.tolist() == IDS
    stata = pyreadstat.read_dta("list.dta")[0]
    assert (stata.id.tolist(), stata.treat.tolist()) == (IDS, written.treat.tolist())
    cells = openpyxl.load_workbook("list.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in IDS]


def test_a_stata_list_merges_with_its_stata_cohort():
    cohort = pd.read_csv(STORED / "cohort.csv").head()
    ids = {"id": [1, 2, 3, 4, 123_456_789_012.0], "name": ["Zoë", "", "b", "c", "d"]}
    cohort.assign(**ids).to_stata("next.dta", version=118)
    assert run("assign tree.policy next.dta --keep id,name --out list.dta") == 0
    assert pyreadstat.read_dta("list.dta")[0][list(ids)].to_dict("list") == ids
    assert run("assign tree.policy next.dta --keep name --where x1<0.52 --only-treated --out none.dta") == 0
    assert pd.read_stata("none.dta").empty


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("--out ./next.csv --overwrite", "is an input"),
        ("--out trial.csv", "add --overwrite"),
        ("--out list.csv --keep idd", "Did you mean 'id'"),
        ("--out list.csv --per-group", "--assign-by"),
        ("--out list.doc", "ends in .csv"),
    ],
)
def test_a_refused_list_changes_nothing(capsys, rest, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(f"assign tree.policy next.csv {rest}") == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("--share 0.5", "Add --save-policy"),
        ("--save-policy cate", "Say how many"),
        ("--save-policy tree --share 0.5", "does not apply to a tree"),
        ("--save-policy cate --share 0.5 --assign-by household", "Declare"),
        ("--save-policy cate --cost prize", "Did you mean 'price'"),
    ],
)
def test_wrong_terms_are_found_before_any_forest(capsys, rest, message):
    assert run(f"analyze trial.csv {ROLES} --out out {rest}") == 2
    printed = capsys.readouterr().err
    assert message in printed and "Analysing" not in printed


def test_from_an_experiment_to_a_list_with_the_same_missing_codes(cohort):
    terms = "--rules cate --save-policy cate --count 40"
    assert run(f"analyze trial.csv {ROLES} --missing-codes -99 --out out {terms}") == 0
    assert run("assign out/cate.policy trial.csv --out list.csv") == 0
    written = pd.read_csv("list.csv")
    expected = pt.load_policy("out/cate.policy").assign(
        cohort.assign(x1=cohort.x1.mask(cohort.index % 9 == 0))
    )
    assert written.priority.tolist() == pytest.approx(expected.priority.tolist())
    assert written.treat.sum() == 40 and written.row.tolist() == list(range(1, 1501))


def test_from_several_arms_to_a_list_of_households(cohort):
    arm = np.where(cohort.w == 0, "none", np.where(cohort.household % 3 == 0, "call", "letter"))
    cohort.assign(w=arm).to_csv("arms.csv", index=False)
    terms = "--cost letter=1,call=2.5 --spend 200 --assign-by household --cost-per group --cluster household"
    assert run(f"arms arms.csv {ROLES} --control none {terms} --out out") == 0
    assert run("assign out/arms.policy arms.csv --out list.csv --per-group --only-treated") == 0
    written = pd.read_csv("list.csv")
    assert written.household.is_unique and 197.5 <= written.cost.sum() <= 200
    assert written.cost.tolist() == written.arm.map({"letter": 1, "call": 2.5}).tolist()
    assert written.rows.tolist() == cohort.household.value_counts()[written.household].tolist()


def test_a_tree_that_would_take_too_long_still_leaves_the_report():
    assert run(f"analyze trial.csv {ROLES} --out out --save-policy tree --depth 3 --max-minutes 1e-9") == 2
    assert Path("out/report.html").is_file()
    assert not list(Path("out").glob("*.policy"))
