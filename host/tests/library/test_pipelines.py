"""`host.run`."""

import json
import logging
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cofferdam import host
from support.running import PATIENCE_SECONDS, until
from support.tools import REPOSITORY

pytestmark = pytest.mark.quick


def chain(folder: Path, *transforms: object) -> Path:
    (folder / "pipeline.yaml").write_text(json.dumps({"pipeline": {"type": "chain", "transforms": transforms}}))
    return folder / "pipeline.yaml"


def test_it_gives_the_report(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    with caplog.at_level(logging.INFO, "cofferdam"):
        report = host.run(REPOSITORY / "examples/clicks/pipeline.yaml", vars={"out": tmp_path}, threads=1)
    assert report.status == report["status"] == "done"
    assert report.transform("Parse").dead == {"error": 1, "trap": 1, "timeout": 1}
    with pytest.raises(host.InvalidError, match=r"no transform `Prase`; it has .*Parse"):
        report.transform("Prase")
    assert len((tmp_path / "dead.json-00000-of-00001").read_text().splitlines()) == 3
    assert "DeadLetters" in caplog.text


def test_its_errors_are_exceptions(tmp_path: Path) -> None:
    with pytest.raises(host.InvalidError, match=r"(?s)Craete.*pipeline.yaml:1.*did you mean `Create`"):
        host.run(chain(tmp_path, {"type": "Craete"}))
    create = {"type": "Create", "config": {"elements": [1]}}
    with pytest.raises(host.InvalidError, match="--memory"):
        host.run(chain(tmp_path, create), memory="much")
    with pytest.raises(host.FailedError, match="AssertEqual"):
        host.run(chain(tmp_path, create, {"type": "AssertEqual", "config": {"elements": [2]}}))


def test_ctrl_c_has_a_stream_commit_before_it_is_raised(tmp_path: Path) -> None:
    write = {"type": "WriteToJson", "config": {"path": "out/rows.json"}}
    chain(tmp_path, {"type": "ReadFromText", "config": {"path": "in/*", "watch": True}}, write)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").write_text("one\n")
    program = "from cofferdam import host; host.run('pipeline.yaml', checkpoint_dir='saved', checkpoint_interval=0.1)"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as python:
        until(lambda: list(tmp_path.glob("out/rows*")), "the stream committed")
        python.send_signal(signal.SIGINT)
        assert python.communicate(timeout=PATIENCE_SECONDS)[1].endswith("KeyboardInterrupt\n")
    # A job that still ran would hold the folder's lock.
    chain(tmp_path, {"type": "Create", "config": {"elements": [1]}})
    with pytest.raises(host.InvalidError, match="cannot resume"):
        host.run(tmp_path / "pipeline.yaml", checkpoint_dir=tmp_path / "saved")
