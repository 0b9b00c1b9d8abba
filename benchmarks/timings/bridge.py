"""What calling grf through Python costs, beside plain R."""

import os
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measuring import measured, rscript, seconds

from pygrf_targeting import grf, runtime

COLUMNS = 20
PLAIN_FIT = """
library(grf)
data <- matrix(readBin("data.bin", "double", 1e9), nrow = {rows})
X <- data[, -(1:2)]
cat(system.time(causal_forest(X, data[, 1], data[, 2], num.trees = {trees}, seed = 1))[["elapsed"]])
"""
PREDICT_IN_R = """
function(forest, row, times) system.time(for (i in seq_len(times)) predict(forest, row))[["elapsed"]]
"""


def experiment(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, COLUMNS))).add_prefix("x")
    W = random.integers(2, size=rows)
    return X, X.x1 + W * (X.x0 > 0) + random.normal(size=rows), W


def gigabytes(*processes):
    return sum(process.memory_info().rss for process in processes) / 1e9


def fit(scale):
    rows, trees = int(10_000 * scale), 400
    X, Y, W = experiment(rows)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([Y, W, X]).ravel(order="F").tofile(Path(folder, "data.bin"))
        Path(folder, "fit.R").write_text(PLAIN_FIT.format(rows=rows, trees=trees))
        for _ in range(3):
            theirs.append(float(rscript("fit.R", folder=folder)))
            ours.append(seconds(lambda: grf.causal_forest(X, Y, W, num_trees=trees, seed=1)))
    ours, theirs = np.median(ours), np.median(theirs)
    found = f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.2f} times as fast"
    return f"Causal forest, {rows:,} rows, {trees} trees, beside `Rscript`", found, "1 or more"


def warm_call(scale):
    X, Y, W = experiment(300)
    forest, row, times = grf.causal_forest(X, Y, W, num_trees=10, seed=1), X[:1], int(500 * scale)
    in_r = forest.call(PREDICT_IN_R, row.to_numpy(), times)[0] / times
    added = seconds(lambda: [forest.predict(row) for _ in range(times)]) / times - in_r
    bare = seconds(lambda: runtime.main_worker().call("identity", 1), times)
    found = f"{1000 * added:.1f} ms ({1000 * bare:.2f} ms for a bare call)"
    return f"Time added to `predict` on a row of {COLUMNS} columns", found, "under 5 ms"


def crossing(scale):
    X, Y, W = experiment(int(1_000_000 * scale))
    forest = grf.causal_forest(X[:300], Y[:300], W[:300], num_trees=10, seed=1)
    taken = seconds(lambda: runtime.main_worker().call("dim", forest.labels.encode(X)[0]), 3)
    return (
        f"Encoding {len(X):,} rows by {COLUMNS} columns and sending them to R",
        f"{taken:.2f} s",
        "under 1 s",
    )


def prediction_memory(scale):
    X, Y, W = experiment(int(1_000_000 * scale))
    forest = grf.causal_forest(X[:2000], Y[:2000], W[:2000], num_trees=200, seed=1)
    before = gigabytes(psutil.Process(), *psutil.Process().children())
    with measured() as run:
        forest.predict(X)
    found = f"{run.gigabytes - before:.2f} GB, in {run.seconds:.0f} s"
    return (
        f"Extra memory, Python and R together, to predict {len(X):,} rows with 200 trees",
        found,
        "under 1 GB",
    )


def repeated_fits(scale):
    X, Y, W = experiment(1000)
    worker, sizes = psutil.Process(runtime.main_worker().pid), []
    for seed in range(int(200 * scale)):
        grf.causal_forest(X, Y, W, Y_hat=0, W_hat=0.5, num_trees=200, seed=seed)
        sizes.append(gigabytes(worker))
    found = ", ".join(f"{quarter.max():.2f}" for quarter in np.array_split(sizes, 4))
    return f"R's peak memory in each quarter of {len(sizes)} fits", f"{found} GB", "flat"


def threads(scale):
    X, Y, W = experiment(500)
    seeds = range(int(40 * scale))

    def predictions(seed):
        return grf.causal_forest(X, Y, W, W_hat=0.5, num_trees=60, seed=seed).predict(X[:50])

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(predictions, seeds))
    same = sum(found.equals(predictions(seed)) for seed, found in zip(seeds, together, strict=True))
    return "Fits from 8 threads that equal those made in turn", f"{same} of {len(seeds)}", "all"


def interruption(scale):
    X, Y, W = experiment(int(25_000 * scale))
    start = time.perf_counter()
    threading.Timer(2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        grf.causal_forest(X, Y, W, num_trees=100_000, seed=1)
    except KeyboardInterrupt:
        grf.grf_options()
    found = f"{time.perf_counter() - start - 2:.2f} s"
    return f"From Ctrl-C in a fit on {len(X):,} rows to the next answer from R", found, "under 1 s"


def bridge(options):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    for measure in (fit, warm_call, crossing, prediction_memory, repeated_fits, threads, interruption):
        runtime.shutdown()  # so that no measure gains from memory that an earlier one left
        runtime.info()
        yield dict(zip(["Measure", "Result", "Aim"], measure(options.scale), strict=True))
