"""TPC-H's tables, queries and answers, made once for each process of the tests."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import tpch
from support.tools import tool


@functools.cache
def at_scale(scale: float) -> Path:
    python = tool("tpch")
    folder = Path(tempfile.mkdtemp(prefix="cofferdam-tpch-"))
    atexit.register(shutil.rmtree, folder)
    return tpch.generate(folder / "data", scale, python)
