"""Tables and queries made from a seed. Each query means the same here and in DuckDB, and no row can fail in it."""

from decimal import Decimal
from random import Random

import pyarrow as pa

COLUMNS = {"int": ["i", "j"], "decimal": ["d", "e"], "float": ["f"], "text": ["s", "t"], "bool": ["b"]}
WORDS = ["", "a", "ab", "Ab", "b a", " a ", "é", "日本", "10", "9", "100%", "a_b"]
NUMBERS = ["int", "decimal", "float"]
SIGNS = ["=", "<>", "<", "<=", ">", ">="]

# A word in braces stands for a random expression of that type. Quarters keep the sums of floats exact.
FORMS = {
    "int": [
        "({int} + {int})",
        "({int} - {int})",
        "({int} * {int})",
        "(- {int})",
        "({int} / nullif({int}, 0))",
        "({int} % nullif({int}, 0))",
        "abs({int})",
        "length({text})",
        "strpos({text}, {text})",
    ],
    "decimal": [
        "({decimal} + {decimal})",
        "({decimal} - {int})",
        "({decimal} * {int})",
        "({decimal} * (1 - 0.25))",
        "abs({decimal})",
        "round({decimal}, 1)",
        "cast({int} as decimal(18, 2))",
    ],
    "float": [
        "({float} + {float})",
        "({float} * {int})",
        "({float} - 0.25)",
        "floor({float})",
        "cast({int} as double)",
    ],
    "text": [
        "({text} || {text})",
        "upper({text})",
        "lower({text})",
        "trim({text})",
        "substr({text}, 2, 2)",
        "left({text}, 1)",
        "replace({text}, 'a', 'xy')",
        "concat({text}, '-', {text})",
        "lpad({text}, 4, '*')",
        "repeat({text}, 2)",
        "cast({int} as varchar)",
    ],
    "bool": [
        "({bool} and {bool})",
        "({bool} or {bool})",
        "(not {bool})",
        "({any} is null)",
        "({any} is not null)",
        "({bool} is not true)",
        "({number} {sign} {number})",
        "({text} {sign} {text})",
        "({int} is distinct from {int})",
        "({number} between {number} and {number})",
        "({int} in (1, 2, {int}))",
        "({decimal} not in (0.5, 1.25, null))",
        "({text} in ('a', 'é', {text}))",
        "({text} like 'a%')",
        "({text} not like '%_b')",
    ],
}
FORMS_OF_ANY_TYPE = [
    "coalesce({same}, {same})",
    "(case when {bool} then {same} end)",
    "(case when {bool} then {same} when {bool} then {same} else {same} end)",
    "(case {int} when 0 then {same} when {int} then {same} else {same} end)",
]
AGGREGATES = [
    "count(*)",
    "count({any})",
    "count(distinct {key})",
    "sum({number})",
    "sum({number}) filter (where {bool})",
    "avg({number})",
    "min({key})",
    "max({key})",
    "bool_or({bool})",
]
# After `{x}`, `{y}` or `{both}`, expressions take their columns from those tables.
QUERIES = [
    "select {any} as c1, {any} as c2, {decimal} / nullif({number}, 0) as c3 from x where {bool}",
    "select {any} as c1, {any} as c2, case when x.j <> 0 then x.i / x.j end as c3 from x",
    "select x.id from x where x.j <> 0 and x.i / x.j < 2 and {bool}",
    "select {aggregate} as c1, {aggregate} as c2 from x where {bool}",
    "select {key} as k1, x.b, {aggregate} as c1, {aggregate} as c2 from x group by 1, 2",
    "select x.s, {aggregate} as c1 from x where {bool} group by x.s having count(*) > 1",
    "select distinct {key} as c1, {bool} as c2 from x",
    "{both}select x.id as c1, y.id as c2, {any} as c3 from x {side} join y on {match} and {bool}",
    "{both}select x.id as c1, y.id as c2 from x {side} join y on {match} where {bool}",
    "{both}select y.t, {aggregate} as c1 from x {side} join y on {match} group by y.t",
    "select x.id from x where {maybe_not} exists (select 1 from y where {match} and {y}{bool})",
    "select x.id from x where {int} {maybe_not} in (select {y}{int} from y where {bool})",
    "select x.id from x where {number} > (select {y}avg({int}) from y)",
    "select x.id, (select count(*) from y where {match}) as c1 from x",
    "select {int} as c1, {text} as c2 from x {set} select {y}{int}, {text} from y",
    "select {key} as c1, x.id from x order by c1 {order}, id limit 7 offset 2",
    "select x.id, sum({decimal}) over (partition by x.s order by x.id), rank() over (order by {key} {order}) from x",
]
CHOICES = {
    "sign": SIGNS,
    "side": ["inner", "left", "right", "full"],
    "match": ["x.i = y.j", "x.s = y.t", "x.d = y.e", "x.i = y.i and x.b = y.b", "x.i + 1 = y.j"],
    "maybe_not": ["", "not"],
    "set": ["union", "union all", "intersect", "except"],
    "order": ["asc nulls first", "asc nulls last", "desc nulls first", "desc nulls last"],
}
KINDS = {"any": list(COLUMNS), "number": NUMBERS, "key": ["int", "decimal", "text"]}


