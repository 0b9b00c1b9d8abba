"""One simulated experiment with every kind of column that grf's forests need."""

import numpy as np
import pandas as pd
import pytest

from pygrf_targeting import grf


@pytest.fixture(scope="session")
def data():
    random, n = np.random.default_rng(20), 400
    x1, x2 = random.normal(size=(2, n))
    z = random.integers(2, size=n)
    w = (random.random(n) < 0.15 + 0.7 * z).astype(int)
    arm, dose = random.integers(3, size=n), random.normal(size=n)
    lasts, watched = random.exponential(1 + w * (x1 > 0)), random.exponential(6, n)
    columns = {
        "x1": x1,
        "x2": x2.astype(np.float32).astype(float),  # exact as Float32 too
        "count": random.integers(8, size=n),
        "flag": random.integers(2, size=n),
        "region": random.integers(3, size=n),
        "gap": random.random(n) < 0.2,
        "y": x2 + 2 * w * (x1 > 0) + 0.5 * arm + dose * x1 + random.normal(size=n),
        "y2": x1 + random.normal(size=n),
        "w": w,
        "z": z,
        "arm": arm,
        "dose": dose,
        "time": np.minimum(lasts, watched).round(1),
        "event": lasts <= watched,
        "weight": random.uniform(0.5, 2, n),
        "cluster": random.permutation(np.repeat(np.arange(80) * 7 + 3, [4, 6] * 40)),
    }
    return pd.DataFrame(columns, index=pd.Index(random.permutation(n) + 1000, name="person"))


@pytest.fixture(scope="session")
def X(data):
    return data[["x1", "x2", "count"]]


@pytest.fixture(scope="session")
def forest(data, X):
    return grf.causal_forest(X, data.y, data.w, W_hat=0.5, num_trees=80, seed=7)


@pytest.fixture(scope="session")
def plain_r(data, rscript, tmp_path_factory):
    """Run a parity script on the data. Returns its folder, and a function that reads one of its results."""

    def run(script, cases=()):
        folder = tmp_path_factory.mktemp("parity")
        data.to_numpy(float).ravel(order="F").tofile(folder / "data.bin")
        (folder / "columns.txt").write_text("".join(f"{name}\n" for name in data))
        (folder / "cases.txt").write_text("".join(f"{case}\n" for case in cases))
        rscript(script, folder)
        return folder, lambda name: np.fromfile(folder / f"{name}.bin")

    return run
