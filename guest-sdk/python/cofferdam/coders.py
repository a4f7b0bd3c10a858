"""How state and accumulators become bytes.

Beam's coders are accepted by name, and all of them pickle. A subclass of `Coder` with its own `encode` and `decode` is
used as it is.
"""

import pickle
from typing import Any


class Coder:
    def __init__(self, *components: Any, **options: Any) -> None:
        pass

    # Protocol 5 is the default of the interpreter in a component. These are called for each group, so they are bare.
    encode: Any = staticmethod(pickle.dumps)
    decode: Any = staticmethod(pickle.loads)


def fingerprint(coder: Coder) -> str:
    """Text that differs between coders which cannot read each other's bytes."""
    return "pickle" if coder.encode is pickle.dumps else type(coder).__qualname__


BigIntegerCoder = BooleanCoder = BytesCoder = DecimalCoder = FloatCoder = StrUtf8Coder = TimestampCoder = Coder
VarInt32Coder = VarIntCoder = Coder
IterableCoder = ListCoder = MapCoder = NullableCoder = TupleCoder = TupleSequenceCoder = Coder
FastPrimitivesCoder = PickleCoder = RowCoder = Coder


class _Registry:
    def get_coder(self, typehint: object) -> Coder:
        return Coder()

    def register_coder(self, typehint: object, coder: type[Coder]) -> None:
        """Changes nothing: a class's own type hints decide how it crosses to the host."""


registry = _Registry()
