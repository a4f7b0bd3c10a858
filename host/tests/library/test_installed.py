"""Installs Cofferdam in each of the three ways, and uses it with an empty cache, no network and no other program.

COFFERDAM_DIST names a folder that `./x package` has filled, in place of a new build.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from library.components import UDFS
from support.tools import REPOSITORY, succeed


@pytest.fixture(scope="module")
def dist() -> Path:
    if "COFFERDAM_DIST" in os.environ:
        return Path(os.environ["COFFERDAM_DIST"])
    return Path(subprocess.check_output([REPOSITORY / "x", "package"], text=True).splitlines()[-1]).parent


def use(folder: Path, python: Path | str, command: Path, *parts: str) -> str:
    work = folder / "work"
    work.mkdir()
    shutil.copy(UDFS, work)
    shutil.copy(Path(__file__).with_name("new_user.py"), work)
    (work / "readme.py").write_text(re.findall(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.S)[0])
    alone = [str(shutil.which("unshare")), "--map-root-user", "--net"]
    done = subprocess.run(
        [*alone, python, "new_user.py", command, *parts],
        cwd=work,
        env={"HOME": str(folder / "home"), "PATH": str(command.parent)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert not (folder / "home/.cache/cofferdam/interpreters").exists(), "it built an interpreter"
    return done.stdout


def install_and_use(folder: Path, *what: str | Path) -> None:
    environment = folder / "an environment"
    succeed(sys.executable, "-m", "venv", environment)
    succeed("env", "--unset=PYTHONPATH", environment / "bin/python", "-m", "pip", "install", *what, folder=folder)
    output = use(folder, environment / "bin/python", environment / "bin/cofferdam", "library")
    assert output.endswith("[{'share': 25.0}]\n1 error\n2 timeout\n")


def test_the_wheel(dist: Path, tmp_path: Path) -> None:
    [wheel] = dist.glob("cofferdam_pipelines-*-cp311-abi3-manylinux_2_17_*.whl")
    install_and_use(tmp_path, "--no-index", wheel)
    [module] = tmp_path.glob("*/lib/*/site-packages/cofferdam/host/_native.abi3.so")
    for program in (module, tmp_path / "an environment/bin/cofferdam"):
        needs = subprocess.check_output(["objdump", "--private-headers", program], text=True)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 17
        assert set(re.findall(r"NEEDED +lib(\w+)", needs)) <= {"c", "dl", "gcc_s", "m", "pthread", "rt", "util"}
        assert not re.search("RPATH|RUNPATH", needs)


def test_the_tarball(dist: Path, tmp_path: Path) -> None:
    [tarball] = dist.glob("*.tar.gz")
    with tarfile.open(tarball) as files:
        files.extractall(tmp_path, filter="data")
    # Through a link, as in a folder of commands.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cofferdam").symlink_to(tmp_path / tarball.name.removesuffix(".tar.gz") / "bin/cofferdam")
    use(tmp_path, sys.executable, tmp_path / "bin/cofferdam")
    [notices] = tmp_path.glob("*/share/cofferdam/third-party-licences.txt")
    assert "PYTHON SOFTWARE FOUNDATION LICENSE" in notices.read_text()
    assert "Fabrice Bellard" in notices.read_text()


def test_pip_builds_it_from_a_git_url(tmp_path: Path) -> None:
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this copy of the source is not a git repository")
    install_and_use(tmp_path, f"git+{REPOSITORY.as_uri()}")
