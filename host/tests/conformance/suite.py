"""Runs the conformance cases on the frozen components, and on the component of each SDK that is named."""

import argparse
import hashlib
import shutil
import sys
from pathlib import Path

from case import FROZEN, HERE, PROJECTS, Case, read_cases
from trial import Trial

# A result must not depend on how rows are split into calls. Three rows also leave a byte of validity bits part full.
SETTINGS = [["--threads=1"], ["--threads=2", "--batch-rows=3"]]


def frozen_component(language: str) -> tuple[str, Path]:
    name, sha256 = FROZEN[language]
    path = HERE / "fixture" / name
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        sys.exit(f"{path} has changed. It must never be rebuilt: restore it from git")
    return language, path


def named_component(text: str) -> tuple[str, Path]:
    language, _, path = text.partition("=")
    if language not in PROJECTS or not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"`{text}` is not one of {', '.join(PROJECTS)}, then `=` and a file")
    return language, Path(path)


def passes(case: Case, language: str, component: Path, binary: str) -> bool:
    for flags in SETTINGS:
        if problems := Trial(case, language, component, binary, flags).problems():
            print(f"FAILED {language}: {case.name}, with {' '.join(flags)}", *problems, sep="\n  ", flush=True)
            return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the cofferdam binary")
    parser.add_argument("components", nargs="*", type=named_component, metavar="LANG=FILE.wasm")
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the cases whose names contain TEXT")
    arguments = parser.parse_args()
    binary = shutil.which(arguments.binary) or parser.error(f"{arguments.binary} is not a program")
    cases = [case for case in read_cases() if arguments.only in case.name] or parser.error("no case has such a name")

    failures = 0
    for language, component in [*map(frozen_component, FROZEN), *arguments.components]:
        fitting = (case for case in cases if language in case.languages)
        outcomes = [passes(case, language, component, str(Path(binary).resolve())) for case in fitting]
        failures += outcomes.count(False)
        print(f"Conformance of {language}: {outcomes.count(True)} passed, {outcomes.count(False)} failed", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
