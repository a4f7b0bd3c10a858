"""Loads a `callable`, or a name from a file's text."""

import ast
import builtins
import difflib
import importlib
import keyword
from types import ModuleType
from typing import Any

import cofferdam
from cofferdam._runtime.definition import kind_of_class
from cofferdam._runtime.failures import UsageError
from cofferdam_inline import imports
from cofferdam_inline.script import PlacedError, Script

_RESULT = "__callable__"


def load(script: Script, name: str | None) -> Any:
    path = script.text.strip().split(".")
    if name is None and all(part.isidentifier() and not keyword.iskeyword(part) for part in path):
        return _by_qualified_name(path)
    tree = script.parse(_dedent(script.text))
    name = name or _name_last_statement(tree)
    imports.check(tree)
    namespace = script.run(tree)
    if name not in namespace:
        raise UsageError(f"{script.filename} defines no `{name}`{_suggestion(name, namespace)}")
    return namespace[name]


def _suggestion(name: str, known: dict[str, Any]) -> str:
    return "".join(f"; did you mean `{other}`?" for other in difflib.get_close_matches(name, known, 1))


def _by_qualified_name(path: list[str]) -> Any:
    combiners = {name: value for name, value in vars(cofferdam.combiners).items() if kind_of_class(value)}
    roots = combiners | vars(builtins) | {"beam": cofferdam}
    if len(path) == 1 and path[0] not in roots:
        raise UsageError(f"`{path[0]}` is not defined{_suggestion(path[0], roots)}")
    try:
        found = roots[path[0]] if path[0] in roots else importlib.import_module(path[0])
        for count, part in enumerate(path[1:], 2):
            if hasattr(found, part):
                found = getattr(found, part)
            elif isinstance(found, ModuleType) and hasattr(found, "__path__"):
                found = importlib.import_module(f"{found.__name__}.{part}")
            else:
                raise UsageError(f"`{'.'.join(path[:count])}` is not available")
    except ImportError as error:
        raise imports.explain(error) from None
    return found


def _dedent(text: str) -> str:
    """Unlike `textwrap.dedent`, this lets a comment stand anywhere."""
    lines = text.split("\n")
    code = (line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    indent = min((len(line) - len(line.lstrip()) for line in code), default=0)
    return "\n".join(line[indent:] if line[:indent].isspace() else line for line in lines)


def _name_last_statement(tree: ast.Module) -> str:
    """The name under which running the code leaves what its last statement gives."""
    if not tree.body:
        raise UsageError("the code is empty")
    last = tree.body[-1]
    if isinstance(last, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return last.name
    if not isinstance(last, (ast.Expr, ast.Assign)):
        raise PlacedError(UsageError("the code must end with a function, a class or an expression"), last.lineno)
    targets = last.targets if isinstance(last, ast.Assign) else []
    tree.body[-1] = ast.copy_location(ast.Assign([*targets, ast.Name(_RESULT, ast.Store())], last.value), last)
    return _RESULT
