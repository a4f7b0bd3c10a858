"""Has componentize-py link CPython to the WIT, and lays out the files that the interpreter starts from.

`cofferdam build` then starts it, for the reason that `start_up_copy` gives. The result runs inline code, and every
project's component begins as a copy of it.
"""

import importlib.resources
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from cofferdam_build import BuildError, native_library, sdk, start_up_copy
from cofferdam_build.project import Project

# All that runs under componentize-py, which mounts this module's folder as /0, and the interpreter's root as /1.
_COPYING_APP = """\
from pathlib import Path

for source, target in (("/python", "/1/python"), ("/world", "/1/sdk"), ("/bundled", "/1/sdk")):
    for file in Path(source).rglob("*"):
        if file.is_file() and file.suffix != ".pyc":
            copy = Path(target, file.relative_to(source))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())


class Guest:
    pass
"""
_APP = """\
from cofferdam._image import native

native.install({library!r})

import {module}
from cofferdam._image.guest import make_guest

Guest = make_guest({module}, {metadata!r})
"""
_ENVIRONMENT = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHOME": "/python",
    "PYTHONPATH": "/python:/sdk",
    "PYTHONUNBUFFERED": "1",
}
# What componentize-py's runtime is told of the WIT, in the order in which its bindings number the functions and types.
_SYMBOLS = {
    "exports": [
        {"kind": {"freestanding": {"protocol": "Guest", "name": name}}, "return-style": "normal"}
        for name in ("describe", "call")
    ],
    "resources": [],
    "records": [{"package": "wit_world.imports.types", "name": "Part", "fields": ["label", "rows", "buffers"]}],
    "flags": [],
    "tuples": [{"count": 2}],
    "variants": [],
    "enums": [{"package": "wit_world.imports.host", "name": "Level", "count": 4}],
    "options": ["non-nesting"] * 3,
    "results": [{"has-ok": True, "has-err": True}] * 2,
}


def link(component: Path, root: Path) -> dict[str, Any]:
    """Returns how to start the component, with `root` as its file system."""
    inline = Project.read(sdk.FOLDER / "inline")
    root.mkdir()
    _componentize(component, root)
    own = root / "sdk"
    for package in (sdk.FOLDER / "cofferdam", inline.folder / inline.module, importlib.resources.files("tzdata")):
        sdk.copy_package(Path(str(package)), own)
    app = _APP.format(module=inline.module, metadata=inline.metadata, library=f"/0/{native_library.FILE_NAME}")
    (own / "cofferdam_app.py").write_text(app, encoding="utf-8")
    return {"environment": _ENVIRONMENT, "arguments": ["cofferdam_app", _SYMBOLS, False]}


def _componentize(component: Path, root: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="cofferdam-") as temporary:
        app = Path(temporary, "app")
        app.mkdir()
        (app / "copying_app.py").write_text(_COPYING_APP, encoding="utf-8")
        (app / start_up_copy.FILE_NAME).write_bytes(start_up_copy.library())
        (app / native_library.FILE_NAME).write_bytes(native_library.library())
        # Without an environment of its own, it would search this machine's packages for libraries to link.
        environment = Path(temporary, "environment")
        (environment / "lib" / "site-packages").mkdir(parents=True)
        variables = os.environ | {"VIRTUAL_ENV": str(environment), "RUST_BACKTRACE": "0"}
        tool = Path(sys.executable).with_name("componentize-py")
        command: list[str | Path] = [tool, "--quiet", "-d", sdk.FOLDER / "wit", "-w", "functions", "componentize"]
        command += ["-p", app, "-p", root, "copying_app", "-o", component]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if result.returncode:
            raise BuildError(f"componentize-py failed:\n{result.stderr.strip()}")
