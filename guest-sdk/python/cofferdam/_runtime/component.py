"""The `guest` interface of the WIT, for the functions of one module."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType

from cofferdam import coders
from cofferdam._host import StateStore
from cofferdam._runtime import combine, exports, failures, process
from cofferdam._runtime.binding import Binding
from cofferdam._version import VERSION
from cofferdam._wire.parts import Part, Parts
from cofferdam._wire.types import Json

# The module that inline code runs as. Stored state names it, in pickles of the code's own classes.
INLINE_MODULE = "__inline__"

_DATA_OPERATIONS: dict[str, Callable[[Binding, Parts], list[Part]]] = {
    "process": process.process,
    "timers": process.timers,
    "add": combine.add,
    "merge": combine.merge,
    "extract": combine.extract,
}


@dataclass
class _Session:
    """One function that has been set up. An interpreter's instance may hold several."""

    binding: Binding
    # Inline code runs as a module of a fixed name, which must stand for this session's during its calls.
    main: ModuleType | None


class Component:
    def __init__(self, module: ModuleType, metadata: Json, store: StateStore) -> None:
        self._exports, self._store = exports.find(module), store
        functions = [export.describe() for export in self._exports.values()]
        self.descriptor = json.dumps({"abi": 1, **metadata, "sdk": f"python {VERSION}", "functions": functions})
        self._sessions: dict[int | None, _Session] = {}

    def call(self, operation: str, parts: Iterable[Part]) -> list[Part]:
        try:
            return self._operate(operation, Parts(parts))
        except BaseException as error:
            return [Part.document("failure", failures.describe(error))]

    def _operate(self, operation: str, parts: Parts) -> list[Part]:
        if operation == "bind":
            return [self._bind(parts.document("config"))]
        number = parts.document("session") if "session" in parts else None
        if operation == "setup":
            config = parts.document("config")
            binding = self._exports[config["function"]].bind(config, self._store)
            self._sessions[number] = _Session(binding, sys.modules.get(INLINE_MODULE))
            binding.setup()
            return []
        if (session := self._sessions.get(number)) is None:
            raise RuntimeError(f"the operation `{operation}` came before `setup`")
        binding = session.binding
        if session.main is not None:
            sys.modules[INLINE_MODULE] = session.main
        if operation in _DATA_OPERATIONS:
            with binding.call(parts):
                return _DATA_OPERATIONS[operation](binding, parts)
        if operation == "teardown":
            binding.teardown()
        elif operation == "load":
            config = parts.document("config")
            binding.side_inputs[config["name"]].load(config, parts)
        elif operation == "unload":
            config = parts.document("config")
            binding.side_inputs[config["name"]].unload(config)
        else:
            raise LookupError(f"there is no operation `{operation}`")
        return []

    def _bind(self, config: Json) -> Part:
        export = self._exports[config["function"]]
        try:
            binding = export.bind(config, self._store)
            reply = binding.to_json() | {"abilities": [*binding.definition.abilities(), "learned-types"]}
            if binding.definition.kind == "combine":
                reply["fingerprint"] = coders.fingerprint(combine.coder_of(binding))
        except BaseException as error:
            return Part.document("failure", export.bind_failure(error, config))
        return Part.document("binding", reply)
