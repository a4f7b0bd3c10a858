"""Imports from a zip file that is held in memory, for the modules and data that are first wanted at run time."""

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.resources.abc import Traversable, TraversableResources
from importlib.util import spec_from_loader
from pathlib import Path
from types import CodeType
from typing import Any

_NEVER_PACKED = (".pyc", ".pyi", ".wasm")


def packable(root: Path, skipped: frozenset[str] = frozenset()) -> Iterator[Path]:
    """All modules, and the other files that are inside a package. So a project's data and outputs stay out."""
    packages: set[Path] = set()
    for name, folders, files in os.walk(root):
        folder = Path(name)
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        if folder != root and ("__init__.py" in files or folder.parent in packages):
            packages.add(folder)
        is_package = folder in packages
        left_out = {"__pycache__", *(skipped if folder == root else ())}
        folders[:] = [f for f in folders if f not in left_out and f[0] != "." and (is_package or f.isidentifier())]
        wanted = (f for f in files if f.endswith(".py") or (is_package and not f.endswith(_NEVER_PACKED)))
        yield from (folder / file for file in wanted if file[0] != "." and file not in left_out)


class Archive(MetaPathFinder):
    """Its files keep the paths that they have during the build, where a module can also open its neighbours."""

    def __init__(self, files: Iterator[Path], roots: Sequence[str], scratch: Path) -> None:
        # Written to a file first, since a buffer that grew would leave its earlier copies in the component.
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as packed:
            for file in files:
                packed.writestr(zipfile.ZipInfo(str(file).lstrip("/")), file.read_bytes(), zipfile.ZIP_DEFLATED)
        self.zip = zipfile.ZipFile(io.BytesIO(scratch.read_bytes()))
        self._files = {f"/{name}" for name in self.zip.namelist()}
        self._folders = {str(folder) for file in self._files for folder in Path(file).parents}
        self._roots = roots

    def find_spec(self, fullname: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        stems = [f"{folder}/{fullname.rpartition('.')[2]}" for folder in (self._roots if path is None else path)]
        for stem in stems:
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if file in self._files:
                    return spec_from_loader(fullname, _Loader(self, file))
        if portions := [stem for stem in stems if stem in self._folders]:
            namespace = ModuleSpec(fullname, None, is_package=True)
            namespace.submodule_search_locations = portions
            return namespace
        return None


class _Loader(SourceLoader, TraversableResources):
    def __init__(self, archive: Archive, file: str) -> None:
        self._zip, self._file = archive.zip, file

    def get_filename(self, fullname: str) -> str:
        return self._file

    def get_data(self, path: str) -> bytes:
        try:
            return self._zip.read(path.lstrip("/"))
        except KeyError:
            raise FileNotFoundError(path) from None

    def source_to_code(self, data: Any, path: Any, *args: Any, **kwargs: Any) -> CodeType:  # type: ignore[override]
        # Without the folder that it was mounted on, the name is relative to the project.
        code: CodeType = compile(data, self._file.split("/", 2)[2], "exec", dont_inherit=True)
        return code

    def get_resource_reader(self, fullname: str) -> TraversableResources:
        return self

    def files(self) -> Traversable:
        return zipfile.Path(self._zip, self._file[1:].rpartition("/")[0] + "/")
