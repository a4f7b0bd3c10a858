"""Compiles an `expression` into a function that takes only the fields which it names, and a loop over all rows."""

import ast
import difflib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cofferdam._rows import OpenRow, only_field
from cofferdam._runtime.definition import Loop
from cofferdam._runtime.failures import NO_LINE, UsageError
from cofferdam._wire.types import ANY, Json, Type
from cofferdam.transforms.core import CombineFn
from cofferdam_inline import adapters, imports, names
from cofferdam_inline.script import PlacedError, Script

_NAME = "<expression>"


@dataclass
class Compiled:
    function: Callable[[Any], Any]
    input: Type
    # Set if the expression is only a field's name.
    field_type: Type | None = None
    loop: Loop | None = None


def compile_function(script: Script, offered: Type, args: Json, checks_names: bool) -> Compiled:
    text = script.text.strip()
    # Tried before parsing, since a field's name need not be one that Python allows.
    if text in offered.fields:
        field_type = offered.fields[text]
        return Compiled(lambda value: value, Type.struct({text: field_type}, only_field), field_type)
    if not text:
        raise UsageError("the expression is empty")
    body = _parse(script)
    is_open = offered.kind == "any"
    found = names.separate(body, None if is_open else offered.names)
    # `args.NAME` may ask for an argument that was not given.
    wanted = [name for name in found.fields if name != "args" or name in offered.names or (is_open and not args)]
    if is_open:
        fields = dict.fromkeys(wanted, ANY)
    else:
        fields = {name: ty for name, ty in offered.fields.items() if name in wanted}
    # `beam.io` is better explained as a part of Beam that is missing than as a missing field.
    imports.check(body, frozenset(fields))
    unknown = set(wanted) - fields.keys()
    if checks_names:
        _check_names(body, unknown, offered.names)
    function = _define(script, body, list(fields), args, hidden=unknown)
    function.__globals__.update(found.aliases)
    loop = _define_loop(script, body, list(fields), function.__globals__)
    return Compiled(function, Type.struct(fields, only_field if len(fields) == 1 else tuple), loop=loop)


def combiner(script: Script, args: Json) -> Any:
    """The expression works on a whole group's `values`, or else gives a combiner."""
    body = _parse(script)
    imports.check(body, frozenset({"values"}))
    function = _define(script, body, ["values"], args, hidden=set())
    if "values" in names.free_names(body):
        return adapters.of_whole_group(function)
    if not callable(given := function(None)) and not isinstance(given, CombineFn):
        raise UsageError("the expression must use `values`, or give a CombineFn")
    return given


def _check_names(body: ast.expr, unknown: set[str], fields: tuple[str, ...]) -> None:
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


def _define(script: Script, body: ast.expr, variables: list[str], args: Json, hidden: set[str]) -> Callable[[Any], Any]:
    """The function takes what `_target` unpacks. The `hidden` names are undefined, even as built-ins."""
    tree = script.parse(f"def function(__values__): {_target(variables)} = __values__; return")
    returned = next(node for node in ast.walk(tree) if isinstance(node, ast.Return))
    ast.copy_location(returned, body).value = body
    function: Callable[[Any], Any] = script.run(tree, hidden)["function"]
    function.__globals__["args"] = OpenRow(args)
    function.__code__ = function.__code__.replace(co_name=_NAME)
    return function


def _define_loop(script: Script, body: ast.expr, variables: list[str], namespace: dict[str, Any]) -> Loop | None:
    """The expression in a loop, which saves a call for each row. None if a row could see what the last one left."""
    if any(isinstance(node, (ast.NamedExpr, ast.Yield, ast.YieldFrom)) for node in ast.walk(body)):
        return None
    tree = ast.parse(f"def loop(__rows__, __collect__):\n for {_target(variables)} in __rows__: __collect__()")
    # Making a row and keeping a result are the SDK's work, so their errors must not seem to be the expression's.
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=NO_LINE, end_lineno=NO_LINE, col_offset=0, end_col_offset=0)
    next(node for node in ast.walk(tree) if isinstance(node, ast.Call)).args.append(body)
    defined: dict[str, Any] = {}
    exec(compile(tree, script.filename, "exec", dont_inherit=True), namespace, defined)
    loop: Loop = defined["loop"]
    loop.__code__ = loop.__code__.replace(co_name=_NAME)
    return loop


def _target(variables: list[str]) -> str:
    """One variable takes its value as it is, and any other number of them take a tuple."""
    return variables[0] if len(variables) == 1 else f"[{', '.join(variables)}]"
