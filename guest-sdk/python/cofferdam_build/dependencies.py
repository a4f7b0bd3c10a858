"""Fetches a project's dependencies, and refuses those that hold machine code."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

from cofferdam_build import BuildError
from cofferdam_build.project import REQUIREMENTS_FILE, Project

# The Python inside a component.
_PYTHON_VERSION = "3.14"
_ONLY_PURE = ["--only-binary=:all:", "--platform=any", "--implementation=py", f"--python-version={_PYTHON_VERSION}"]
_BY_NAME = re.compile(r"(?!.*(--|\.whl|\.zip|\.tar))(\w[^/\\@]*)?")


def install(project: Project, target: Path, wheels: Path) -> None:
    """Versions are resolved as usual first. Asked only for pure wheels, pip would settle for an ancient release."""
    if not project.requirements:
        return
    fetched = _pip(project, "wheel", f"--wheel-dir={wheels}", *project.requirements)
    if fetched.returncode:
        raise BuildError(f"pip could not get the project's dependencies:\n{fetched.stderr.strip()}")
    native = []
    for wheel in sorted(wheels.glob("*.whl")):
        name, version, *_ = wheel.name.split("-")
        if not (_is_pure(wheel) or _fetch_pure(project, f"{name}=={version}", wheels)):
            native.append(f"`{name}` {version}")
    if native:
        raise BuildError(
            f"the sandbox runs only pure Python, and there is native code in {', '.join(native)}. "
            "Use a pure-Python package instead, or write this function in Rust or C"
        )
    for wheel in filter(_is_pure, wheels.glob("*.whl")):
        with zipfile.ZipFile(wheel) as contents:
            contents.extractall(target)


def _fetch_pure(project: Project, release: str, wheels: Path) -> bool:
    """Some packages have a pure wheel beside their faster ones."""
    lines = project.requirements
    if REQUIREMENTS_FILE[0] in lines:
        lines = [*lines[:-2], *(project.folder / REQUIREMENTS_FILE[1]).read_text(errors="replace").splitlines()]
    # Where a project names paths, indexes or hashes, the usual index may have a stranger's package under that name.
    if not all(_BY_NAME.fullmatch(line.partition("#")[0].strip()) for line in lines):
        return False
    return not _pip(project, "download", "--no-deps", f"--dest={wheels}", *_ONLY_PURE, release).returncode


def _is_pure(wheel: Path) -> bool:
    return wheel.name.endswith("-none-any.whl")


def _pip(project: Project, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "--no-input", *arguments]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)