def table(random: Random, rows: int) -> pa.Table:
    def column(values: list[object], ty: pa.DataType) -> pa.Array:
        return pa.array([None if random.random() < 0.15 else random.choice(values) for _ in range(rows)], ty)

    quarters = [Decimal(count) / 4 for count in range(-8, 9)]
    return pa.table(
        {
            "id": pa.array(range(rows), pa.int64()),
            "i": column([*range(-4, 9)], pa.int64()),
            "j": column([*range(-2, 4)], pa.int32()),
            "d": column([*quarters, Decimal("1234.56"), Decimal("-0.01")], pa.decimal128(12, 2)),
            "e": column([*quarters, Decimal("0.0625")], pa.decimal128(12, 4)),
            "f": column([float(quarter) for quarter in quarters], pa.float64()),
            "s": column([*WORDS], pa.string()),
            "t": column([*WORDS], pa.string()),
            "b": column([True, False], pa.bool_()),
        }
    )


class Writer:
    """Fills in the forms of one query."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.tables = ["x"]

    def fill(self, form: str, depth: int, same: str = "") -> str:
        text, *rest = form.split("{")
        for piece in rest:
            word, after = piece.split("}")
            text += self.word(same if word == "same" else word, depth) + after
        return text

    def word(self, word: str, depth: int) -> str:
        if word in ("x", "y", "both"):
            self.tables = ["x", "y"] if word == "both" else [word]
            return ""
        if word == "aggregate":
            return self.fill(self.random.choice(AGGREGATES), depth)
        if word in CHOICES:
            return self.random.choice(CHOICES[word])
        kind = self.random.choice(KINDS.get(word, [word]))
        if depth == 0 or self.random.random() < 0.25:
            return self.leaf(kind)
        forms = FORMS_OF_ANY_TYPE if self.random.random() < 0.25 else FORMS[kind]
        return self.fill(self.random.choice(forms), depth - 1, kind)

    def leaf(self, kind: str) -> str:
        if self.random.random() < 0.8:
            return f"{self.random.choice(self.tables)}.{self.random.choice(COLUMNS[kind])}"
        literals = {
            "int": ["0", "1", "3", "(-2)", "cast(null as bigint)"],
            "decimal": ["0.5", "1.25", "(-0.75)"],
            "float": ["cast(1.5 as double)"],
            "text": [f"'{word}'" for word in WORDS],
            "bool": ["true", "false", "cast(null as boolean)"],
        }
        return self.random.choice(literals[kind])


def queries(random: Random) -> list[str]:
    """One of each form."""
    return [Writer(random).fill(form, depth=3) for form in QUERIES]
