"""Appending, replacing and upserting, and the rows that a table refuses."""

import pytest

from databases.base import CATCH, DEAD, DatabaseTest, OnMySql, create, numbers
from support import mysql
from support.watching import lines, sink, step


class Writing(DatabaseTest):
    def test_rows_are_appended_and_other_columns_get_their_defaults(self) -> None:
        self.db.run("create table t (n int, note varchar(9) default 'none'); insert into t values (0, 'old')")
        self.run_job([create([{"N": 1}]), self.writer(), sink("Write")])
        self.assertEqual(
            self.db.rows("select * from t order by n"), [{"n": 0, "note": "old"}, {"n": 1, "note": "none"}]
        )
        self.assertEqual(self.rows("out"), [{"N": 1}])

    def test_a_table_is_made_and_upserted_into(self) -> None:
        self.run_job([create([{"k": "a", "n": 1}, {"k": "A", "n": 2}]), self.writer(upsert_on="k")])
        rows = [{"k": "a", "n": 3}, {"k": "b", "n": 4}, {"k": "a", "n": 5}, {"k": None, "n": 6}]
        self.run_job([create(rows), self.writer(upsert_on="k", **CATCH), DEAD])
        self.assertEqual((self.stored(), self.rejected()), ([2, 4, 5], {6: "the key `k` is null"}))

    def test_a_new_table_keeps_keys_apart_that_differ_in_their_last_spaces(self) -> None:
        self.run_job([create([{"k": "a", "n": 1}, {"k": "a ", "n": 2}]), self.writer(upsert_on="k")])
        self.assertEqual(self.stored(), [1, 2])

    def test_an_upsert_changes_no_row_with_another_key(self) -> None:
        self.db.run(
            "create table t (n int primary key, mail varchar(9) unique, x int); insert into t values (1, 'a', 0)"
        )
        rows = [{"n": 2, "mail": "a", "x": 2}, {"n": 3, "mail": "c", "x": 3}]
        self.run_job([create(rows), self.writer(upsert_on="n", **CATCH), DEAD])
        self.assertEqual((self.db.column("select x from t order by n"), list(self.rejected())), ([0, 3], [2]))

    def test_a_table_is_replaced_by_its_own_rows_or_by_none(self) -> None:
        self.fill(5)
        for keep, left in (("n > 2", [3, 4]), ("n > 9", [])):
            replace = self.writer("Keep", write_disposition="WRITE_TRUNCATE")
            self.run_job([self.reader(table="t"), step("Filter", "Keep", "Read", keep=keep), replace])
            self.assertEqual(self.stored(), left)

    def test_each_row_that_breaks_a_constraint_is_one_dead_letter(self) -> None:
        self.db.run(
            "create table p (id int primary key); insert into p values (1);"
            "create table t (n int primary key, size int not null check (size > 0), p int,"
            " foreign key (p) references p (id));"
            "insert into t values (700, 1, 1)"
        )
        faults: dict[int, dict[str, int | None]] = {
            0: {"size": 0},
            1: {"size": None},
            500: {"p": 2},
            700: {},
            999: {"size": 1 << 40},
        }
        self.write("in.json", lines({"n": n, "size": 1, "p": 1} | faults.get(n, {}) for n in range(1000)))
        self.run_job([step("ReadFromJson", "Read", path="in.json"), self.writer(**CATCH), DEAD])
        self.assertEqual(sorted(self.rejected()), sorted(faults))
        self.assertEqual(self.stored(), [n for n in range(1000) if n not in faults or n == 700])
        self.assertIn("foreign key", self.rejected()[500])

    def test_a_job_that_fails_commits_to_no_table(self) -> None:
        self.fill(1)
        self.db.run("create table u (n int check (n < 3))")
        pipeline = [create(numbers([1, 2, 3])), self.writer(write_disposition="WRITE_TRUNCATE")]
        self.assert_fails([*pipeline, self.writer("Write", "Other", table="u")], 1, "a row failed (rejected)")
        self.assertEqual((self.stored(), self.stored("u")), ([0], []))

    def test_a_writer_sees_the_rows_of_the_one_before(self) -> None:
        self.db.run("create table t (n int primary key); create table u (n int, foreign key (n) references t (n))")
        self.run_job([create(numbers([1, 2])), self.writer(), self.writer("Write", "Children", table="u")])
        self.assertEqual(self.stored("u"), [1, 2])

    def test_open_rows_each_fill_their_own_columns(self) -> None:
        self.db.run("create table t (n int primary key, x int default 7)")
        self.write("in.json", lines([{"n": 1}, {"n": 2, "x": None}, {"n": 3, "y": 0}, {"n": 4}, {"n": 4, "x": 1}]))
        read = step("ReadFromJson", "Read", path="in.json", schema="any")
        self.run_job([read, self.writer(upsert_on="n", **CATCH), DEAD])
        self.assertEqual(self.db.column("select x from t order by n"), [7, None, 1])
        self.assertEqual(self.rejected(), {3: 'the table has no column "y"'})

    def test_a_statement_of_beams_takes_the_fields_in_order(self) -> None:
        self.db.run("create table t (n int primary key, s varchar(20))")
        rows = [{"n": 1, "s": "it's ?"}, {"n": 1, "s": "again"}, {"n": 2, "s": None}]
        write = self.writer(
            query="INSERT INTO t (n, s) VALUES (?, concat('?', cast(? as char(6))));", driver_class_name="x", **CATCH
        )
        self.run_job([create(rows), write | {"type": "WriteToJdbc"}, DEAD], "--threads=1")
        self.assertEqual((self.db.column("select s from t where n = 1"), self.stored()), (["?it's ?"], [1, 2]))
        self.assertEqual(list(self.rejected()), [1])

    def test_names_and_texts_stay_what_they_are(self) -> None:
        table, name = 'a b"; drop table t; --`', "x'\"`), (1) --"
        texts = ["'); drop table t; --", "\\", "\\N", "\\.", "a\tb\r\nc", "", "NULL", "é€ ", ":name ?"]
        self.fill(1)
        rows = [{"n": n, name: text} for n, text in enumerate(texts)]
        self.run_job([create(rows), self.writer(table=table, upsert_on="n")])
        self.assertEqual((self.read(table=table), self.stored()), (rows, [0]))

    def test_mistakes_are_named(self) -> None:
        self.db.run("create table t (n int, amount int)")
        one = create(numbers([1]))
        self.assert_fails([create([{"amuont": 1}]), self.writer()], 1, "did you mean `amount`")
        self.assert_fails([one, self.writer(upsert_on="n")], 1, "no primary key or unique index on just `n`")
        self.assert_fails([one, self.writer(upsert_on="m")], 2, "the rows have no field `m`")
        self.assert_fails([one, self.writer(table="u", create_disposition="CREATE_NEVER")], 1, "there is no table `u`")
        self.assert_fails([one, self.writer(query="insert into t values (?, ?)")], 1, "2 parameters")
        stream = step("ReadFromJson", "Read", path="in", watch="1s", schema={"n": "int64"})
        self.assert_fails([stream, self.writer(write_disposition="WRITE_TRUNCATE")], 2, "a stream cannot")


class WritingToMySql(OnMySql, Writing):
    def test_a_table_with_no_transactions_is_refused(self) -> None:
        self.db.run("create table t (n int) engine = MyISAM")
        self.assert_fails([create(numbers([1])), self.writer()], 1, "has no transactions")


class WritingToMariaDb(WritingToMySql):
    serve = staticmethod(lambda: mysql.shared(mysql.MariaDb))


class Smoke(DatabaseTest):
    @pytest.mark.quick
    def test_rows_are_written_and_read_back(self) -> None:
        self.db.run("create table t (n int check (n <> 2))")
        self.run_job([create(numbers([1, 2, 3])), self.writer(**CATCH), DEAD])
        self.assertEqual((self.stored(), list(self.rejected())), ([1, 3], [2]))
        self.assertEqual(self.read(table="T"), numbers([1, 3]))
