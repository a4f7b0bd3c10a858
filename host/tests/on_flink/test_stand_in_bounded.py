"""A bounded dataflow's subtasks hand their rows for Kafka or a database to the command, which writes them once."""

from databases.base import CATCH, DEAD, DatabaseTest, OnMySql, create, numbers
from streams.topics import KafkaTest
from support.watching import Transform, sink, step

STAND_IN = "--runner=stand-in"
SPREAD = step("Reshuffle", "Spread", "Read")


def failure_after(source: str) -> Transform:
    """It fails the job once all the rows of `source` have come."""
    return step("AssertEqual", "Check", source, elements=[{"n": -1}])


class Tables(DatabaseTest):
    def test_rows_are_written_once_and_refused_ones_are_dead_letters(self) -> None:
        self.db.run("create table t (n int primary key)")
        self.db.run("insert into t values (7)")
        more = self.writer("Spread", "More", table="made")
        self.run_job([create(numbers(range(100))), SPREAD, self.writer("Spread", **CATCH), DEAD, more], STAND_IN)
        self.assertEqual((self.stored(), self.stored("made")), (list(range(100)), list(range(100))))
        self.assertEqual(list(self.rejected()), [7])

    def test_a_table_is_replaced_only_by_a_job_that_succeeds(self) -> None:
        self.fill(5)
        replace = [create(numbers([3, 9])), self.writer(write_disposition="WRITE_TRUNCATE")]
        self.assert_fails([*replace, failure_after("Write")], 1, "Check", STAND_IN)
        self.assertEqual(self.stored(), list(range(5)))
        self.run_job(replace, STAND_IN)
        self.assertEqual(self.stored(), [3, 9])

    def test_two_sinks_on_one_table_are_refused(self) -> None:
        pipeline = [create(numbers([1])), self.writer(), self.writer(name="Again")]
        self.assert_fails(pipeline, 2, "on a cluster, only one sink can write to", STAND_IN)


class MySqlTables(OnMySql, Tables):
    pass


class Topics(KafkaTest):
    def test_records_are_written_only_by_a_job_that_succeeds(self) -> None:
        topic = self.topic(partitions=2)
        pipeline = [create(numbers(range(100))), SPREAD, self.writer(topic, "Spread"), sink("Write")]
        self.start([*pipeline, failure_after("Write")], STAND_IN).wait(1)
        self.assertEqual(self.committed(topic), [])
        self.start(pipeline, STAND_IN).wait()
        self.assertEqual(sorted(row["n"] for row in self.committed(topic)), list(range(100)))
        self.assertEqual(len(self.rows("out")), 100)
