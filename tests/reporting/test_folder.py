import hashlib
import json
import os
from pathlib import Path

import pytest

from pygrf_targeting import InputError, TargetingWarning
from pygrf_targeting.reporting import folder as module
from pygrf_targeting.reporting.folder import check_folder, write_folder

OLD = {"report.html": b"old", "tables/a.csv": b"old a", "tables/stale.csv": b"stale"}
NEW = {"report.html": b"new", "tables/a.csv": b"new a", "figures/b.png": b"new b"}


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and not path.name.startswith(".pygrf"))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def test_a_new_run_removes_our_stale_files_and_no_others(tmp_path):
    write_folder(tmp_path, OLD)
    (tmp_path / "tables/mine.csv").write_bytes(b"mine")
    write_folder(tmp_path, NEW | {"é.txt": "é", "made.bin": lambda path: path.write_bytes(b"made")})
    assert contents(tmp_path) == NEW | {
        "tables/mine.csv": b"mine",
        "é.txt": "é".encode(),
        "made.bin": b"made",
    }


@pytest.mark.parametrize("name", ["figures/b.png", "tables/a.csv", "tables/stale.csv"])
def test_a_file_that_someone_wrote_or_changed_stops_the_run(tmp_path, name):
    write_folder(tmp_path, OLD)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(b"mine")
    for attempt in (check_folder, write_folder):
        with pytest.raises(InputError, match=name):
            attempt(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {name: b"mine"}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), PermissionError(13, "In use")])
@pytest.mark.parametrize("step", range(4))
def test_an_interruption_at_any_step_leaves_the_earlier_output(tmp_path, monkeypatch, step, error):
    write_folder(tmp_path, OLD)
    replace, steps = Path.replace, iter(range(99))

    def interrupted(path, target):
        if next(steps) == step:
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises((KeyboardInterrupt, InputError)):
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == OLD
    assert contents(write_folder(tmp_path, NEW)) == NEW


def test_a_run_killed_halfway_blocks_no_later_one(tmp_path, monkeypatch):
    write_folder(tmp_path, OLD)
    change = module._change

    def killed(root, files, remove):
        if "report.html" in files:
            (root / "report.html").write_bytes(b"new")
            raise SystemExit
        change(root, files, remove)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(module, "_change", killed)
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {"report.html": b"new"}
    assert contents(write_folder(tmp_path, NEW)) == NEW


def test_a_saved_policy_outlives_a_run_that_saves_none(tmp_path):
    write_folder(tmp_path, OLD | {"cate.policy": b"first"})
    with pytest.warns(TargetingWarning, match="cate.policy.*earlier run"):
        write_folder(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"cate.policy": b"first"}
    with pytest.warns(TargetingWarning, match="replaced an earlier policy"):
        assert contents(write_folder(tmp_path, NEW | {"cate.policy": b"second"}))["cate.policy"] == b"second"


def test_different_kinds_of_output_share_a_folder(tmp_path):
    others = {"arms": {"tables/arms.csv": b"arms"}, "export": {"analysis.R": b"R"}}
    for kind, files in (("report", OLD), *others.items(), ("report", NEW)):
        write_folder(tmp_path, files, kind)
    assert contents(tmp_path) == NEW | others["arms"] | others["export"]


def test_a_manifest_cannot_claim_a_file_outside_the_folder(tmp_path):
    (outside := tmp_path / "thesis.tex").write_bytes(b"mine")
    (root := tmp_path / "out").mkdir()
    claims = dict.fromkeys(["../thesis.tex", str(outside)], (hashlib.sha256(b"mine").hexdigest(),))
    (root / ".pygrf-targeting-report.json").write_text(json.dumps({"files": claims}))
    write_folder(root, NEW)
    assert outside.read_bytes() == b"mine"


def test_checking_creates_nothing_and_finds_a_file_in_the_way(tmp_path):
    check_folder(tmp_path / "new/out", NEW)
    assert not list(tmp_path.iterdir())
    (tmp_path / "tables").touch()
    for root in (tmp_path, tmp_path / "tables", tmp_path / "tables/out"):
        with pytest.raises(InputError, match="tables' is not a folder"):
            check_folder(root, NEW)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs a user whom permissions bind")
def test_checking_finds_a_read_only_folder(tmp_path):
    (tmp_path / "locked").mkdir(mode=0o500)
    with pytest.raises(InputError, match="Permission denied"):
        check_folder(tmp_path / "locked/out", NEW)
