"""Makes `apache_beam` another name for this package, so that code written for Beam runs unchanged."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any

_MODULES = """
    coders metrics pvalue transforms transforms.combiners transforms.core transforms.timeutil transforms.userstate
    transforms.window typehints utils utils.timestamp utils.windowed_value
"""
# Beam has a package where one module does here.
_INNER_MODULES = {"coders": "coders", "metrics": "metric", "typehints": "typehints"}


def missing(name: str) -> ModuleNotFoundError:
    message = f"`{name}` is not available: the sandbox has only the parts of Beam that a function is written with"
    return ModuleNotFoundError(message, name=name)


class _Refusal(MetaPathFinder):
    def find_spec(self, fullname: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if fullname.startswith("apache_beam."):
            raise missing(fullname)
        return None


def install() -> None:
    sys.modules["apache_beam"] = importlib.import_module("cofferdam")
    for name in _MODULES.split():
        module = sys.modules[f"apache_beam.{name}"] = importlib.import_module(f"cofferdam.{name}")
        if inner := _INNER_MODULES.get(name):
            vars(module).update({inner: module, "__path__": []})
            sys.modules[f"apache_beam.{name}.{inner}"] = sys.modules[f"cofferdam.{name}.{inner}"] = module
    sys.meta_path.insert(0, _Refusal())
