"""Installing for real, from a channel on disk that `download` wrote."""

import http.server
import os
import shutil
import signal
import threading
import time

import pytest

from pygrf_targeting import runtime
from pygrf_targeting.core.errors import InputError, RuntimeUnavailableError


class Refusing(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def fresh_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("PYGRF_TARGETING_RUNTIME", raising=False)
    monkeypatch.setenv("PYGRF_TARGETING_HOME", str(tmp_path / "hôme"))
    yield
    shutil.rmtree(tmp_path)  # over a gigabyte, which pytest would keep


@pytest.mark.usefixtures("fresh_machine")
def test_a_carried_channel_installs_despite_interruptions_and_a_rival(python, tmp_path):
    channel = runtime.download(tmp_path / "made here").rename(tmp_path / "carried é there")
    offline = {"PYGRF_TARGETING_CHANNEL": channel.name, "cwd": tmp_path}
    assert all("://" not in index.read_text() for index in channel.glob("*/repodata.json"))

    for ending, progress in ((signal.SIGKILL, "downloads/packages/*/*"), (signal.SIGINT, "runtime-*/lib/*")):
        interrupted = python("runtime.locate()", **offline)
        while not any((tmp_path / "hôme").glob(progress)):
            assert interrupted.poll() is None, interrupted.stderr.read()
            time.sleep(0.02)
        os.killpg(interrupted.pid, ending)
        assert interrupted.wait(60) == -ending
        assert not any((tmp_path / "hôme").glob("*/installed-at"))

    rivals = [python("print(runtime.info()['R_home'])", **offline) for _ in range(2)]
    results = [rival.communicate(timeout=600) for rival in rivals]
    assert all(home.startswith(str(tmp_path / "hôme")) for home, _ in results), results
    assert sum("R and grf are installed." in messages for _, messages in results) == 1


@pytest.mark.usefixtures("fresh_machine")
@pytest.mark.parametrize("folder", ["absent", "empty"])
def test_with_no_channel_in_reach_the_error_says_what_to_do(monkeypatch, tmp_path, folder):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("PYGRF_TARGETING_CHANNEL", str(tmp_path / folder))
    with pytest.raises(
        RuntimeUnavailableError, match=r"runtime download DIR.*PYGRF_TARGETING_RUNTIME=system"
    ):
        runtime.locate()
    with pytest.raises(RuntimeUnavailableError, match="Could not download"):
        runtime.download(tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"empty", "hôme"}


@pytest.mark.usefixtures("fresh_machine")
def test_a_home_that_r_cannot_use_is_refused_before_any_download(monkeypatch, tmp_path):
    monkeypatch.setenv("PYGRF_TARGETING_HOME", str(tmp_path / "my home"))
    with pytest.raises(RuntimeUnavailableError, match=r"contains ' '. Set PYGRF_TARGETING_HOME"):
        runtime.locate()
    assert not any(tmp_path.iterdir())


@pytest.mark.usefixtures("fresh_machine")
def test_a_mirrors_password_is_not_printed(monkeypatch, capfd):
    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{mirror.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PYGRF_TARGETING_CHANNEL", f"http://me:sesame@{address}/t/sesame/forge")
        with pytest.raises(RuntimeUnavailableError, match=f"http://{address}/forge") as caught:
            runtime.locate()
        mirror.shutdown()
    assert "sesame" not in str(caught.value) + capfd.readouterr().err


def test_download_overwrites_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for taken in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="already exists"):
            runtime.download(taken)
