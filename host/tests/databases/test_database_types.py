"""Values make the round trip, or are dead letters."""

import json
from typing import Any

from databases.base import CATCH, DEAD, DatabaseTest, OnMySql
from support import mysql
from support.watching import lines, sink, step

SCHEMA = {
    "n": "int32",
    "flag": "bool",
    "big": "int64",
    "small": "float32",
    "wide": "float64",
    "price": "decimal(3)",
    "text": "string",
    "raw": "bytes",
    "at": "timestamp",
    "day": "date",
}
VALUES: list[list[Any]] = [
    [1, True, -(1 << 63), 3.4028235e38, 5e-324, -0.005, "é", "AP9cJw==", "1969-12-31T23:59:59.999999Z", "0001-01-01"],
    [2, False, (1 << 63) - 1, 0.1, 0.1 + 0.2, 12.5, "", "", "9999-12-31T23:59:59Z", "9999-12-31"],
    [3] + [None] * 9,
]


class CopyTest(DatabaseTest):
    def copy(self, columns: str, values: str) -> None:
        """Fills `t` with SQL, and copies it to `u` with a job."""
        self.db.run(f"create table t ({columns}); create table u ({columns}); insert into t values {values}")
        self.run_job([self.reader(table="t"), self.writer(table="u"), sink("Read")])
        self.assertEqual(self.db.rows("select * from u order by n"), self.db.rows("select * from t order by n"))


class Types(CopyTest):
    """What holds for every database."""

    def assert_judged(self, cases: list[tuple[str, Any, bool]]) -> None:
        """Each case is a column's type, a value, and whether that is written."""
        self.db.run(f"create table t (n int, {', '.join(f'c{n} {ty}' for n, (ty, _, _) in enumerate(cases))})")
        self.write("in.json", lines({"n": n, f"c{n}": value} for n, (_, value, _) in enumerate(cases)))
        self.run_job([step("ReadFromJson", "Read", path="in.json", schema="any"), self.writer(**CATCH), DEAD])
        written = self.stored()
        self.assertEqual([(ty, value, n in written) for n, (ty, value, _) in enumerate(cases)], cases)
        self.assertEqual(sorted([*written, *self.rejected()]), list(range(len(cases))))

    def test_our_types_come_back_from_a_new_table(self) -> None:
        rows = [dict(zip(SCHEMA, values, strict=True)) for values in VALUES]
        self.write("in.json", lines(rows))
        self.run_job([step("ReadFromJson", "Read", path="in.json", schema=SCHEMA), self.writer()])
        self.assertEqual(self.read(table="t"), rows)
        self.assertEqual(self.db.column("select big from t order by n"), [row["big"] for row in rows])

    def test_nothing_is_rounded_or_cut(self) -> None:
        time = "timestamp(0)" if self.is_postgres else "datetime"
        single = "real" if self.is_postgres else "float"
        self.assert_judged(
            [
                ("numeric(5, 2)", 1.005, False),
                ("numeric(5, 2)", 1000, False),
                ("numeric(5, 2)", "1.500", True),
                ("int", 1.5, False),
                ("int", 3.0, True),
                ("int", "3", True),
                ("int", "1); drop table t", False),
                ("smallint", 40000, False),
                ("varchar(3)", "abc ", False),
                ("varchar(3)", "ééé", True),
                (single, 0.1, True),
                (single, 0.123456789012, False),
                ("double precision", (1 << 53) + 1, False),
                (time, "2026-01-01T00:00:00.5Z", False),
                (time, "2026-01-01T00:00:00.0000001Z", False),
                (time, "2026-01-01T02:00:00+02:00", True),
                ("time(0)", "12:00:00.5", False),
                ("date", "2026-01-01T12:00:00Z", False),
                ("json", {"a": [1, None]}, True),
                ("json", "{not json", False),
            ]
        )


