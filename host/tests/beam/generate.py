"""Random Beam YAML pipelines that mean the same to Cofferdam and to Beam.

They avoid five of the differences that docs/beam.md lists, each at the place that says so. Nothing else is held back.
"""

import random
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Spec = dict[str, Any]
# Sums of `int` and `float` fields are exact in any order. Those of a `ratio`, which is a mean, are not.
Kind = Literal["label", "int", "float", "ratio", "bool", "list"]

LABELS = ["a", "b", "c"]
WINDOWS = ["global", "fixed", "sliding", "sessions"]
ORDERED: list[Kind] = ["label", "int", "float", "ratio"]
# What each built-in takes, and what it gives where that is another kind.
BUILTINS: dict[str, tuple[list[Kind], Kind | None]] = {
    "sum": (["int", "float"], None),
    "min": (ORDERED, None),
    "max": (ORDERED, None),
    "mean": (["int", "float"], "ratio"),
    "count": ([*ORDERED, "bool", "list"], "int"),
    "any": (["bool", "int"], "bool"),
    "all": (["bool", "int"], "bool"),
    "group": ([*ORDERED, "bool"], "list"),
    "concat": (["list"], None),
}
# Each must stand upstream of some compared row, or a run has not tested it.
FEATURES = frozenset(
    [f"{windows} windows" for windows in WINDOWS]
    + [f"combine {builtin}" for builtin in BUILTINS]
    + ["combine with no key", "combine with two keys", "combine with a nullable key", "second grouping"]
    + ["windows after a grouping", "flatten", "flatten of unlike rows", "partition", "partition with unknown_output"]
)


@dataclass(frozen=True)
class Field:
    kind: Kind
    nullable: bool = False


@dataclass(frozen=True)
class Rows:
    """What is known of one output before the pipeline runs."""

    name: str
    fields: dict[str, Field]
    windowing: Spec = field(default_factory=lambda: {"type": "global"})
    has_times: bool = True
    may_precede_epoch: bool = True
    has_grouped_times: bool = False
    is_grouped: bool = False
    has_merged_sessions: bool = False
    features: frozenset[str] = frozenset()

    def having(self, kinds: list[Kind], *, nulls: bool = False) -> list[str]:
        return [name for name, it in self.fields.items() if it.kind in kinds and (nulls or not it.nullable)]


@dataclass(frozen=True)
class Pipeline:
    transforms: list[Spec]
    compared: list[Rows]


