"""Makes `apache_beam` another name for this package, so that code written for Beam runs unchanged."""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any


def missing(name: str) -> ModuleNotFoundError:
    message = f"`{name}` is not available: the sandbox has only the parts of Beam that a function is written with"
    return ModuleNotFoundError(message, name=name)


class _Refusal(MetaPathFinder):
    def find_spec(self, fullname: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if fullname.startswith("apache_beam."):
            raise missing(fullname)
        return None


def install() -> None:
    """All the public modules are loaded with the package."""
    for name, module in list(sys.modules.items()):
        package, dot, rest = name.partition(".")
        if package == "cofferdam" and not rest.startswith("_"):
            sys.modules[f"apache_beam{dot}{rest}"] = module
    sys.meta_path.insert(0, _Refusal())
