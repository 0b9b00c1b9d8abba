import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated import trial, trial_data

import pygrf_targeting as pt

STORED = Path(__file__).parent / "stored"


def test_every_kind_of_rule_survives_saving(tmp_path):
    predicted = pt.rules.predicted("enrolled")
    rules = [*pt.rules.NAMED, pt.rules.column("enrolled"), predicted, pt.rules.baseline_plus(predicted)]
    study, cohort = pt.analyze(trial(trial_data(300)), rules, 2, 30, "refit"), trial_data(80, seed=1)
    for policy in (study.policy_tree(), *(study.policy(name, share=0.3) for name in study.rules)):
        policy.save(tmp_path / "a.policy")
        loaded = pt.load_policy(tmp_path / "a.policy")
        assigned = loaded.assign(cohort[loaded.columns])
        assert assigned.equals(policy.assign(cohort)) and assigned.priority.notna().all()
        assert repr(loaded) == repr(policy)


@pytest.mark.parametrize("name", ["hybrid", "tree", "arms", "column"])  # format 1, but `column` is 2
def test_stored_files_still_assign_as_they_did(name):
    cohort = pd.read_csv(STORED / "cohort.csv")
    assigned = pt.load_policy(STORED / f"{name}.policy").assign(cohort)
    assert assigned.priority.tolist() == pytest.approx(cohort[f"{name}_priority"].tolist(), abs=1e-12)
    assert assigned.treat.tolist() == cohort[f"{name}_treat"].tolist()


def test_assigning_needs_no_r(tmp_path):
    code = (
        "import sys, pandas, psutil, pygrf_targeting as pt;"
        "print(pt.load_policy(sys.argv[1]).assign(pandas.read_csv(sys.argv[2])).treat.sum(),"
        "psutil.Process().children())"
    )
    command = [sys.executable, "-c", code, STORED / "hybrid.policy", STORED / "cohort.csv"]
    variables = os.environ | {"PYGRF_TARGETING_HOME": str(tmp_path), "PYGRF_TARGETING_RUNTIME": "system"}
    printed = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout
    assert printed.split() == [str(pd.read_csv(STORED / "cohort.csv").hybrid_treat.sum()), "[]"]


def test_a_damaged_file_is_refused_or_is_unharmed(tmp_path):
    whole, path = (STORED / "hybrid.policy").read_bytes(), tmp_path / "a.policy"
    cohort, refused = pd.read_csv(STORED / "cohort.csv"), 0
    expected = pt.load_policy(STORED / "hybrid.policy").assign(cohort)
    for position in np.random.default_rng(0).integers(0, len(whole), 60):
        for damaged in (
            whole[:position],
            whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                assert pt.load_policy(path).assign(cohort).equals(expected)
            except pt.InputError as error:
                refused += "damaged" in str(error)
    assert refused > 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format version 3.*Upgrade"),
        ({"policy": {"class": "Path", "fields": {}}}, "not a policy"),
    ],
)
def test_newer_and_foreign_files_are_refused(tmp_path, change, message):
    with zipfile.ZipFile(STORED / "tree.policy") as old, zipfile.ZipFile(tmp_path / "a.policy", "w") as new:
        new.writestr("policy.json", json.dumps(json.loads(old.read("policy.json")) | change))
    with pytest.raises(pt.InputError, match=message):
        pt.load_policy(tmp_path / "a.policy")


def test_a_users_own_rule_assigns_but_cannot_be_saved(tmp_path):
    class Oldest:
        name, is_effect = "oldest", False

        def fit(self, training):
            return self

        def priority(self, rows):
            return rows.covariates["x1"].to_numpy()

    data = trial_data(300)
    policy = pt.analyze(trial(data), [Oldest()], 2, 30, "refit").policy("oldest", count=1)
    assert policy.assign(data).treat.idxmax() == data.x1.idxmax()
    with pytest.raises(pt.InputError, match="cannot be saved"):
        policy.save(tmp_path / "a.policy")
    assert not list(tmp_path.iterdir())
