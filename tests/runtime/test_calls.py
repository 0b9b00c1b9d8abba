"""What crosses the border to R, and what comes back."""

import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pygrf_targeting import runtime
from pygrf_targeting.core.errors import RError, RWarning


def test_every_double_crosses_bit_for_bit(worker):
    bits = np.random.default_rng(0).integers(0, 2**64, (50, 4, 3), np.uint64)
    values = bits.view(np.float64)
    values[0, :, 0] = [np.nan, np.inf, -0.0, 5e-324]
    for sent in (values, np.asfortranarray(values), values[::-2, 1], values[:0, 0, 0]):
        assert_array_equal(worker.call("identity", sent).view(np.uint64), sent.view(np.uint64))
    assert worker.call("function(x) x[2, 1]", np.array([[1, 2], [3, 4]])) == 3


def test_other_values(worker):
    text = ["é", "日本", '"); stop("', "NA", ""]
    back = worker.call("list", none=None, text=np.array(text), nested=[True, {"a": 2**53}])
    assert back == {"none": None, "text": text, "nested": [1, {"a": 2**53}]}
    assert worker.call("function(...) sapply(list(...), typeof)", True, 1, "a") == [
        "logical",
        "double",
        "character",
    ]
    assert_array_equal(worker.call("function() cbind(c(1L, NA), c(NA, TRUE))"), [[1, np.nan], [np.nan, 1]])
    assert worker.call("function() c('a', NA)") == ["a", None]
    with pytest.raises(TypeError, match="Cannot send"):
        worker.call("identity", object())


def test_results_outlive_rs_garbage_collection(worker):
    result = worker.call("function() as.double(1:1e5)")
    worker.call("function() { gc(); length(runif(1e6)) }")
    assert_array_equal(result, np.arange(1, 100_001))


def test_printing_and_reading_cannot_disturb_the_messages(worker):
    noisy = "function() { print(1:999); message('x'); system('echo y'); length(readLines(file('stdin'))) }"
    assert worker.call(noisy) == 0


def test_conditions_belong_to_their_own_call(worker):
    with (
        pytest.warns(RWarning, match="^raise num_trees, e.g. in file.txt$"),
        pytest.raises(RError, match="None"),
    ):
        worker.call("function() { warning('raise num.trees, e.g. in file.txt'); stop('W.hat is NULL') }")
    with pytest.raises(RError):
        worker.call("function( {")
    assert worker.call("sum", 1, 2) == 3


def test_a_kept_object_is_freed_without_a_further_call(worker, tmp_path):
    mark = tmp_path / "freed"
    kept = worker.keep(
        "function(path) { e <- new.env(); e$x <- 5; reg.finalizer(e, function(e) file.create(path)); e }",
        str(mark),
    )
    assert worker.call("function(e) { gc(); e$x }", kept) == 5
    assert not mark.exists()
    del kept
    for _ in range(600):
        if not mark.exists():
            time.sleep(0.05)
    assert mark.exists()


def test_a_kept_object_is_refused_by_another_worker_however_deeply_it_is_nested(worker):
    nested = {"a": [worker.keep("identity", 5)]}
    assert worker.call("function(x) x$a[[1]]", nested) == 5
    with pytest.raises(ValueError, match="only in the worker that keeps it"):
        runtime.main_worker().call("identity", nested)


def test_threads_get_their_own_answers(worker):
    with ThreadPoolExecutor(8) as threads:
        sums = threads.map(lambda number: worker.call("sum", np.full(20_000, number))[0], range(200))
        assert list(sums) == [20_000 * number for number in range(200)]


def test_cancelling_one_thread_leaves_the_others_call_alone(worker):
    stop = threading.Event()

    def endless():
        with runtime.cancelled_by(stop):
            worker.call("function() repeat {}")

    with ThreadPoolExecutor(3) as threads:
        running, queued = threads.submit(endless), threads.submit(endless)
        time.sleep(0.2)
        bystander = threads.submit(worker.call, "function() { for (i in 1:1e6) {}; 7 }")
        stop.set()
        assert bystander.result(timeout=60) == 7
        assert isinstance(running.exception(), CancelledError)
        assert isinstance(queued.exception(), CancelledError)
