"""Policies against a known truth, and their speed beside grf and StatsPAI."""

import json
import subprocess
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import seconds

import pygrf_targeting as pt
from pygrf_targeting import grf
from pygrf_targeting.crossfit.forests import Grower, Resources
from pygrf_targeting.policy.scorers import leaf_sums
from pygrf_targeting.policy.tree import arms_of, leaves_of
from pygrf_targeting.policy.tree_search import TreeSearch

COST = 0.4
PEER_SECONDS = 30
COVARIATES = ["x1", "x2", "x3", "x4", "x5"]
PEER = """
import json, sys, time
import numpy as np
from statspai.policy_learning._exact_tree import exact_policy_tree
data = np.load(sys.argv[1])
started = time.perf_counter()
tree = exact_policy_tree(data[:, :-1], data[:, -1], max_depth=2, min_leaf_size=1)
def total(node):
    if node["type"] == "leaf":
        return node["action"] * node["value"] * node["n"]
    return total(node["left"]) + total(node["right"])
print(json.dumps([time.perf_counter() - started, total(tree)]))
"""


def simulate(seed, num_rows=4000):
    """The effect is 2.5 x1 - 1, so it passes the cost at x1 = 0.56. Treatment depends a little on x2."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.uniform(0, 1, (num_rows, 5)), columns=COVARIATES)
    data["effect"] = 2.5 * data.x1 - 1
    data["w"] = (random.uniform(size=num_rows) < 1 / (1 + np.exp(-0.6 * data.x2))).astype(int)
    data["y"] = data.x3 + np.sin(3 * data.x4) + data.w * data.effect + random.normal(0, 0.5, num_rows)
    return data


def true_values(num_trees):
    train, test = simulate(0), simulate(1)
    study = pt.analyze(pt.Experiment(train, "y", "w", COVARIATES), "cate", num_trees=num_trees)
    net = (test.effect - COST).to_numpy()
    threshold, tree = study.policy("cate", cost=COST), study.policy_tree(2, cost=COST, min_leaf=200)
    yield "True net gain, oracle", f"{np.maximum(net, 0).mean():.4f}"
    for name, policy in (("threshold policy", threshold), ("tree of depth 2", tree)):
        row = policy.table.set_index("measure").loc["net_gain"]
        true = np.mean(policy.assign(test).treat * net)
        yield f"True net gain, {name}", f"{true:.4f} (reported {row.estimate:.4f}, error {row.std_error:.4f})"
    names = tree.scorer.encoding.names
    cuts = {
        split.threshold
        for _, path in leaves_of(tree.scorer.tree)
        for split, _ in path
        if names[split.column] == "x1"
    }
    yield "The tree's cuts of x1 (best: 0.56)", ", ".join(map(str, sorted(cuts)))
    shares = np.arange(1, len(net) + 1) / len(net)
    gain = np.cumsum(net[np.argsort(-threshold.assign(test).priority.to_numpy())]) / len(net)
    reported = study.net_value_curves(cost=COST).qini.table.estimate[0]
    yield (
        "True Qini coefficient",
        f"{np.trapezoid(gain - shares * net.mean(), shares):.4f} (reported {reported:.4f})",
    )
    with tempfile.TemporaryDirectory() as folder:
        threshold.save(path := Path(folder, "cate.policy"))
        loaded, one_row = pt.load_policy(path), test.head(1)
        yield f"Saved policy of {num_trees:,} trees", f"{path.stat().st_size / 1e6:.0f} MB"
    yield "Assigning one row, warm", f"{1000 * seconds(lambda: loaded.assign(one_row), 20):.1f} ms"


def prediction_speed(num_trees, num_rows):
    train, new = simulate(0), simulate(1, num_rows)[COVARIATES].to_numpy()
    x, y, w = train[COVARIATES].to_numpy(), train.y.to_numpy(), train.w.to_numpy(float)
    mean, chance = np.full(len(y), y.mean()), np.full(len(y), w.mean())
    theirs = grf.causal_forest(
        x, y, w, Y_hat=mean, W_hat=chance, num_trees=num_trees, ci_group_size=1, seed=1
    )
    grower = Grower(x, np.arange(len(y)), num_trees, 1, Resources(2))
    ours, _ = grower.causal(y, w, mean, chance, np.ones(len(y)))

    def predict():
        return ours.predict_from(leaf_sums(ours, new))

    yield (
        "Largest difference from grf's predictions",
        f"{np.abs(predict() - theirs.predict(new).predictions).max():.1e}",
    )
    fast, slow = seconds(predict, 2), seconds(lambda: theirs.predict(new))
    yield (
        f"Predicting {num_rows:,} rows, all cores",
        f"{fast:.2f} s against grf's {slow:.2f} s: {slow / fast:.1f} times faster",
    )


def tree_speed(num_rows, peer_python):
    def problem(size):
        random = np.random.default_rng(0)
        design = random.random((size, 10))
        return design, np.column_stack([np.zeros(size), design[:, 0] - 0.5 + random.normal(size=size)])

    (design, rewards), large = problem(num_rows), problem(10 * num_rows)
    fast = seconds(lambda: TreeSearch(design, rewards).best_tree(2), 3)
    slow = seconds(lambda: TreeSearch(*large).best_tree(2), 2)
    yield f"Tree of depth 2, {num_rows:,} rows by 10, one core", f"{fast:.3f} s"
    yield "Ten times the rows", f"{slow:.2f} s: {slow / fast:.1f} times as long"
    if peer_python:
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "data.npy"), np.column_stack([design, rewards[:, 1]]))
            try:
                printed = subprocess.check_output([peer_python, "-c", PEER, path], timeout=PEER_SECONDS)
            except subprocess.TimeoutExpired:  # ten seconds are allowed for starting it
                yield (
                    "StatsPAI's exact tree",
                    f"stopped after {PEER_SECONDS} s: over {(PEER_SECONDS - 10) / fast:.0f} times as long",
                )
                return
        peer, value = json.loads(printed)
        gap = arms_of(TreeSearch(design, rewards).best_tree(2), design) @ rewards[:, 1] - value
        yield (
            "StatsPAI's exact tree",
            f"{peer:.1f} s: {peer / fast:.0f} times as long; total rewards differ by {abs(gap):.0e}",
        )


def policies(options):
    trees, rows = int(3000 * options.scale), int(10_000 * options.scale)
    for measure, result in chain(
        true_values(trees), prediction_speed(trees, rows), tree_speed(rows, options.statspai)
    ):
        yield {"Measure": measure, "Result": result}
