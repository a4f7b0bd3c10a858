"""Builds the native parts of the wheel: the command, the extension module and the interpreters for inline code.

It runs for `./x package`, and for `pip install` of a clone. Only the first sets `COFFERDAM_WHEEL_PLATFORM`.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGES = ["--package=cofferdam", "--package=cofferdam-python"]
EDITOR_LICENCES = "host/crates/server/src/console/vendor/codemirror-licenses.txt"
# The interpreters come built, with no licence of what is inside them, so those texts are kept here.
INTERPRETER_LICENCES = Path(__file__).with_name("licences")
COMPLETIONS = {
    "bash": "bash-completion/completions/cofferdam",
    "fish": "fish/vendor_completions.d/cofferdam.fish",
    "zsh": "zsh/site-functions/_cofferdam",
}


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            raise SystemExit("error: building Cofferdam from its source needs Rust, and `cargo` is not on the PATH")
        release_platform = os.environ.get("COFFERDAM_WHEEL_PLATFORM")
        target = Path(self.root, os.environ.get("CARGO_TARGET_DIR", "target"))
        staged = target / "wheel"
        shutil.rmtree(staged, ignore_errors=True)
        share = staged / "share"
        (share / "cofferdam").mkdir(parents=True)

        subprocess.run(["cargo", "build", "--locked", "--release", *PACKAGES], cwd=self.root, check=True)
        binary = stripped(target / "release/cofferdam", staged / "cofferdam")
        module = stripped(target / "release/libcofferdam_python.so", staged / "_native.abi3.so")
        for language in ("python", "javascript"):
            add_interpreter(binary, language, target / "cache", share, is_required=bool(release_platform))
        write(share / "cofferdam/pipeline.schema.json", output_of(binary, "schema"))
        for shell, path in COMPLETIONS.items():
            write(share / path, output_of(binary, "completions", shell))
        write(share / "cofferdam/third-party-licences.txt", licences(Path(self.root)))
        shutil.copy(Path(__file__).with_name("cofferdam.service"), share / "cofferdam")

        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{release_platform or f'linux_{platform.machine()}'}"
        build_data["force_include"][str(module)] = "cofferdam/host/_native.abi3.so"
        build_data["shared_scripts"][str(binary)] = "cofferdam"
        build_data["shared_data"][str(share)] = "share"


def stripped(built: Path, copy: Path) -> Path:
    subprocess.run(["strip", "-o", copy, built], check=True)
    return copy


def add_interpreter(binary: Path, language: str, cache: Path, share: Path, *, is_required: bool) -> None:
    """Someone who installs from the source may lack npm. The command then builds that interpreter on first use."""
    environment = os.environ | {"COFFERDAM_CACHE_DIR": str(cache), "PYTHON": sys.executable}
    # pip hides the packages of this Python from its builds, by a folder on this path.
    environment.pop("PYTHONPATH", None)
    done = subprocess.run(
        [binary, "prepare", language], env=environment, stderr=subprocess.PIPE, text=True, check=False
    )
    if done.returncode == 0:
        # Its last line ends in the file's path.
        built = Path(done.stderr.splitlines()[-1].partition("`: ")[2])
        write(share / "cofferdam/interpreters" / built.name, built.read_bytes())
    elif is_required:
        raise SystemExit(done.stderr)
    else:
        print(f"warning: the wheel has no interpreter for {language}\n{done.stderr}", file=sys.stderr)


def licences(root: Path) -> bytes:
    """The licence texts of what the wheel is built from, each once, under the names of all that have it."""
    tree = output_of("cargo", "tree", "--locked", "--edges=normal", "--prefix=none", *PACKAGES, folder=root)
    used = {tuple(line.split()[:2]) for line in tree.decode().splitlines()}
    host = output_of("rustc", "--print=host-tuple").decode().strip()
    metadata = output_of("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host, folder=root)
    crates_by_text = defaultdict(list)
    crates_by_text[(root / EDITOR_LICENCES).read_bytes()].append("the console's editor")
    for path in sorted(INTERPRETER_LICENCES.glob("*.txt")):
        crates_by_text[path.read_bytes()].append(f"{path.stem}, in an interpreter")
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            folder = Path(crate["manifest_path"]).parent
            # A crate that carries a C library has that library's licence one folder down.
            found = (path for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file())
            texts = {path.read_bytes() for path in found if path.name.startswith(("LICEN", "COPYING", "NOTICE"))}
            for text in sorted(texts) or [f"It is under {crate['license']}.\n".encode()]:
                crates_by_text[text].append(f"{crate['name']} {crate['version']}")
    return b"\n".join(f"==== {', '.join(crates)}\n\n".encode() + text for text, crates in crates_by_text.items())


def output_of(*command: str | Path, folder: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
