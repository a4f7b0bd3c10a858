"""The integers behind times, dates and decimals, and the error for a value that fits no column."""

import decimal
import reprlib
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from cofferdam.utils.timestamp import Timestamp

MAX_DIGITS = 38
UNITS_BOUND = 10**MAX_DIGITS

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# The default context keeps only 28 digits, and a function may change it.
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


def misfit(value: Any, wanted: object) -> TypeError:
    return TypeError(f"{_BRIEF.repr(value)} does not fit {wanted}")


def to_micros(time: Timestamp | datetime) -> int:
    """A datetime with no time zone is taken as UTC, which is the sandbox's zone."""
    if isinstance(time, datetime):
        time = Timestamp.from_utc_datetime(time if time.tzinfo else time.replace(tzinfo=UTC))
    if not -(2**63) <= time.micros < 2**63:
        raise misfit(time, "timestamp")
    return time.micros


def to_days(day: date) -> int:
    return day.toordinal() - _EPOCH_ORDINAL


def from_days(days: int) -> date:
    try:
        return date.fromordinal(days + _EPOCH_ORDINAL)
    except (ValueError, OverflowError):
        raise ValueError(f"the date {days} days from 1970 is outside Python's years 1 to 9999") from None


def to_units(number: Decimal | float, scale: int) -> int:
    exact = Decimal(repr(number)) if isinstance(number, float) else Decimal(number)
    units = exact.scaleb(scale, _EXACT) if exact.is_finite() else None
    if units is None or not -UNITS_BOUND < units < UNITS_BOUND or units != int(units):
        raise misfit(number, f"decimal({scale})")
    return int(units)


def from_units(units: int, scale: int) -> Decimal:
    return Decimal(units).scaleb(-scale, _EXACT)
