"""The two places that functions come from: components, and inline code."""

import functools
import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cofferdam.host import _native
from cofferdam.host._binary import binary
from cofferdam.host._errors import Error, InvalidError
from cofferdam.host._function import Function, Recipe, to_json, without_none
from cofferdam.host._types import Kind, Limits, StrPath


class FunctionInfo(NamedTuple):
    """What a component says of one of its functions. Its text is untrusted."""

    name: str
    kind: Kind
    doc: str | None


class Component:
    """A compiled file of functions, from `load`. It keeps the file's bytes, so the file may then change or go."""

    def __init__(self, source: StrPath | bytes, checks: dict[str, Any], limits: Limits, deterministic: bool) -> None:
        self._limits = limits
        self._deterministic = deterministic
        self._library = _native.Library(binary())
        file = os.memfd_create("cofferdam-component")
        weakref.finalize(self, os.close, file)
        self._copy = Path(f"/proc/self/fd/{file}")
        if isinstance(source, bytes):
            self._copy.write_bytes(source)
        path = self._copy if isinstance(source, bytes) else source
        setting = without_none({"path": path, "deterministic": deterministic} | checks)
        try:
            self._loaded = self._library.load(to_json({"fn": setting, "limits": limits}))
        except Error as error:
            raise type(error)(str(error).replace(str(self._copy), "the component")) from None
        if path is not self._copy:
            self._copy.write_bytes(self._loaded.path.read_bytes())

    @property
    def sha256(self) -> str:
        return self._loaded.sha256

    @property
    def functions(self) -> dict[str, FunctionInfo]:
        return {name: FunctionInfo(name, kind, doc) for name, kind, doc in self._loaded.functions}

    def function(
        self,
        name: str | None = None,
        *,
        argv: Sequence[str] | None = None,
        output_type: str | Mapping[str, Any] | None = None,
        flat_map: bool = False,
        args: Mapping[str, Any] | None = None,
        inputs: Mapping[str, str | None] | None = None,
        files: Mapping[str, StrPath] | None = None,
        secrets: Mapping[str, str] | None = None,
        limits: Limits | None = None,
        tags: Sequence[str] | None = None,
        partitions: int | None = None,
        threads: int | None = None,
    ) -> Function:
        """One of its functions, or with no `name` the WASI command that it is.

        `argv`, `output_type`, `args`, `inputs`, `files` and `limits` are as in a pipeline. `flat_map` calls a function
        that has no SDK as FlatMap would. `tags` lists those of a function that picks its tags at run time.

        `secrets` has the value of each `{"secret": NAME}` in `args`, and those are masked in logs and dead letters.
        `partitions` is how many a partition function picks from. A call on many rows uses up to `threads` threads, and
        by default one for each core.
        """
        kind: Kind = info.kind if name and (info := self.functions.get(name)) else "map"
        kind = "flat-map" if flat_map else kind
        setting = {"name": name, "argv": argv, "output_type": output_type, **_shared_setting(args, inputs, files)}
        config = _shared_config(kind, self._limits | (limits or Limits()), tags, partitions)
        return Function(Recipe(self, name or "command", kind, setting, config, dict(secrets or {}), threads))

    def _parts(self) -> tuple[_native.Library, _native.Component, dict[str, Any]]:
        """What a function of it is made from, with the keys of `fn` that say where it is."""
        place = {"path": self._copy, "sha256": self.sha256, "deterministic": self._deterministic}
        return self._library, self._loaded, place

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._copy.read_bytes(), tuple(self._limits.items()), self._deterministic)

    def __repr__(self) -> str:
        return f"<cofferdam.host.Component: sha256:{self.sha256}>"


# A cluster's worker unpickles the same component for each task.
@functools.lru_cache(maxsize=4)
def _restore(wasm: bytes, limits: Any, deterministic: bool) -> Component:
    return Component(wasm, {}, Limits(**dict(limits)), deterministic)  # type: ignore[typeddict-item]


def load(
    source: StrPath | bytes,
    *,
    sha256: str | None = None,
    signed_by: StrPath | Sequence[StrPath] | None = None,
    limits: Limits | None = None,
    deterministic: bool = False,
) -> Component:
    """Compiles a component, in a child process under `limits`, or takes its code from the cache.

    `source` is a path, a URL or the file's bytes. The other keywords are as in a pipeline's `fn`, and `limits` are the
    defaults of the component's functions too.
    """
    return Component(source, {"sha256": sha256, "signed_by": signed_by}, limits or Limits(), deterministic)


def inline(
    code: str,
    *,
    language: Literal["python", "javascript"] = "python",
    kind: Kind = "map",
    output_type: str | Mapping[str, Any] | None = None,
    args: Mapping[str, Any] | None = None,
    inputs: Mapping[str, str | None] | None = None,
    files: Mapping[str, StrPath] | None = None,
    secrets: Mapping[str, str] | None = None,
    limits: Limits | None = None,
    tags: Sequence[str] | None = None,
    partitions: int | None = None,
    threads: int | None = None,
    deterministic: bool = False,
) -> Function:
    """A function from untrusted source code, as a pipeline's `callable`: statements that end in a function or a class.

    `kind` says how it is called, and `output_type` is the JSON Schema of its results. The other keywords are those of
    `Component.function` and `load`.
    """
    setting = {"callable": code, "output_type": output_type, "deterministic": deterministic}
    setting |= _shared_setting(args, inputs, files)
    config = {"language": language, **_shared_config(kind, limits or Limits(), tags, partitions)}
    return Function(Recipe(None, "inline", kind, setting, config, dict(secrets or {}), threads))


def _shared_setting(
    args: Mapping[str, Any] | None, inputs: Mapping[str, str | None] | None, files: Mapping[str, StrPath] | None
) -> dict[str, Any]:
    # The function is bound at its first call, when the working folder may be another.
    granted = {name: Path(path).absolute() for name, path in (files or {}).items()}
    return {"args": dict(args or {}) or None, "inputs": dict(inputs or {}) or None, "files": granted or None}


def _shared_config(kind: Kind, limits: Limits, tags: Sequence[str] | None, partitions: int | None) -> dict[str, Any]:
    if (kind == "partition") != (partitions is not None):
        raise InvalidError("a partition function needs `partitions`, and no other kind takes it")
    return {"kind": kind, "limits": limits, "outputs": tags, "partitions": partitions}
