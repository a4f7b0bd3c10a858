"""Loads the module `_cofferdam_native`, which is linked into the interpreter and so is in no file."""

import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec

from cofferdam import _rows

_NAME = "_cofferdam_native"


def install(library: str) -> None:
    """`library` is the path under which componentize-py has linked it."""
    module = module_from_spec(ModuleSpec(_NAME, ExtensionFileLoader(_NAME, library), origin=library))
    sys.modules[_NAME] = module
    module.install_allocator()
    module.speed_up_row(_rows.Row, _rows.row_class)
