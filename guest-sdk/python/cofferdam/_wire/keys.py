"""Bytes that are the same for values that Python finds equal, as the keys of a cell of state must be."""

import dataclasses
import math
from collections.abc import Set
from decimal import Decimal
from typing import Any

from cofferdam._wire import cbor


def canonical(value: Any) -> bytes:
    if type(value) is str:
        return cbor.encode(value)
    # What could not be in a set now could not be read back into one later.
    hash(value)
    return cbor.encode(_normal(value))


def _normal(value: Any) -> Any:
    if isinstance(value, (int, float, Decimal)):
        is_finite = isinstance(value, int) or math.isfinite(value)
        return {"number": "{:x}/{:x}".format(*value.as_integer_ratio()) if is_finite else repr(float(value))}
    if isinstance(value, tuple):
        return [_normal(item) for item in value]
    if isinstance(value, Set):
        return {"set": sorted(map(canonical, value))}
    if dataclasses.is_dataclass(type(value)):
        compared = (field.name for field in dataclasses.fields(value) if field.compare)
        return {type(value).__qualname__: [_normal(getattr(value, name)) for name in compared]}
    return value
