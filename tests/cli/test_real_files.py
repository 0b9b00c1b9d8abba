"""Published experiments, read as they come. The figures were computed outside the package."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

QUICK = "--num-trees 20 --scheme refit --num-folds 2 --rules cate"
# The file: its options, then the method, estimate, standard error and rows analysed.
FILES = {
    "social_pressure.csv.gz": (
        "--outcome voted --treatment treatment --treated Neighbors --control Control --cluster hh_id "
        "--covariates sex,g2000,p2004 --propensity constant",
        ("mean_difference", "0.081310", "0.00337", 229_444),
    ),
    "hillstrom.csv": (
        "--outcome visit --treatment segment --treated 'Womens E-Mail' --control 'No E-Mail' "
        "--propensity 0.5 --covariates recency,history_segment,history,mens,womens,zip_code,newbie,channel",
        ("mean_difference", "0.04523", "0.00323", 42_693),
    ),
    "ballot_secrecy.dta": (
        "--outcome vs_12_update --treatment treat --covariates age_corrected,female,milwaukee "
        "--where 'post08reg == 0' --propensity constant",
        ("mean_difference", "0.011", "0.007", 10_200),
    ),
    "star.sav": (
        "--outcome gktmathss --treatment gkclasstype --treated 'small class' --control 2,3 --strata gkschid "
        "--cluster gktchid --covariates gender,race,birthyear,gkfreelunch,gksurban --one-arm-strata pool",
        ("unadjusted", "7.94", None, None),
    ),
    "oregon.csv": (
        "--outcome doc_num --treatment selected --strata numhh --cluster household_id --covariates numhh",
        ("unadjusted", "0.24897", None, None),
    ),
    "sti testing.xls": (
        "--sheet 2 --outcome anytest --treatment group "
        "--covariates age,gender,msm,ethnicgrp,partners,imd_decile",
        ("mean_difference", f"{439 / 921 - 173 / 818:.9f}", None, 921 + 818),
    ),
    "thornton_hiv.dta": (
        "--outcome got --treatment any --covariates distvct,age,hiv2004",
        ("mean_difference", "0.450552", "0.0209", 2834),
    ),
}


@pytest.mark.parametrize("file", FILES)
def test_a_real_file_gives_its_known_difference(run, real_data, file):
    options, (method, estimate, std_error, rows) = FILES[file]
    done = run(f"analyze {shlex.quote(str(real_data / file))} {options} {QUICK} --out out")
    assert done.status == 0, done.err
    found = pd.read_csv("out/tables/average_effect.csv", index_col="method").loc[method]
    for column, known in (("estimate", estimate), ("std_error", std_error)):
        if known:
            assert f"{found[column]:.{len(known.partition('.')[2])}f}" == known
    if rows:
        assert len(pd.read_parquet("out/predictions.parquet")) == rows
    assert done.out.splitlines()[0] in Path("out/report.html").read_text("utf-8")
