"""Compiles an `expression` into a function that takes only the fields which it names."""

import ast
import builtins
import difflib
import symtable
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from cofferdam._rows import OpenRow
from cofferdam._runtime.failures import UsageError
from cofferdam._runtime.inputs import only_field
from cofferdam._wire.types import ANY, Json, Type
from cofferdam.transforms.core import CombineFn
from cofferdam_inline import adapters, imports
from cofferdam_inline.script import PlacedError, Script

_NAME = "<expression>"
_PROVIDED = {*vars(builtins), "beam", "args"}


@dataclass
class Compiled:
    function: Callable[[Any], Any]
    input: Type
    # Set if the expression is only a field's name.
    field_type: Type | None = None


def compile_function(script: Script, offered: Type, args: Json, checks_names: bool) -> Compiled:
    text = script.text.strip()
    # Tried before parsing, since a field's name need not be one that Python allows.
    if text in offered.fields:
        field_type = offered.fields[text]
        return Compiled(lambda value: value, Type.struct({text: field_type}, only_field), field_type)
    if not text:
        raise UsageError("the expression is empty")
    body = _parse(script)
    names = _free_names(body)
    if offered.kind != "any":
        fields = {name: ty for name, ty in offered.fields.items() if name in names}
        if checks_names:
            _check_names(body, names, offered.names)
        return Compiled(_define(script, body, list(fields), args), Type.struct(fields, iter))
    # Open rows do not say which names are fields. One that is called, as `len` is, is taken not to be.
    called = {node.func.id for node in ast.walk(body) if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    names = [name for name in names if name not in {"beam", *called} and not (args and name == "args")]
    function = _define(script, body, names, args)
    if not _PROVIDED.intersection(names):
        return Compiled(function, Type.struct(dict.fromkeys(names, ANY), iter))
    # `id` may be a field, and `str` in `isinstance(x, str)` is not. Only the whole row can tell.
    otherwise = [(name, vars(builtins).get(name)) for name in names]
    return Compiled(function, replace(ANY, convert=lambda row: [row.get(*pair) for pair in otherwise]))


def combiner(script: Script, args: Json) -> Any:
    """The expression works on a whole group's `values`, or else gives a combiner."""
    body = _parse(script)
    function = _define(script, body, ["values"], args)
    if "values" in _free_names(body):
        return adapters.of_whole_group(lambda values: function([values]))
    if not callable(given := function([None])) and not isinstance(given, CombineFn):
        raise UsageError("the expression must use `values`, or give a CombineFn")
    return given


def _check_names(body: ast.expr, names: list[str], fields: tuple[str, ...]) -> None:
    unknown = set(names) - {*fields, *_PROVIDED}
    for node in ast.walk(body):
        if isinstance(node, ast.Name) and node.id in unknown:
            if near := difflib.get_close_matches(node.id, fields, 1):
                advice = f"did you mean `{near[0]}`?"
            elif node.id in sys.stdlib_module_names:
                advice = "a `callable` can import the module"
            else:
                advice = f"the row has {', '.join(fields) or 'none'}"
            raise PlacedError(UsageError(f"there is no field `{node.id}`; {advice}"), node.lineno)


def _parse(script: Script) -> ast.expr:
    # The parentheses let it span lines, and the line break lets it end in a comment.
    match script.parse(f"({script.text}\n)").body:
        case [ast.Expr(value=body)]:
            return body
    raise UsageError("this is more than one expression; use `callable` for statements")


def _free_names(body: ast.expr) -> list[str]:
    """Leaves out the variables of its own lambdas and comprehensions."""

    def in_scope(table: symtable.SymbolTable) -> Iterator[str]:
        yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
        for child in table.get_children():
            yield from in_scope(child)

    return sorted(set(in_scope(symtable.symtable(f"lambda: ({ast.unparse(body)})", _NAME, "eval"))))


def _define(script: Script, body: ast.expr, variables: list[str], args: Json) -> Callable[[Any], Any]:
    """The function takes an iterable of the variables' values."""
    imports.check(body, frozenset(variables))
    tree = script.parse(f"def function(__values__): [{', '.join(variables)}] = __values__; return")
    returned = next(node for node in ast.walk(tree) if isinstance(node, ast.Return))
    ast.copy_location(returned, body).value = body
    function: Callable[[Any], Any] = script.run(tree)["function"]
    function.__globals__["args"] = OpenRow(args)
    function.__code__ = function.__code__.replace(co_name=_NAME)
    return function
