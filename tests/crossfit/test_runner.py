"""Threads, caches and executors change how the work is done, and never a number."""

import itertools
import multiprocessing
import os
import shutil
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
import simulated
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import pygrf_targeting as pt
from pygrf_targeting import replication
from pygrf_targeting.crossfit import cache, runner
from pygrf_targeting.crossfit.block_task import BlockTask
from pygrf_targeting.crossfit.forests import Grower
from pygrf_targeting.crossfit.sample import Sample

EXPERIMENT = simulated.trial(simulated.trial_data(300), propensity=None)


def run(experiment=EXPERIMENT, rules="cate", **options):
    study = pt.analyze(experiment, rules, **{"num_trees": 36, "num_folds": 4, **options})
    return study.predictions.assign(rho=study.diagnostics().table.rho[0])


@pytest.fixture(scope="module")
def expected():
    return run(num_threads=1)


@pytest.fixture
def grown(monkeypatch):
    """The blocks that are really grown."""
    tasks, original = [], BlockTask.run

    def counted(task, *arguments):
        tasks.append(task)
        return original(task, *arguments)

    monkeypatch.setattr(BlockTask, "run", counted)
    return tasks


@pytest.fixture
def forests(monkeypatch):
    """The kinds of forest that grf is really asked for."""
    kinds, original = [], Grower._grow_in_r

    def counted(grower, kind, *arguments):
        kinds.append(kind)
        return original(grower, kind, *arguments)

    monkeypatch.setattr(Grower, "_grow_in_r", counted)
    return kinds


@pytest.fixture
def sent(monkeypatch):
    """The samples that this process pickles."""
    samples = []
    monkeypatch.setattr(Sample, "__getstate__", lambda sample: samples.append(sample) or vars(sample), False)
    return samples


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_any_number_of_threads_or_processes_gives_the_same_bits(expected, sent):
    assert_same(run(num_threads=2), expected)
    with ThreadPoolExecutor(2) as threads:
        assert_same(run(executor=threads, num_threads=3), expected)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert_same(run(executor=processes), expected)
    assert len(sent) == 2  # for the propensities, and for all the blocks


def test_the_threads_of_numpys_linear_algebra_change_no_priority_or_mean(tmp_path):
    experiment = simulated.trial(simulated.trial_data(30_000), covariates=["kind", "enrolled"])

    def tables(threads):
        with threadpool_limits(threads):
            study = pt.analyze(experiment, "hybrid_logit", num_folds=4, num_trees=20, cache=tmp_path)
            results = [
                *(study.average_effect(), study.calibration(), study.verdict(), study.balance()),
                study.moderator("enrolled", "hybrid_logit"),
                study.net_value_curves(cost=0.1, shares=0.5).qini,
            ]
            return [study.predictions, *(result.table for result in results)]

    for found, wanted in zip(tables(3), tables(1), strict=True):
        assert_same(found, wanted)


def dask_cluster(num_workers):
    local = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    return LocalCluster(n_workers=num_workers, threads_per_worker=1, **local)


@pytest.fixture
def mishaps(monkeypatch):
    """By the number of results that a cache has taken: what then happens. Each is removed as it does."""
    planned, taken, original = {}, itertools.count(), cache.Cache.fetch

    def fetch(*arguments):
        planned.pop(next(taken), lambda: None)()
        return original(*arguments)

    monkeypatch.setattr(cache.Cache, "fetch", fetch)
    return planned


def test_dask_gives_the_same_bits_though_r_and_then_every_worker_is_killed(expected, sent, mishaps, tmp_path):
    with dask_cluster(2) as cluster, Client(cluster) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        mishaps[3] = lambda: [r.kill() for worker in workers for r in worker.children()]
        mishaps[12] = lambda: [worker.kill() for worker in workers]
        assert_same(run(executor=client, cache=tmp_path), expected)
    assert not mishaps
    assert len(sent) == 2