class TypesOfPostgres(CopyTest):
    def test_its_types_make_the_round_trip(self) -> None:
        self.db.run(
            "create type mood as enum ('ok'); create domain price as numeric(6, 2);"
            f"alter database {self.db.name} set timezone = 'Asia/Kolkata'"
        )
        self.copy(
            "n int, id uuid, doc jsonb, m mood, p price, free numeric, tags text[], bits bytea[], at timestamptz, "
            "plain timestamp, day date, span interval, net inet, r int4range, f float8, hundreds numeric(5, -2)",
            """(1, gen_random_uuid(), '{"a": 0.12345678901234567890123}', 'ok', 9.5, 1.000000000000000000001,
                array['a"b', 'NULL', null, '', 'x\\y', '{,}'], array['\\x00ff'::bytea], '1800-01-01 00:00Z',
                '2026-01-01 12:00', '0044-03-15 BC', '1 mon 2.5 s', '10.0.0.0/8', '[1,5)', 'NaN', 1200),
               (2, null, '"text"', null, null, 'NaN', '{}', null, '20000-01-01 00:00Z', null, null, null, null, 'empty',
                '-Infinity', null)""",
        )
        first = min(self.rows("out"), key=lambda row: row["n"])
        self.assertEqual(first["tags"], ['a"b', "NULL", None, "", "x\\y", "{,}"])
        self.assertEqual((first["at"], first["plain"]), ("1800-01-01T00:00:00Z", "2026-01-01T12:00:00Z"))

    def test_a_sum_or_an_average_is_a_decimal(self) -> None:
        self.db.run("create table t (x numeric(9, 2)); insert into t values (0.25), (0.25), (0.5)")
        self.run_job([self.reader(query="select sum(x), avg(x) from t"), self.writer(table="u")])
        self.assertEqual(self.db.run("select * from u"), "1.00|0.33333333333333333333")

    def test_a_value_that_has_none_here_is_a_dead_letter(self) -> None:
        self.db.run(
            "create table t (n int, at timestamptz, a int[], x numeric, y numeric(50, 1));"
            "insert into t values (0, null, null, null, null), (1, 'infinity', null, null, null),"
            "(2, null, '{{1},{2}}', null, null), (3, null, null, 1e40, null), (4, null, null, null, 1e40)"
        )
        self.run_job([self.reader(table="t", **CATCH), sink("Read"), sink("Read.bad", "dead")])
        letters = {json.loads(letter["element"]["text"])["n"]: letter for letter in self.rows("dead")}
        self.assertEqual((self.values(), sorted(letters)), ([0], ["1", "2", "3", "4"]))
        self.assertIn('in `at`, "infinity" does not fit timestamp', letters["1"]["msg"])


class TypesOfMySql(OnMySql, Types):
    def test_its_types_make_the_round_trip(self) -> None:
        self.copy(
            "n int, big bigint unsigned, b bit(12), one bit(1), y year, t time(3), ts timestamp(2) null, "
            "e enum('a', 'b'), "
            "s set('a', 'b'), doc json, f float, fixed binary(2), latin varchar(5) character set latin1",
            """(1, 18446744073709551615, 2049, 1, 2026, '-100:00:00.5', '2026-01-01 00:00:00.25', 'b', 'a,b',
                '{"a": [1]}', 1.2345678, x'00ff', 'é')""",
        )
        [row] = self.rows("out")
        self.assertEqual([row[name] for name in ("big", "b", "one", "t")], [(1 << 64) - 1, 2049, True, "-100:00:00.5"])
        self.assertEqual(self.db.column("select t.f = u.f from t, u"), [1])

    def test_a_float_with_a_scale_is_not_rounded(self) -> None:
        self.assert_judged([("double(9, 2)", 1.005, False), ("float(9, 2)", 0.1, True), ("float(9, 2)", 0.125, False)])

    def test_a_value_that_has_none_here_is_a_dead_letter(self) -> None:
        self.db.run(
            "set sql_mode = ''; create table t (n int, day date, flag boolean);"
            "insert into t values (0, null, 1), (1, '0000-00-00', 0), (2, null, 2)"
        )
        self.run_job([self.reader(table="t", **CATCH), sink("Read"), sink("Read.bad", "dead")])
        self.assertEqual((self.values(), len(self.rows("dead"))), ([0], 2))


class TypesOfMariaDb(TypesOfMySql):
    serve = staticmethod(lambda: mysql.shared(mysql.MariaDb))
