"""Published experiments, read as they come. The figures were computed outside the package."""

import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

QUICK = "--num-trees 20 --scheme refit --num-folds 2 --rules cate"
FILES = tomllib.loads(Path(__file__).with_name("real_files.toml").read_text("utf-8"))


@pytest.mark.parametrize("file", FILES)
def test_a_real_file_gives_its_known_difference(run, real_data, file):
    known = FILES[file]
    done = run(f"analyze {shlex.quote(str(real_data / file))} {known['options']} {QUICK} --out out")
    assert done.status == 0, done.err
    found = pd.read_csv("out/tables/average_effect.csv", index_col="method").loc[known["method"]]
    for column in known.keys() & {"estimate", "std_error"}:
        assert f"{found[column]:.{len(known[column].partition('.')[2])}f}" == known[column]
    if "rows" in known:
        assert len(pd.read_parquet("out/predictions.parquet")) == known["rows"]
    assert done.out.splitlines()[0] in Path("out/report.html").read_text("utf-8")