def test_a_dask_cluster_is_waited_for_and_its_loss_explained(mishaps, tmp_path, capsys):
    def start_late():
        while "no workers yet" not in capsys.readouterr().err:
            time.sleep(0.01)
        cluster.scale(1)

    with ExitStack() as impatience, dask_cluster(0) as cluster, Client(cluster) as client:
        threading.Thread(target=start_late, daemon=True).start()
        mishaps[2] = lambda: cluster.sync(cluster.scheduler.close)
        with pytest.raises(pt.WorkerDiedError, match="lost its workers or its scheduler"):
            run(executor=client, cache=tmp_path)
        impatience.enter_context(dask.config.set({"distributed.comm.timeouts.connect": 1}))  # for closing
    assert len(list(tmp_path.iterdir())) >= 2
    with pytest.raises(pt.InputError, match="Dask client that is closed"):
        run(executor=client)


def test_a_worker_with_other_software_is_refused_and_leaves_nothing_in_the_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_package_version", lambda: "9.9")  # a spawned worker does not inherit this
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes,
        pytest.raises(pt.RuntimeUnavailableError, match=r"has pygrf_targeting .*this machine has 9\.9"),
    ):
        run(executor=processes, cache=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bad", [{"cache": ""}, {"cache": True}, {"executor": ProcessPoolExecutor}])
def test_a_cache_without_a_name_or_an_executors_class_is_refused(bad):
    with pytest.raises(pt.InputError, match=f"`{next(iter(bad))}` must"):
        run(**bad)


def test_a_cache_resumes_repairs_itself_and_serves_new_rules(expected, grown, tmp_path):
    assert_same(run(cache=tmp_path), expected)
    assert len(grown) == 36

    blocks = sorted(tmp_path.glob("*.npz"), key=lambda path: path.stat().st_size)[1:]
    blocks[0].unlink()
    blocks[1].write_bytes(blocks[1].read_bytes()[:500])
    damaged = bytearray(blocks[2].read_bytes())
    damaged[len(damaged) // 2] ^= 1
    blocks[2].write_bytes(damaged)
    assert_same(run(cache=tmp_path), expected)
    assert len(grown) == 39

    assert_same(run(rules=["cate", "hybrid_logit"], cache=tmp_path).drop(columns="hybrid_logit"), expected)
    assert len(grown) == 39


def test_no_forest_of_a_rule_or_a_policy_is_grown_twice(forests, tmp_path):
    rules = ["cate_from_baseline", pt.rules.baseline_plus(pt.rules.predicted("x2"))]

    def results(rules, **options):
        study = pt.analyze(EXPERIMENT, rules, num_trees=20, num_folds=2, scheme="refit", **options)
        policies = [study.policy(name, share=0.5).assign(EXPERIMENT.data) for name in study.rules]
        return pd.concat([study.predictions, *policies], axis=1)

    uncached = results(rules)
    in_all = len(forests)
    results(rules[:1], cache=tmp_path, num_threads=1)
    assert_same(results(rules, cache=tmp_path, num_threads=2), uncached)
    assert len(forests) == 2 * in_all
    assert_same(results(rules, cache=tmp_path), uncached)
    assert len(forests) == 2 * in_all


def test_no_forest_of_several_arms_is_grown_twice(forests, tmp_path):
    data = EXPERIMENT.data.assign(w=EXPERIMENT.data.index % 3)
    experiment = simulated.trial(data, propensity="constant", treated=[1, 2], control=0)

    def assigned():
        return pt.analyze_arms(experiment, 4, 20, cache=tmp_path).policy(cost=0.01).assign(data)

    first = assigned()
    forests.clear()
    assert_same(assigned(), first)
    assert not forests


@pytest.mark.parametrize("name", pt.rules.NAMED)
def test_a_policy_grows_the_forests_that_its_rule_reads_and_no_others(name):
    rule = pt.rules.NAMED[name]
    study = pt.analyze(EXPERIMENT, rule, num_trees=20, num_folds=2, scheme="refit")
    training, rows = study.second_stage.split(study.first_stage, 0)
    for prediction in ("baseline", "effect"):
        shuffled = (
            replace(part, **{prediction: getattr(part, prediction)[::-1]}) for part in (training, rows)
        )
        changed = rule.fit(next(shuffled)).priority(next(shuffled)) != rule.fit(training).priority(rows)
        assert changed.any() == (getattr(study.policy(name, share=0.5).scorer, prediction) is not None)


def test_a_policy_on_the_baseline_grows_no_causal_forest(forests):
    study = pt.analyze(EXPERIMENT, ["logit_baseline", "hybrid_logit"], num_trees=20, num_folds=4)
    forests.clear()
    study.policy("logit_baseline", share=0.5)
    assert forests == ["regression_forest"]
    study.policy("hybrid_logit", share=0.5)
    assert forests == ["regression_forest", "regression_forest", "causal_forest"]


def test_a_study_outlives_its_cache_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = pt.analyze(EXPERIMENT, "cate", num_trees=20, num_folds=2, scheme="refit", cache="kept")
    shutil.rmtree("kept")
    monkeypatch.chdir(tmp_path.parent)
    study.policy("cate", share=0.5)
    assert len(list((tmp_path / "kept").iterdir())) == 2


def test_only_so_many_results_wait_in_memory(monkeypatch):
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *arguments):
            self.submitted += 1
            return super().submit(*arguments)

    monkeypatch.setattr(runner, "_ROWS_AHEAD", 20 * 300)
    tasks = [SimpleNamespace(run=lambda *_, number=number: number) for number in range(100)]
    with Counting(2) as executor:
        results = runner.Runner(executor=executor).run(SimpleNamespace(outcome=range(300)), tasks, "")
        found = [(result, executor.submitted) for result in results]
    assert found == [(number, min(number + 20, 100)) for number in range(100)]


def test_simulation_draws_are_distributed_and_cached_whole(forests, tmp_path):
    study = pt.analyze(EXPERIMENT, "cate", num_trees=20, num_folds=2, scheme="refit")
    simulate = partial(replication.lambda_simulation, study, [1, 2], num_draws=2)
    local = simulate().table
    forests.clear()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        assert_same(simulate(executor=processes, cache=tmp_path).table, local)
    assert len(list(tmp_path.iterdir())) == 4
    assert_same(simulate(cache=tmp_path).table, local)
    assert not forests


def test_changed_data_or_options_never_hit_an_old_entry(grown, tmp_path):
    data = simulated.trial_data(200)
    options = {"cache": tmp_path, "scheme": "refit", "num_folds": 2}
    run(simulated.trial(data), **options)
    nudged = data.assign(x1=data.x1.mask(data.index == 1000, data.x1 + 1e-12))
    changes = [
        (simulated.trial(nudged), {}),
        (simulated.trial(data, propensity=0.49), {}),
        (simulated.trial(data), {"seed": 1}),
        (simulated.trial(data), {"num_trees": 37}),
        (simulated.trial(data), {"forest_options": {"min_node_size": 6}}),
        (simulated.trial(data), {"folds": data.household % 2}),
    ]
    for count, (experiment, change) in enumerate(changes, start=2):
        run(experiment, **options, **change)
        assert len(grown) == 2 * count
    run(simulated.trial(data), **options, forest_options={"min_node_size": np.int64(6)})
    assert len(grown) == 2 * count


def test_two_runs_can_share_a_cache(expected, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda _: run(cache=tmp_path, num_threads=1), range(2)):
            assert_same(found, expected)
    assert len(list(tmp_path.iterdir())) == 37


def test_ctrl_c_stops_every_block_and_the_next_analysis_works(expected, grown):
    def interrupt_once_started():
        while not grown:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background starts without it
    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run(simulated.trial(simulated.trial_data(20_000)), num_trees=500_000, num_threads=2)
    assert_same(run(), expected)
    assert sum(task.recipe.num_trees > 2 for task in grown) <= 2
    for thread in threading.enumerate():
        if thread.name.startswith("pygrf-block"):
            thread.join(30)  # a block that went on would take many minutes
            assert not thread.is_alive()


def test_the_progress_bar_shows_the_time_left(capsys):
    run(progress=True, scheme="refit")
    assert "4/4" in (shown := capsys.readouterr().err)
    assert " left]" in shown
