"""The encoding of `any`."""

import dataclasses
import enum
import struct
from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from cofferdam._rows import Record, hashable
from cofferdam._wire import scalars
from cofferdam.utils.timestamp import Duration, Timestamp

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _LIST, _MAP, _TAG, _SIMPLE = range(0, 256, 32)
_BIGNUM, _NEGATIVE_BIGNUM, _DECIMAL, _DATE, _TIME = 2, 3, 4, 100, 1001
_MAX_DEPTH = 64
_SIMPLE_VALUES = {0xF4: False, 0xF5: True, 0xF6: None, 0xF7: None}
_FLOATS = {0xF9: struct.Struct(">e"), 0xFA: struct.Struct(">f"), 0xFB: struct.Struct(">d")}
_BYTE = [bytes([byte]) for byte in range(256)]
_pack_float = struct.Struct(">Bd").pack
_pack_head = struct.Struct(">BQ").pack


def _head(major: int, number: int) -> bytes:
    if number < 24:
        return _BYTE[major + number]
    return _BYTE[major + 24] + _BYTE[number] if number < 256 else _pack_head(major + 27, number)


def encode(value: Any, depth_left: int = _MAX_DEPTH) -> bytes:
    kind = type(value)
    if kind is str:
        text: bytes = value.encode()
        return _head(_TEXT, len(text)) + text
    if kind is int:
        return _head(_UNSIGNED, value) if 0 <= value < 2**64 else _encode_other_integer(value)
    if kind is float:
        return _pack_float(0xFB, value)
    if value is None:
        return b"\xf6"
    if kind is bool:
        return b"\xf5" if value else b"\xf4"
    if isinstance(value, dict):
        return _encode_items(_MAP, len(value), [part for pair in dict.items(value) for part in pair], depth_left)
    if kind is list or kind is tuple:
        return _encode_items(_LIST, len(value), value, depth_left)
    return _encode_rare(value, depth_left)


def _encode_items(major: int, count: int, items: Collection[Any], depth_left: int) -> bytes:
    if not depth_left:
        raise ValueError(f"the value nests more than {_MAX_DEPTH} deep")
    depth_left -= 1
    return _head(major, count) + b"".join([encode(item, depth_left) for item in items])


def _encode_other_integer(number: int) -> bytes:
    if abs(number) >= scalars.UNITS_BOUND:
        raise OverflowError(f"an integer has more than {scalars.MAX_DIGITS} digits")
    if -(2**64) <= number < 0:
        return _head(_NEGATIVE, ~number)
    tag, magnitude = (_NEGATIVE_BIGNUM, ~number) if number < 0 else (_BIGNUM, number)
    return _head(_TAG, tag) + _head(_BYTES, 16) + magnitude.to_bytes(16)


def _encode_rare(value: Any, depth_left: int) -> bytes:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return encode(dict(zip(value._fields, value, strict=True)), depth_left)
    if isinstance(value, (Timestamp, datetime)):
        seconds, micros = divmod(scalars.to_micros(value), 1_000_000)
        return _head(_TAG, _TIME) + encode({1: seconds, -6: micros})
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _head(_BYTES, len(data := bytes(value))) + data
    if isinstance(value, date):
        return _head(_TAG, _DATE) + encode(scalars.to_days(value))
    if isinstance(value, Decimal):
        exponent = value.as_tuple().exponent
        scale = min(max(-exponent, 0), scalars.MAX_DIGITS) if isinstance(exponent, int) else 0
        return _head(_TAG, _DECIMAL) + encode([-scale, scalars.to_units(value, scale)])
    return encode(_simpler(value), depth_left)


def _simpler(value: Any) -> Any:
    """The built-in value that stands for one of another class."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (Duration, timedelta)):
        return float(Duration.of(value))
    if isinstance(value, (str, UUID)):
        return "".join(value) if isinstance(value, str) else str(value)
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, (Mapping, Collection)):
        return dict(value) if isinstance(value, Mapping) else list(value)
    # The SDK's own dataclasses, such as a TaggedOutput in the wrong place, are not data.
    if dataclasses.is_dataclass(type(value)) and not type(value).__module__.startswith("cofferdam."):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise scalars.misfit(value, "any pipeline type")


def decode(data: bytes, at: int) -> tuple[Any, int]:
    """The value that the host wrote at `at`, and where it ends."""
    first = data[at]
    at += 1
    major, number = first & 0xE0, first & 0x1F
    if major == _SIMPLE:
        layout = _FLOATS.get(first)
        return (layout.unpack_from(data, at)[0], at + layout.size) if layout else (_SIMPLE_VALUES[first], at)
    if number >= 24:
        end = at + (1 << number - 24)
        number, at = int.from_bytes(data[at:end]), end
    if major == _TEXT:
        return data[at : at + number].decode(), at + number
    if major <= _NEGATIVE:
        return ~number if major else number, at
    if major == _MAP:
        entries = Record()
        for _ in range(number):
            key, at = decode(data, at)
            entries[key if type(key) is str else hashable(key)], at = decode(data, at)
        return entries, at
    if major == _LIST:
        items = [None] * number
        for index in range(number):
            items[index], at = decode(data, at)
        return items, at
    if major == _BYTES:
        return data[at : at + number], at + number
    content, at = decode(data, at)
    return _untag(number, content), at


def _untag(tag: int, content: Any) -> Any:
    if tag == _TIME:
        return Timestamp(content[1], micros=content.get(-6, 0))
    if tag == _DATE:
        return scalars.from_days(content)
    if tag == _DECIMAL:
        return scalars.from_units(content[1], -content[0])
    if tag in (_BIGNUM, _NEGATIVE_BIGNUM):
        return int.from_bytes(content) if tag == _BIGNUM else ~int.from_bytes(content)
    raise ValueError(f"the host sent the unknown CBOR tag {tag}")
