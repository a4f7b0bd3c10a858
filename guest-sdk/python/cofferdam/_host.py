"""The host's services. The stand-ins here serve outside a pipeline: in unit tests, and while a component is built."""

import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

# That module needs the native one, which a function's unit tests do not have.
if TYPE_CHECKING:
    from cofferdam._wire.parts import Part


class StateStore(Protocol):
    """The `state` interface of the WIT."""

    def get(self, item: int, cell: int, key: bytes) -> bytes | None: ...
    def put(self, item: int, cell: int, key: bytes, value: bytes) -> None: ...
    def remove(self, item: int, cell: int, key: bytes) -> None: ...
    def append(self, item: int, cell: int, value: bytes) -> None: ...
    def scan(self, item: int, cell: int, after: bytes | None, most: int) -> list[tuple[bytes, bytes]]: ...
    def clear(self, item: int, cell: int) -> None: ...
    def set_timer(self, item: int, family: int, tag: str, time: int, output_time: int | None) -> None: ...
    def clear_timer(self, item: int, family: int, tag: str) -> None: ...
    def undo(self, item: int) -> None: ...


def _system_clock() -> int:
    return time.time_ns() // 1000


# Microseconds since the epoch, on the clock of processing-time timers.
now: Callable[[], int] = _system_clock


def _no_host(operation: str, parts: list["Part"]) -> list["Part"]:
    raise RuntimeError(f"only a pipeline can answer `{operation}`")


request: Callable[[str, list["Part"]], list["Part"]] = _no_host

# Summed here and handed over when a call ends, so that counting costs a row no call to the host.
counters: Counter[str] = Counter()
