"""Points and spans of time, in microseconds. Both compare with plain numbers of seconds."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

from cofferdam import _host

_SECOND = 1_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

TimestampTypes: TypeAlias = "float | datetime | Timestamp"
DurationTypes: TypeAlias = "float | timedelta | Duration"


# Stored state names its subclasses, their module and `micros`, in pickles.
class _Micros:
    __slots__ = ("micros",)
    micros: int

    @classmethod
    def _exactly(cls, micros: int) -> Self:
        made = object.__new__(cls)
        made.micros = micros
        return made

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (_Micros, int, float, datetime, timedelta)):
            return NotImplemented
        return self.micros == _comparable(other)

    def __lt__(self, other: Any) -> bool:
        return self.micros < _comparable(other)

    def __le__(self, other: Any) -> bool:
        return self.micros <= _comparable(other)

    def __gt__(self, other: Any) -> bool:
        return self.micros > _comparable(other)

    def __ge__(self, other: Any) -> bool:
        return self.micros >= _comparable(other)

    def __hash__(self) -> int:
        return hash(self.micros / _SECOND)

    def __float__(self) -> float:
        return self.micros / _SECOND

    def __mod__(self, other: DurationTypes) -> "Duration":
        return Duration._exactly(self.micros % Duration.of(other).micros)

    def __repr__(self) -> str:
        whole, fraction = divmod(abs(self.micros), _SECOND)
        digits = f"{whole}.{fraction:06}" if fraction else str(whole)
        return f"{type(self).__name__}({'-' if self.micros < 0 else ''}{digits})"


def _comparable(other: Any) -> float:
    if isinstance(other, _Micros):
        return other.micros
    if isinstance(other, (int, float)):
        # Rounding to a float lets infinity through.
        return round(other * _SECOND, 0)
    return (Duration.of(other) if isinstance(other, timedelta) else Timestamp.of(_in_a_zone(other))).micros


def _in_a_zone(moment: Any) -> Any:
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) and moment.tzinfo is None else moment


def _to_micros(seconds: object, micros: float) -> int:
    if not isinstance(seconds, (int, float)):
        raise TypeError(f"{seconds!r} is not a number of seconds")
    return round(seconds * _SECOND) + int(micros)


class Timestamp(_Micros):
    """A time, counted from the Unix epoch. What is finer than a microsecond is cut off."""

    __slots__ = ()

    def __init__(self, seconds: float = 0, subseconds: float = 0, precision: int = 6, *, micros: float = 0) -> None:
        self.micros = _to_micros(seconds, micros) + int(subseconds) * _SECOND // 10**precision

    @staticmethod
    def of(seconds: TimestampTypes) -> "Timestamp":
        if isinstance(seconds, Timestamp):
            return seconds
        return Timestamp.from_utc_datetime(seconds) if isinstance(seconds, datetime) else Timestamp(seconds)

    @staticmethod
    def now() -> "Timestamp":
        return Timestamp._exactly(_host.now())

    @classmethod
    def from_utc_datetime(cls, dt: datetime) -> Self:
        if dt.tzinfo is None:
            raise ValueError(f"the datetime {dt} has no time zone")
        return cls._exactly((dt - _EPOCH) // _MICROSECOND)

    @classmethod
    def from_rfc3339(cls, rfc3339: str) -> Self:
        return cls.from_utc_datetime(_in_a_zone(datetime.fromisoformat(rfc3339.upper())))

    def to_utc_datetime(self, has_tz: bool = False, allow_lossy_conversion: bool = False) -> datetime:
        moment = _EPOCH + timedelta(microseconds=self.micros)
        return moment if has_tz else moment.replace(tzinfo=None)

    def to_rfc3339(self) -> str:
        return f"{self.to_utc_datetime().isoformat()}Z"

    def seconds(self) -> int:
        return self.micros // _SECOND

    __int__ = seconds

    def subseconds(self) -> int:
        return self.micros % _SECOND

    def precision(self) -> int:
        return 6

    @property
    def nanos(self) -> int:
        return self.micros * 1000

    def predecessor(self) -> "Timestamp":
        return Timestamp._exactly(self.micros - 1)

    def successor(self) -> "Timestamp":
        return Timestamp._exactly(self.micros + 1)

    def __add__(self, other: DurationTypes) -> "Timestamp":
        return Timestamp._exactly(self.micros + Duration.of(other).micros)

    __radd__ = __add__

    @overload
    def __sub__(self, other: "Timestamp | datetime") -> "Duration": ...
    @overload
    def __sub__(self, other: DurationTypes) -> "Timestamp": ...
    def __sub__(self, other: "Timestamp | datetime | DurationTypes") -> "Duration | Timestamp":
        if isinstance(other, (Timestamp, datetime)):
            return Duration._exactly(self.micros - Timestamp.of(_in_a_zone(other)).micros)
        return self + -Duration.of(other)

    def __rsub__(self, other: datetime) -> "Duration":
        return -(self - other) if isinstance(other, datetime) else NotImplemented

    def timestamp(self) -> float:
        return float(self)

    if not TYPE_CHECKING:
        # A `datetime` that one function gives reaches the next as a Timestamp.
        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or not hasattr(datetime, name):
                raise AttributeError(f"'Timestamp' object has no attribute '{name}'")
            return getattr(self.to_utc_datetime(), name)


class Duration(_Micros):
    __slots__ = ()

    def __init__(self, seconds: float = 0, micros: float = 0) -> None:
        self.micros = _to_micros(seconds, micros)

    @staticmethod
    def of(seconds: DurationTypes) -> "Duration":
        if isinstance(seconds, Duration):
            return seconds
        return Duration._exactly(seconds // _MICROSECOND) if isinstance(seconds, timedelta) else Duration(seconds)

    def total_seconds(self) -> float:
        return float(self)

    @property
    def days(self) -> int:
        return timedelta(microseconds=self.micros).days

    def __neg__(self) -> "Duration":
        return Duration._exactly(-self.micros)

    def __add__(self, other: DurationTypes) -> "Duration":
        if isinstance(other, Timestamp):
            return NotImplemented
        return Duration._exactly(self.micros + Duration.of(other).micros)

    __radd__ = __add__

    def __sub__(self, other: DurationTypes) -> "Duration":
        return self + -Duration.of(other)

    def __rsub__(self, other: DurationTypes) -> "Duration":
        return -self + other

    def __mul__(self, other: DurationTypes) -> "Duration":
        return Duration._exactly(self.micros * Duration.of(other).micros // _SECOND)

    __rmul__ = __mul__


# Beam's bounds are whole milliseconds.
MAX_TIMESTAMP = Timestamp(micros=(2**63 - 1) // 1000 * 1000)
MIN_TIMESTAMP = Timestamp(micros=-MAX_TIMESTAMP.micros)
TIME_GRANULARITY = Duration(micros=1)
