"""The labelled parts of a request and a reply."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from _cofferdam_native import Column
from cofferdam._wire.decode import decode
from cofferdam._wire.encode import encode
from cofferdam._wire.types import Json, Type


@dataclass
class Part:
    label: str
    rows: int
    buffers: list[bytes]

    @staticmethod
    def column(label: str, ty: Type, values: Sequence[Any]) -> "Part":
        return Part(label, len(values), encode(ty, values))

    @staticmethod
    def document(label: str, content: Json) -> "Part":
        return Part(label, 0, [json.dumps(content).encode()])


class Parts:
    def __init__(self, parts: Iterable[Part]) -> None:
        self._by_label = {part.label: part for part in parts}

    def __contains__(self, label: str) -> bool:
        return label in self._by_label

    def column(self, label: str, ty: Type) -> list[Any]:
        return list(self.values(label, ty))

    def values(self, label: str, ty: Type) -> Column:
        """The column's values, each of which is made only when it is asked for."""
        part = self._get(label)
        return decode(ty, part.rows, part.buffers)

    def rows(self, label: str) -> int:
        return self._get(label).rows

    def text(self, label: str) -> bytes:
        return self._get(label).buffers[0]

    def document(self, label: str) -> Any:
        return json.loads(self.text(label))

    def _get(self, label: str) -> Part:
        if label not in self._by_label:
            raise LookupError(f"the host sent no part `{label}`")
        return self._by_label[label]
