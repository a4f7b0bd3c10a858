"""Runs componentize-py on a project, its dependencies and the SDK."""

import importlib.resources
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cofferdam_build import BuildError, dependencies
from cofferdam_build.project import SDK_COPY, Project

_SDK = Path(__file__).resolve().parent.parent
_APP = """\
import sys

sys.dont_write_bytecode = True
from cofferdam._image.guest import make_guest

Guest = make_guest(**{settings!r})
"""


def build(project: Project, output: Path) -> None:
    if project.wants_sdk_copy:
        _refresh_sdk_copy(project.folder / SDK_COPY)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cofferdam-") as temporary:
        app, environment = Path(temporary, "app"), Path(temporary, "environment")
        packages = environment / "lib" / "site-packages"
        _copy_package(_SDK / "cofferdam", app)
        _copy_package(Path(str(importlib.resources.files("tzdata"))), packages)
        dependencies.install(project, packages, Path(temporary, "wheels"))
        # componentize-py mounts its folders as /0, /1 and so on, and the environment's packages last.
        settings = {
            "module": project.module,
            "metadata": project.metadata,
            "scratch": "/0",
            "project": "/1",
            "roots": [str(Path("/1", project.source))],
            "dependencies": "/2",
        }
        (app / "cofferdam_app.py").write_text(_APP.format(settings=settings), encoding="utf-8")
        tool = Path(sys.executable).with_name("componentize-py")
        command: list[str | Path] = [tool, "--quiet", "-d", _SDK / "wit", "-w", "functions", "componentize"]
        command += ["-p", app, "-p", project.folder, "cofferdam_app", "-o", output]
        # Without an environment of its own, it would offer the project this machine's packages.
        variables = os.environ | {"VIRTUAL_ENV": str(environment), "RUST_BACKTRACE": "0"}
        result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if (failure := app / "failure.txt").exists():
            raise BuildError(f"`{project.module}` could not be loaded:\n{failure.read_text(encoding='utf-8').rstrip()}")
        if result.returncode:
            raise BuildError(f"componentize-py failed:\n{result.stderr.strip()}")


def _copy_package(package: Path, folder: Path) -> None:
    shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__"))


def _refresh_sdk_copy(folder: Path) -> None:
    """For the project's editor and unit tests."""
    shutil.rmtree(folder / "cofferdam", ignore_errors=True)
    _copy_package(_SDK / "cofferdam", folder)
    shutil.copy(_SDK / "pyproject.toml", folder)
