"""Runs every command and file of the tutorials."""

from pathlib import Path

import pytest

from manual.reader import follow, sections
from support.loopback import free_ports
from support.tools import tool


def whole(page: str) -> str:
    return "".join(sections(f"tutorials/{page}.md").values())


@pytest.mark.quick
def test_running_a_strangers_function(tmp_path: Path) -> None:
    follow(whole("strangers-function"), tmp_path)


def test_hosting_tenants(tmp_path: Path) -> None:
    [port] = free_ports(1)
    follow(whole("hosting-tenants").replace(":8470", f":{port}"), tmp_path)


@pytest.mark.parametrize("language", ["Python", "JavaScript", "Rust", "Go", "C"])
def test_writing_a_function(language: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if language == "Go":
        monkeypatch.setenv("GO", str(tool("go")))
    if language == "C":
        tool("c")
    page = sections("tutorials/your-own-function.md")
    follow(page[f"In {language}"] + page["Put it in a pipeline"], tmp_path)
