import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from reporting import browser

import pygrf_targeting as pt
from pygrf_targeting.reporting import findings, output, record


def test_the_folder_holds_what_is_checked_for_before_the_fit(folder):
    assert {path.name for path in folder.glob("[!.]*")} == {
        *("report.html", "results.json", "predictions.parquet", "tables", "figures")
    }
    for place, names, endings in (
        ("tables", findings.TABLES, ("csv", "tex")),
        ("figures", findings.FIGURES, ("pdf", "png")),
    ):
        assert {path.name for path in (folder / place).iterdir()} == {
            f"{n}.{e}" for n in names for e in endings
        }


@pytest.mark.parametrize(
    "method", ["average_effect", "policy_curves", "rate", "gates", "sample_flow", "verdict"]
)
def test_tables_hold_the_studys_numbers_in_full(study, folder, method):
    saved = pd.read_csv(folder / f"tables/{method}.csv")
    pd.testing.assert_frame_equal(
        saved, getattr(study, method)().table, rtol=1e-11, atol=0, check_dtype=False
    )


def test_predictions_keep_the_datas_index(study, folder):
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "predictions.parquet"), study.predictions)


def test_results_are_strict_json_with_what_a_referee_needs(study, folder):
    results = json.loads((folder / "results.json").read_text(), parse_constant=pytest.fail)
    assert results["versions"]["grf"] == "2.6.1"
    assert (results["options"]["seed"], results["options"]["own_folds"]) == (3, False)
    assert results["experiment"]["control"] == "none & $n$"
    assert results["verdict"]["beats_random"][0] == "cate"
    assert results["warnings"] == list(study.warnings) != []
    assert results["tables"]["average_effect"] == study.average_effect().table.to_dict("records")
    assert results["tables"]["policy_curves"][0]["p_value"] is None


@pytest.mark.parametrize(
    "index",
    [pd.Index([1, "a"]), pd.MultiIndex.from_arrays([[1, "a"], [3, 4]]), pd.cut([0.2, 0.7], [0, 0.5, 1])],
)
def test_predictions_are_written_under_any_index(index):
    predictions = pd.DataFrame({"fold": [0, 1]}, index)
    read = pd.read_parquet(io.BytesIO(output._parquet(predictions)))
    assert read.reset_index().astype(str).equals(predictions.reset_index().astype(str))


def test_the_hash_follows_the_numbers_and_not_their_types(study):
    def hash_of(data):
        return record.data_hash(pt.Experiment(data, "<b>", "arm", "$x$", control="none & $n$"))

    data = study.experiment.data
    assert hash_of(data) == hash_of(data.astype({"<b>": bool, "arm": "category"}))
    assert hash_of(data) != hash_of(data.assign(**{"$x$": np.nextafter(data["$x$"], 9)}))


def test_the_page_opens_with_the_answer_and_holds_no_rows(study, folder):
    page = html.unescape(re.sub(r'"data:[^"]*"', "", (folder / "report.html").read_text("utf-8")))
    order = [
        study.verdict().headline,
        "<figure>",
        "Sample flow",
        study.warnings[0],
        "Yadlowsky",
        "pt.analyze(",
    ]
    assert (places := [page.index(text) for text in order]) == sorted(places)
    assert "person-" not in page
    assert "imulated" not in page


@pytest.mark.parametrize("own_folds", [False, True])
def test_the_code_on_the_page_repeats_the_study(study, own_folds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = study.experiment.data.iloc[:400]
    experiment = pt.Experiment(
        data, "<b>", "arm", "$x$", treated=("<i>letter</i>",), propensity=0.5, higher_is_better=False
    )
    rules = ["cate", pt.rules.column("_own", lowest_first=True)]
    folds = np.arange(len(data)) % 4 if own_folds else None
    first = pt.analyze(
        experiment, rules, 4, 20, seed=np.int64(5), folds=folds, forest_options={"min_node_size": 9}
    )
    first.predictions.to_parquet("predictions.parquet")
    exec(record.python_code(first), names := {"data": data})
    pd.testing.assert_frame_equal(names["study"].predictions, first.predictions, check_exact=True)


def test_no_cell_of_a_table_is_a_formula(folder):
    balance = pd.read_csv(folder / "tables/balance.csv")
    assert {"'=1+1", "$x$", "50%_a&b=Łódź ≥ 北京"} <= set(balance["covariate"])
    assert "'=1+1" in set(pd.read_csv(folder / "tables/subgroups.csv")["group"])


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_labels_stay_text_in_figures(folder):
    def text(name):
        return subprocess.check_output(["pdftotext", folder / f"figures/{name}.pdf", "-"]).decode()

    assert r"_$\own{$" in text("policy_curves") and "Mean of <b>" in text("policy_curves")
    assert "$x$" in text("variable_importance")
    assert r"50%_a&b: $\bad{$" in text("subgroups")


def test_the_tables_compile_and_fit_the_page(folder, pdflatex):
    text = pdflatex(
        "\\clearpage\n".join(path.read_text("utf-8") for path in sorted(folder.glob("tables/*.tex")))
    )
    assert "=1+1" in text and "<img src=x>" in text and "[U+5317]" in text


@pytest.mark.skipif(browser.PROGRAM is None, reason="needs Chromium on the PATH")
def test_the_page_opens_with_no_error_and_no_request(folder, tmp_path):
    alone = tmp_path / "report.html"
    shutil.copy(folder / "report.html", alone)
    broken = tmp_path / "broken.html"
    broken.write_bytes(alone.read_bytes().replace(b"<main>", b"<main><img src='absent.png'>"))
    with browser.chromium(tmp_path / "profile") as tab:
        for width in (1280, 360):
            tab.open(alone, width)
            tab.evaluate("document.querySelectorAll('details').forEach(table => table.open = true)")
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate("[...document.images].filter(image => image.naturalWidth).length") == len(
                findings.FIGURES
            )
            assert tab.evaluate("document.querySelectorAll('b, i, script').length") == 0
            assert "(<i>letter</i> against none & $n$) on <b>" in tab.evaluate("document.body.innerText")
            requests = [request["request"]["url"] for request in tab.seen("Network.requestWillBeSent")]
            assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
            assert tab.seen("Log.entryAdded") + tab.seen("Runtime.exceptionThrown") == []
        tab.open(broken, 1280)
        assert tab.seen("Log.entryAdded"), "the check above would miss a fault"
