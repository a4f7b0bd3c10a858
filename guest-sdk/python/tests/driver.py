"""Plays the host's part of the ABI, so that the SDK can be tested without a component."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from cofferdam._runtime.component import Component
from cofferdam._wire.hints import type_of
from cofferdam._wire.parts import Part, Parts
from cofferdam._wire.types import ANY, BYTES, INT32, STRING, TIMESTAMP, Json, Type
from cofferdam.testing import MemoryStore

_ERROR = Type.struct({"index": INT32, "message": STRING, "class": STRING, "stack": STRING}, tuple)


class CallError(Exception):
    def __init__(self, failure: Json) -> None:
        super().__init__(failure["message"])
        self.failure = failure


def row_type(**hints: Any) -> Type:
    """As the host offers it, with every field nullable."""
    return Type.struct({name: type_of(hint).or_null() for name, hint in hints.items()})


def module_of(**members: Any) -> ModuleType:
    module = ModuleType("functions")
    vars(module).update(members)
    return module


@dataclass
class Reply:
    parts: Parts
    types: dict[str, Type]

    def _column(self, label: str, ty: Type) -> list[Any]:
        return self.parts.column(label, ty) if label in self.parts else []

    def out(self, tag: str = "") -> list[Any]:
        return self._column(f"out:{tag}", self.types.get(tag, ANY))

    def parents(self, tag: str = "") -> list[int]:
        return self._column(f"parents:{tag}", INT32)

    def times(self, tag: str = "") -> list[Any]:
        return self._column(f"timestamps:{tag}", TIMESTAMP)

    def errors(self) -> list[tuple[int, str, str]]:
        return [error[:3] for error in self._column("errors", _ERROR)]

    def stacks(self) -> list[str]:
        return [error[3] for error in self._column("errors", _ERROR)]


class Instance:
    """A function that has been bound and set up."""

    def __init__(self, module: ModuleType, function: str, offered: Type, **config: Any) -> None:
        self.store = MemoryStore()
        self._component = Component(module, {}, self.store)
        document = Part.document("config", {"function": function, "args": {}, "input": offered.to_json(), **config})
        self.binding = self.call("bind", document).document("binding")
        self.input = Type.from_json(self.binding["input"])
        self.outputs = {output["tag"]: Type.from_json(output["type"]) for output in self.binding["outputs"]}
        self.call("setup", document)

    @staticmethod
    def of(target: Any, offered: Type = ANY, **config: Any) -> "Instance":
        return Instance(module_of(fn=target), "fn", offered, **config)

    def call(self, operation: str, *parts: Part) -> Parts:
        reply = Parts(self._component.call(operation, parts))
        if "failure" in reply:
            raise CallError(reply.document("failure"))
        return reply

    def run(self, operation: str, *parts: Part) -> Reply:
        return Reply(self.call(operation, *parts), self.outputs)

    def process(self, rows: Sequence[Any], *parts: Part) -> Reply:
        return self.run("process", Part.column("rows", self.input, rows), *parts)

    def load(self, name: str, *pages: Sequence[Any]) -> Part:
        """Returns the part that names the loaded value."""
        ty = next(Type.from_json(side["type"]) for side in self.binding["side_inputs"] if side["name"] == name)
        for number, page in enumerate(pages, 1):
            config = Part.document("config", {"name": name, "id": 7, "last": number == len(pages)})
            self.call("load", config, Part.column("rows", ty, page))
        return Part.document("side-inputs", {name: 7})

    def add(self, *groups: Sequence[Any]) -> Reply:
        return self.run("add", Part.column("groups", Type.list_of(self.input), groups))

    def combine(self, *pieces: Sequence[Any]) -> Any:
        """The result for one group whose values come in these pieces."""
        added = self.add(*pieces).parts.column("accumulators", BYTES)
        merged = self.call("merge", Part.column("groups", Type.list_of(BYTES), [added])).column("accumulators", BYTES)
        (result,) = self.run("extract", Part.column("accumulators", BYTES, merged)).out()
        return result


def descriptor(**members: Any) -> dict[str, Json]:
    functions = json.loads(Component(module_of(**members), {}, MemoryStore()).descriptor)["functions"]
    return {function["name"]: function for function in functions}
