"""Follows a page of the manual as its reader would, in one shell.

A `console` block has commands after `$ `. Each is followed by all that it must print, where `…` stands for any text
within a line. Any other block is a file, and the paragraph before it ends in "as `NAME`:" or "to the end of `NAME`:".
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.tools import REPOSITORY, library

BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE = re.compile(r"( as| to the end of) `([^`]+)`:$")
SEPARATOR = "\x1e"
PATIENCE_SECONDS = 900


@dataclass
class Step:
    command: str
    prints: str = ""


def sections(page: str) -> dict[str, str]:
    """The text under each heading of the second level."""
    parts = re.split(r"^## (.*)$", (REPOSITORY / "docs" / page).read_text(), flags=re.MULTILINE)
    assert "```" not in parts[0], "a block before the first heading would not be run"
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def steps(text: str) -> list[Step]:
    blocks = BLOCK.findall(text)
    assert text.count("```") == 2 * len(blocks), "a block that is indented or has no language would not be run"
    found = []
    for before, language, block in blocks:
        if language == "console":
            assert block.startswith("$ "), f"this does not start with a command:\n{block}"
            found += [Step(command, prints) for command, prints in COMMAND.findall(block)]
            continue
        file = FILE.search(before)
        assert file, f"nothing says where this goes:\n{block}"
        redirection = ">" if file[1] == " as" else ">>"
        found.append(Step(f"printf %s {shlex.quote(block)} {redirection} {file[2]}"))
    return found


def follow(text: str, folder: Path) -> None:
    """Fails unless each command succeeds, and prints what the text says."""
    all_steps = steps(text)
    assert any(step.prints for step in all_steps), "the text shows no result"
    script = "".join(f"{step.command}\nprintf '{SEPARATOR}'\n" for step in all_steps)
    for step, printed in zip(all_steps, run(script, folder).split(SEPARATOR), strict=False):
        pattern = ".*".join(map(re.escape, step.prints.strip().split("…")))
        assert re.fullmatch(pattern, printed.strip()), f"$ {step.command}\n{printed}\nThe page says:\n{step.prints}"


def run(script: str, folder: Path) -> str:
    programs, work = folder / "bin", folder / "work"
    programs.mkdir()
    work.mkdir()
    (programs / "cofferdam").symlink_to(Path(os.environ["COFFERDAM"]).resolve())
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | library() | {"PATH": path, "LC_ALL": "C.UTF-8"}
    environment.pop("CARGO_TARGET_DIR", None)
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    # With pipes in place of files, a server that the page has started would keep the test waiting.
    with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
        shell = subprocess.Popen(command, cwd=work, env=environment, stdout=stdout, stderr=stderr, process_group=0)
    try:
        status = shell.wait(PATIENCE_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert status == 0, (folder / "stderr").read_text()
    return (folder / "stdout").read_text()
