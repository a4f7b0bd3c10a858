"""Runs every recipe of the cookbook."""

from pathlib import Path

import pytest

from manual.reader import follow, sections
from support.loopback import free_ports

RECIPES = sections("cookbook.md")


@pytest.mark.quick
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe(name: str, tmp_path: Path) -> None:
    [port] = free_ports(1)
    follow(RECIPES[name].replace("8000", str(port)), tmp_path)
