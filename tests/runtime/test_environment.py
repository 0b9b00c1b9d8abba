"""Which R runs, and that nothing of the user's own R settings reaches it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from pygrf_targeting import runtime
from pygrf_targeting.core.errors import InputError, RuntimeUnavailableError
from pygrf_targeting.runtime.installer import ensure_installed
from pygrf_targeting.runtime.packages import GRF_VERSION

PROJECT = Path(__file__).parents[2]
PROBE = """function() {
  set.seed(1)
  x <- matrix(runif(400), 200)
  forest <- regression_forest(x, x[, 1], num.trees = 60, seed = 1, num.threads = 3)
  c(predict(forest)$predictions[1:3], sample(9), length(ls(globalenv())), nchar(Sys.getenv("FROM_RENVIRON")))
}"""
RUN_PROBE = f"print(runtime.main_worker().call({PROBE!r}).tolist())"


@pytest.fixture
def meddling_home(tmp_path, worker):
    """Start-up files that would change the results, wherever R looks for them."""
    (tmp_path / ".Rprofile").write_text('RNGkind("Wichmann-Hill"); Sys.setenv(FROM_RENVIRON = "x"); a <- 1\n')
    (tmp_path / ".Renviron").write_text("FROM_RENVIRON=yes\n")
    worker.call("function(path) { runif <- numeric; save(runif, file = path) }", str(tmp_path / ".RData"))
    (scratch := tmp_path / "my scratch é").mkdir()
    return {
        "cwd": tmp_path,
        "HOME": tmp_path,
        "TMPDIR": scratch,
        "R_PROFILE_USER": tmp_path / ".Rprofile",
        "R_ENVIRON_USER": tmp_path / ".Renviron",
    }


def test_the_users_settings_have_no_influence(output_of, meddling_home, worker, tmp_path):
    strays = dict.fromkeys(["R_HOME", "R_LIBS", "LD_LIBRARY_PATH"], tmp_path) | {"R_DEFAULT_PACKAGES": "NULL"}
    home = ensure_installed().parent
    found = output_of(RUN_PROBE, PYGRF_TARGETING_HOME=home, LC_ALL="C", **meddling_home, **strays)
    assert json.loads(found) == worker.call(PROBE).tolist()


@pytest.fixture(scope="module")
def own_r(tmp_path_factory):
    """A user's own conda-forge environment: its Python has rpy2, and its R is on the PATH."""
    prefix, folder = ensure_installed(), tmp_path_factory.mktemp("own") / "venv"
    subprocess.run([prefix / "bin/python", "-m", "venv", "--system-site-packages", folder], check=True)
    packages = [f"{name}=={version(name)}" for name in ("numpy", "pandas", "platformdirs", "psutil", "tqdm")]
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*install, *packages], check=True)
    subprocess.run([*install, "--no-deps", "--editable", PROJECT], check=True)
    return {
        "executable": folder / "bin/python",
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.defpath}",
        "PYGRF_TARGETING_RUNTIME": "system",
        "PYGRF_TARGETING_HOME": folder / "unused",
    }


def test_the_system_runtime_gives_the_same_numbers_and_installs_nothing(
    output_of, own_r, meddling_home, worker
):
    code = f"""
        import sys
        from pygrf_targeting import grf
        {RUN_PROBE}
        assert runtime.main_worker().call("Sys.getenv", "LD_PRELOAD") == [""]
        assert runtime.locate().python_command[0] == sys.executable
        assert runtime.info()["grf"] == "2.6.1"
        data = grf.generate_causal_data(200, 3, seed=1)
        grf.get_scores(grf.causal_forest(data.X, data.Y, data.W, num_trees=60, seed=1))
    """
    assert json.loads(output_of(code, **own_r, **meddling_home)) == worker.call(PROBE).tolist()
    assert not own_r["PYGRF_TARGETING_HOME"].exists()


def test_another_grf_is_refused_by_name(python, own_r, worker, tmp_path):
    shutil.copytree(worker.call("find.package", "grf")[0], tmp_path / "grf")
    relabel = """function(path) {
      facts <- readRDS(path)
      facts$DESCRIPTION["Version"] <- "2.3.2"
      saveRDS(facts, path)
    }"""
    worker.call(relabel, str(tmp_path / "grf/Meta/package.rds"))
    _, errors = python("runtime.info()", R_LIBS=tmp_path, **own_r).communicate(timeout=120)
    assert "needs grf 2.6.1, but R has grf 2.3.2" in errors


def test_a_system_runtime_without_r_says_what_it_needs(monkeypatch, tmp_path):
    monkeypatch.setenv("PYGRF_TARGETING_RUNTIME", "system")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(RuntimeUnavailableError, match=r"needs R on the PATH .*pip install rpy2"):
        runtime.Worker(runtime.locate())
    monkeypatch.setenv("PYGRF_TARGETING_RUNTIME", "sytem")
    with pytest.raises(InputError, match="Did you mean 'system'"):
        runtime.locate()


def test_info_names_the_versions_to_cite():
    info = runtime.info()
    assert info["grf"] == GRF_VERSION
    assert info["pygrf_targeting"] == version("pygrf-targeting")
    assert sys.version.startswith(info["Python"])
    assert Path(info["R_home"], "library", "base").is_dir()
