"""Compiles the SDK's native module for the Python that runs the tests, before any of them imports it."""

import importlib
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from cofferdam import _rows
from cofferdam_build.native_library import FILE_NAME, SOURCES

with tempfile.TemporaryDirectory() as folder:
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-isystem", sysconfig.get_path("include")]
    subprocess.run(["cc", *flags, *SOURCES.glob("*.c"), "-o", Path(folder, FILE_NAME)], check=True)
    sys.path.append(folder)
    importlib.import_module("_cofferdam_native").speed_up_row(_rows.Row, _rows.row_class)
    sys.path.remove(folder)
