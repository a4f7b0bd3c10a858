"""The operations `process` and `timers`."""

from collections.abc import Callable, Iterator
from functools import partial
from types import GeneratorType
from typing import Any

import _cofferdam_native as native
from cofferdam._runtime import batches
from cofferdam._runtime.binding import Binding
from cofferdam._runtime.bundle import Bundle
from cofferdam._runtime.failures import Errors
from cofferdam._runtime.outputs import TIMED
from cofferdam._runtime.router import WRAPPERS, Router, iterable
from cofferdam._wire.parts import Part, Parts

_LEAST_ROWS_TO_PACK = 3


def process(binding: Binding, parts: Parts) -> list[Part]:
    definition = binding.definition
    if definition.takes_batches:
        return batches.process(binding, parts)
    bundle = Bundle(binding, parts)
    call = bundle.caller(definition.main_name)
    if definition.kind not in ("do", "flat-map"):
        return _one_each(binding, bundle, call)
    return _many_each(binding, bundle, call, yields_batches=definition.yields_batches)


def timers(binding: Binding, parts: Parts) -> list[Part]:
    bundle = Bundle(binding, parts, of_timers=True)
    callbacks = [bundle.caller(name) for name in binding.definition.state.callbacks]
    return _many_each(binding, bundle, lambda timer: callbacks[timer.family](timer), yields_batches=False)


def _one_each(binding: Binding, bundle: Bundle, call: Callable[[Any], Any]) -> list[Part]:
    definition = binding.definition
    cursor = binding.cursor
    errors = Errors(definition.main.place, binding.spell)
    output = binding.output(binding.outputs[""])
    is_simple = not definition.sets_times and not bundle.needs_cursor(definition.main_name)
    can_pack = is_simple and definition.kind != "filter"
    shape = binding.shape if can_pack else None
    packer = shape.packer(bundle.count, output.values, output.collect) if shape else None
    collect = output.collect if packer is None else packer.add
    if definition.kind == "filter":
        collect = native.truth_collector(output.values)

    def rows_done() -> int:
        return len(packer or ()) + len(output.values) + len(errors)

    def loop_with_cursor(rows: Iterator[Any], collect: Callable[[Any], None]) -> None:
        for cursor.item, row in enumerate(rows, rows_done()):
            value = call(row)
            if definition.sets_times and isinstance(value, TIMED):
                output.add(value.value, cursor.position(), value.timestamp)
            else:
                collect(value)

    loop = (definition.loop or partial(_loop, call)) if is_simple else loop_with_cursor
    rows = bundle.values()
    # The loop stops at a row that fails, and goes on from the next.
    while rows_done() < bundle.count:
        try:
            loop(rows, collect)
        except BaseException as error:
            errors.add(rows_done(), error)
    if shape and packer:
        return [*output.parts_of(shape.ty, len(packer), packer.buffers()), *errors.parts()]
    # Finding the shape would slow down a function that is called for one row at a time.
    if can_pack and len(output.values) >= _LEAST_ROWS_TO_PACK:
        binding.shape = output.shape()
    return [*output.parts(errors, one_each_of=bundle.count), *errors.parts()]


def _loop(call: Callable[[Any], Any], rows: Iterator[Any], collect: Callable[[Any], None]) -> None:
    for row in rows:
        collect(call(row))


def _many_each(binding: Binding, bundle: Bundle, call: Callable[[Any], Any], *, yields_batches: bool) -> list[Part]:
    definition = binding.definition
    cursor = binding.cursor
    errors = Errors(definition.main.place, binding.spell)
    router = Router(binding, bundle)
    collect = router.outputs[""].collect
    parents = router.outputs[""].parents
    items = bundle.items
    binding.run_hook("start_bundle")
    for index, item in enumerate(items):
        cursor.item = index
        try:
            results = call(item)
            for value in results if type(results) is GeneratorType else iterable(results):
                if yields_batches:
                    router.route_batch(value, index)
                elif isinstance(value, WRAPPERS):
                    router.route(value, index)
                else:
                    collect(value)
                    parents.append(index)
        except BaseException as error:
            errors.add(index, error)
            if definition.state:
                cursor.store.undo(index)
    router.finish_bundle(len(items) - 1 if items else None)
    return [*router.parts(errors), *errors.parts()]