def generate(seed: int) -> Pipeline:
    return Generator(seed).pipeline()


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.transforms: list[Spec] = []
        self.compared: list[Rows] = []

    def pipeline(self) -> Pipeline:
        rows = self.window(self.source())
        steps = [self.combine, self.combine, self.combine, self.window, self.partition, self.flatten]
        for _ in range(self.random.randint(2, 4)):
            rows = self.random.choice(steps)(rows)
        self.compare(self.combine(rows))
        return Pipeline(self.transforms, self.compared)

    def add(self, kind: str, source: str | list[str] | None, **keys: Spec) -> str:
        name = f"{kind}{len(self.transforms)}"
        self.transforms.append({"type": kind, "name": name, **({"input": source} if source else {}), **keys})
        return name

    def compare(self, rows: Rows) -> None:
        fields = {"window": "window_string", **({"time": "timestamp"} if rows.has_times else {})}
        self.compared.append(replace(rows, name=self.add("ExtractWindowingInfo", rows.name, config={"fields": fields})))

    def source(self) -> Rows:
        """Times are few and close, so rows often fall on a window's edge. Some sources straddle the epoch."""
        pick = self.random
        tick, start = pick.choice([1.0, 1.0, 0.5]), pick.choice([-20, 100])
        elements = [
            {
                "t": start + pick.randint(0, 60) * tick,
                "user": pick.choice(LABELS),
                "region": pick.choice([*LABELS[:2], None]),
                "n": pick.randint(-3, 6),
                "x": pick.randint(-40, 40) / 4,
                "flag": pick.random() < 0.6,
                "tags": pick.choices(LABELS, k=pick.randint(1, 2)),
            }
            for _ in range(pick.randint(8, 48))
        ]
        fields = {
            "t": Field("float"),
            "user": Field("label"),
            "region": Field("label", nullable=True),
            "n": Field("int"),
            "x": Field("float"),
            "flag": Field("bool"),
            "tags": Field("list"),
        }
        created = Rows(self.add("Create", None, config={"elements": elements}), fields)
        return replace(self.assign_times(created, "t"), may_precede_epoch=start < 0)

    def assign_times(self, rows: Rows, time: str) -> Rows:
        name = self.add("AssignTimestamps", rows.name, config={"timestamp": time})
        return Rows(name, rows.fields, rows.windowing, is_grouped=rows.is_grouped, features=rows.features)

    def windowing(self) -> Spec:
        pick = self.random
        kind = pick.choices(WINDOWS, weights=[2, 3, 3, 4])[0]
        size, offset = f"{pick.randint(2, 15)}s", {"offset": f"{pick.randint(-9, 9)}s"} if pick.random() < 0.6 else {}
        keys: dict[str, Spec] = {
            "global": {},
            "fixed": {"size": size, **offset},
            "sliding": {"size": size, "period": f"{pick.randint(3, 8)}s", **offset},
            "sessions": {"gap": f"{pick.randint(1, 10)}s"},
        }
        return {"type": kind, **keys[kind]}

    def window(self, rows: Rows, windowing: Spec | None = None) -> Rows:
        # A difference: rows that have no event time cannot be put in windows. A global grouping leaves none.
        # Another: Beam cuts a group's time to milliseconds, which before the epoch moves it out of its window.
        if not rows.has_times or (rows.has_grouped_times and rows.may_precede_epoch):
            numbers = rows.having(["int", "float"])
            if not numbers:
                return rows
            rows = self.assign_times(rows, self.random.choice(numbers))
        windowing = windowing or self.windowing()
        rows = replace(
            rows,
            name=self.add("WindowInto", rows.name, windowing=windowing),
            windowing=windowing,
            has_merged_sessions=False,
            features=rows.features | ({"windows after a grouping"} if rows.is_grouped else set()),
        )
        integers = rows.having(["int"])
        is_retimed = integers and self.random.random() < 0.2
        return self.assign_times(rows, self.random.choice(integers)) if is_retimed else rows

    def unmerged(self, rows: Rows) -> Rows:
        """A difference: merged sessions stay as they are, so they get new windows before they meet other rows."""
        return self.window(rows) if rows.has_merged_sessions else rows

    def combine(self, rows: Rows) -> Rows:
        rows, pick = self.unmerged(rows), self.random
        candidates = rows.having(["label", "bool"], nulls=True) or rows.having(["int"], nulls=True)
        keys = pick.sample(candidates, min(len(candidates), pick.choice([0, 1, 1, 2, 2])))
        fields, aggregates = {key: rows.fields[key] for key in keys}, {}
        features = {f"{rows.windowing['type']} windows"}
        for builtin in ["count", *pick.sample([name for name in BUILTINS if name != "count"], 4)]:
            takes, gives = BUILTINS[builtin]
            # A difference: all but these two skip nulls.
            values = rows.having(takes, nulls=builtin in ("count", "group"))
            if values:
                name, value = f"{builtin}{len(self.transforms)}", pick.choice(values)
                aggregates[name] = {"value": value, "fn": builtin}
                fields[name] = Field(gives or rows.fields[value].kind)
                features.add(f"combine {builtin}")
        conditions = {
            "combine with no key": not keys,
            "combine with two keys": len(keys) == 2,
            "combine with a nullable key": any(rows.fields[key].nullable for key in keys),
            "second grouping": rows.is_grouped,
        }
        return Rows(
            self.add("Combine", rows.name, config={"group_by": keys, "combine": aggregates}),
            fields,
            rows.windowing,
            has_times=rows.windowing["type"] != "global",
            may_precede_epoch=rows.may_precede_epoch,
            has_grouped_times=True,
            is_grouped=True,
            has_merged_sessions=rows.windowing["type"] == "sessions",
            features=rows.features | features | {feature for feature, holds in conditions.items() if holds},
        )

    def partition(self, rows: Rows) -> Rows:
        """Compares one part, and goes on with the others."""
        labels = rows.having(["label"], nulls=True)
        if not labels:
            return rows
        by = self.random.choice(labels)
        if rows.fields[by].nullable or self.random.random() < 0.2:
            config, feature = {"outputs": LABELS[:2], "unknown_output": "rest"}, "partition with unknown_output"
            outputs = [*LABELS[:2], "rest"]
        else:
            config, feature, outputs = {"outputs": LABELS}, "partition", LABELS
        name = self.add("Partition", rows.name, config={"by": by, **config})
        shuffled = self.random.sample(outputs, len(outputs))
        first, *others = [replace(rows, name=f"{name}.{part}", features=rows.features | {feature}) for part in shuffled]
        self.compare(first)
        return self.unite(others)

    def flatten(self, rows: Rows) -> Rows:
        """With new rows in the same windows, which may have been grouped and so have other fields."""
        rows = self.unmerged(rows)
        other = self.window(self.source(), rows.windowing)
        if rows.windowing["type"] != "sessions" and self.random.random() < 0.4:
            other = self.combine(other)
        united = self.unite([rows, other])
        self.compare(united)
        return united

    def unite(self, parts: list[Rows]) -> Rows:
        fields = {
            name: Field(it.kind, any(name not in part.fields or part.fields[name].nullable for part in parts))
            for rows in parts
            for name, it in rows.fields.items()
        }
        is_alike = all(part.fields.keys() == fields.keys() for part in parts)
        features = frozenset(["flatten" if is_alike else "flatten of unlike rows"])
        return replace(
            parts[0],
            name=self.add("Flatten", [part.name for part in parts]),
            fields=fields,
            has_times=all(part.has_times for part in parts),
            may_precede_epoch=any(part.may_precede_epoch for part in parts),
            has_grouped_times=any(part.has_grouped_times for part in parts),
            is_grouped=any(part.is_grouped for part in parts),
            features=features.union(*(part.features for part in parts)),
        )
