"""Saving, loading, pickling and handing over to R."""

import copy
import os
import pickle
import signal

import joblib
import numpy as np
import pandas as pd
import pytest

from pygrf_targeting import grf, runtime
from pygrf_targeting.core.errors import InputError, WorkerDiedError

HOSTILE = 'a"); stop("run'


@pytest.fixture(scope="module")
def labelled(data, X):
    return X.assign(**{HOSTILE: data.region.map({0: "é", 1: "b", 2: HOSTILE})})


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 805, 2),
        pd.Index([f"id {number}" for number in range(400)], name="row"),
        pd.date_range("2020-01-01", periods=400, tz="UTC"),
        pd.MultiIndex.from_product([range(200), ["a", "b"]], names=["home", "member"]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_a_loaded_forest_has_the_same_numbers_and_labels(data, labelled, index, tmp_path):
    X, data = labelled.set_axis(index), data.set_axis(index)
    forest = grf.causal_forest(X, data.y, data.w, num_trees=60, seed=1)
    forest.save(path := tmp_path / "my forêt.rds")
    for twin in (grf.load_forest(path), pickle.loads(pickle.dumps(forest)), copy.deepcopy(forest)):
        assert twin.labels.encoding == forest.labels.encoding
        pd.testing.assert_frame_equal(twin.predict(), forest.predict(), check_exact=True, check_freq=False)
        assert twin.predict(X.iloc[:9, ::-1]).equals(forest.predict(X[:9]))
        assert grf.best_linear_projection(twin, X.x1).table.equals(
            grf.best_linear_projection(forest, X.x1).table
        )


def test_row_labels_of_mixed_types_are_saved_as_text(data, X, tmp_path):
    X = X.set_axis(["first", *range(399)])
    grf.regression_forest(X, data.y.to_numpy(), num_trees=60, seed=1).save(tmp_path / "forest.rds")
    assert list(grf.load_forest(tmp_path / "forest.rds").index[:2]) == ["first", "0"]


def test_saving_and_loading_refuse_bad_paths(forest, tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        forest.save(tmp_path / "absent" / "forest.rds")
    with pytest.raises(InputError, match="no file"):
        grf.load_forest(tmp_path / "forest.rds")
    (tmp_path / "text.rds").write_text("hello")
    runtime.main_worker().call("saveRDS", 1, str(tmp_path / "number.rds"))
    for name in ("text.rds", "number.rds"):
        with pytest.raises(InputError, match="is not a grf forest"):
            grf.load_forest(tmp_path / name)


def test_plain_r_reads_saved_forests_and_reproduces_exported_ones(data, labelled, rscript, tmp_path):
    d, X, small = data, labelled, {"num_trees": 60, "seed": 3}
    forests = [
        grf.causal_forest(X, d.y, d.w, W_hat=0.5, clusters=d.cluster, alpha=0.1 / 3, **small),
        grf.multi_arm_causal_forest(X, d[["y", "y2"]], X[HOSTILE].to_numpy()[::-1], **small),
        grf.survival_forest(X, d.time, d.event, failure_times=np.arange(12) / 7, **small),
        grf.boosted_regression_forest(X, d.y, sample_weights=d.weight, boost_steps=2, num_trees=60),
        grf.merge_forests([grf.quantile_forest(X, d.y, num_trees=40, seed=seed) for seed in (1, 100)]),
        grf.merge_forests(
            [
                grf.causal_survival_forest(
                    X, d.time, d.w, d.event, W_hat=e, horizon=1, num_trees=40, seed=seed
                )
                for seed, e in ((1, 0.5), (100, 0.4))
            ]
        ),
    ]
    for number, forest in enumerate(forests):
        script = forest.export_r(tmp_path / f"forest {number}")
        assert "stop(" not in script.read_text()
        forest.save(script.with_name("saved.rds"))
    (driver := tmp_path / "all.R").write_text(
        """for (folder in Sys.glob("forest *")) {
          source(file.path(folder, "reproduce.R"), chdir = TRUE)
          writeBin(c(predictions), file.path(folder, "grown.bin"))
          saved <- readRDS(file.path(folder, "saved.rds"))
          writeBin(c(predict(saved)$predictions), file.path(folder, "read.bin"))
        }"""
    )
    assert rscript(driver, cwd=tmp_path).count("are identical to the original's") == len(forests)
    for number, forest in enumerate(forests):
        expected = forest.predict()["predictions"].to_numpy().ravel(order="F")
        for name in ("grown.bin", "read.bin"):
            np.testing.assert_array_equal(np.fromfile(tmp_path / f"forest {number}" / name), expected)
    with pytest.raises(InputError, match="already exists"):
        forests[0].export_r(tmp_path / "forest 1")


def test_joblib_carries_forests_there_and_back(forest, X):
    def merged_alone(piece):
        return os.getpid(), grf.merge_forests([piece])

    [(pid, back)] = joblib.Parallel(2)([joblib.delayed(merged_alone)(forest)])
    joblib.externals.loky.get_reusable_executor().shutdown()
    assert pid != os.getpid()
    assert back.predict(X[:9]).equals(forest.predict(X[:9]))


def test_a_forest_of_a_dead_worker_says_so_and_its_file_still_works(data, X, tmp_path, monkeypatch):
    doomed = runtime.Worker(runtime.locate())
    with monkeypatch.context() as patch:
        patch.setattr(runtime, "main_worker", lambda: doomed)
        forest = grf.regression_forest(X, data.y, num_trees=60, seed=1)
    expected = forest.predict()
    forest.save(tmp_path / "forest.rds")
    os.kill(doomed.pid, signal.SIGKILL)
    with pytest.raises(WorkerDiedError, match=r"forests are gone.*`forest\.save`"):
        forest.predict()
    doomed.close()
    assert grf.load_forest(tmp_path / "forest.rds").predict().equals(expected)
