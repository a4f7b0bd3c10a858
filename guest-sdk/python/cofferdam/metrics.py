"""Counters, which the job's summary and report show."""

from cofferdam import _host


class Counter:
    def __init__(self, name: str) -> None:
        self.name = name

    def inc(self, n: int = 1) -> None:
        _host.counters[self.name] += n.__index__()

    def dec(self, n: int = 1) -> None:
        self.inc(-n)


class Distribution:
    """Kept as the two counters `NAME.count` and `NAME.sum`."""

    def __init__(self, name: str) -> None:
        self._count, self._sum = Counter(f"{name}.count"), Counter(f"{name}.sum")

    def update(self, value: float) -> None:
        self._sum.inc(int(value))
        self._count.inc()


class Metrics:
    """The namespace is not used, since the host keeps each transform's counters apart."""

    @staticmethod
    def counter(namespace: object, name: str) -> Counter:
        return Counter(str(name))

    @staticmethod
    def distribution(namespace: object, name: str) -> Distribution:
        return Distribution(name)
