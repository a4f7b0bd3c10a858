"""The operations `add`, `merge` and `extract`."""

import pickle
from collections.abc import Callable
from typing import Any

import _cofferdam_native as native
from cofferdam._associativity import NotAssociativeError
from cofferdam._runtime.binding import Binding
from cofferdam._runtime.definition import PLAIN
from cofferdam._runtime.failures import Errors
from cofferdam._wire.parts import Part, Parts
from cofferdam._wire.types import BYTES, Type
from cofferdam.coders import Coder
from cofferdam.transforms.core import CallableWrapperCombineFn


def coder_of(binding: Binding) -> Coder:
    return Coder() if binding.definition.is_plain else binding.instance.get_accumulator_coder()


class _Methods:
    """A CombineFn's methods, ready for one call. Most groups are small, so what the class leaves out costs nothing."""

    def __init__(self, binding: Binding) -> None:
        method: Callable[[str], Callable[..., Any]] = binding.method
        own = set(binding.definition.methods)
        if binding.definition.is_plain:
            method, own = CallableWrapperCombineFn(binding.method(PLAIN)).__getattribute__, {"add_inputs"}
        self.create, self.add_input = method("create_accumulator"), method("add_input")
        self.add_inputs = method("add_inputs") if "add_inputs" in own else None
        self.merge, self.extract, self.compact = map(method, ("merge_accumulators", "extract_output", "compact"))
        coder = coder_of(binding)
        encode = native.quick_dumps(pickle.dumps) if coder.encode is pickle.dumps else coder.encode
        self.encode = (lambda whole: encode(self.compact(whole))) if "compact" in own else encode
        self.decode = native.quick_loads(pickle.loads) if coder.decode is pickle.loads else coder.decode


def add(binding: Binding, parts: Parts) -> list[Part]:
    fn, errors = _Methods(binding), Errors(binding.definition.main.place, binding.spell)
    create, add_input, add_inputs, encode = fn.create, fn.add_input, fn.add_inputs, fn.encode
    accumulators, first = [], 0
    groups = parts.values("groups", binding.layouts.of(parts, "groups"))
    for position, group in enumerate(groups):
        size = len(group)
        try:
            accumulator = create()
            if add_inputs:
                accumulator = add_inputs(accumulator, group)
            else:
                for value in group:
                    accumulator = add_input(accumulator, value)
            accumulators.append(encode(accumulator))
        except NotAssociativeError:
            raise
        except BaseException:
            # The first attempt may have changed the values, or made one of them its accumulator, so they are made anew.
            if not _blame_values(fn, groups[position], first, errors):
                raise
            accumulators.append(b"")
        first += size
    return [Part.column("accumulators", BYTES, accumulators), *errors.parts()]


def _blame_values(fn: _Methods, group: list[Any], first: int, errors: Errors) -> bool:
    """Goes through a group again, to find all its bad values. Returns whether there were any."""
    accumulator, found = fn.create(), False
    for index, value in enumerate(group, first):
        try:
            added = fn.add_inputs(accumulator, [value]) if fn.add_inputs else fn.add_input(accumulator, value)
            accumulator = fn.compact(added)
        except BaseException as error:
            errors.add(index, error)
            # The failed value may have been left in the accumulator, where it would fail all those after it.
            accumulator, found = fn.create(), True
    return found


def merge(binding: Binding, parts: Parts) -> list[Part]:
    fn, errors = _Methods(binding), Errors(binding.definition.result.place, binding.spell)
    merge_accumulators, encode, decode = fn.merge, fn.encode, fn.decode
    accumulators = []
    for index, group in enumerate(parts.values("groups", Type.list_of(BYTES))):
        try:
            accumulators.append(encode(merge_accumulators(list(map(decode, group)))))
        except NotAssociativeError:
            raise
        except BaseException as error:
            errors.add(index, error)
            accumulators.append(b"")
    return [Part.column("accumulators", BYTES, accumulators), *errors.parts()]


def extract(binding: Binding, parts: Parts) -> list[Part]:
    fn = _Methods(binding)
    errors = Errors(binding.definition.result.place, binding.spell)
    output = binding.output(binding.outputs[""])
    extract_output, decode, collect = fn.extract, fn.decode, output.collect
    accumulators = parts.values("accumulators", BYTES)
    for index, accumulator in enumerate(accumulators):
        try:
            collect(extract_output(decode(accumulator)))
        except BaseException as error:
            errors.add(index, error)
    return [*output.parts(errors, one_each_of=len(accumulators)), *errors.parts()]
