"""Where a reader starts and ends, and how far its time has come."""

import time
from contextlib import closing
from datetime import datetime
from typing import Any

from kafka import KafkaProducer, TopicPartition

from streams.topics import CATCH, CHECKPOINTS, OFTEN, KafkaTest, Transform, encoded, numbers, to_file, transform
from support.broker import Record
from support.running import Job


def placed(partition: int, *ns: int) -> list[Record]:
    return [Record(value, partition=partition) for value in encoded({"n": n} for n in ns)]


class Offsets(KafkaTest):
    def copy(self, topic: str, *flags: str, **config: Any) -> Job:
        return self.start([self.reader(topic, **config), to_file("Read", "rows")], OFTEN, *flags)

    def test_the_default_is_the_latest_and_a_checkpoint_remembers_where_that_was(self) -> None:
        topic = self.topic(numbers(0, 10), partitions=2)
        job = self.copy(topic, "--checkpoint-dir=state", auto_offset_reset_config=None)
        job.until_metric("checkpoints_total", 1)
        job.kill()
        self.broker.produce(topic, numbers(10, 20))
        job = self.copy(topic, "--checkpoint-dir=state", auto_offset_reset_config=None)
        self.until_written(job, "rows", 10)
        job.stop()
        self.assert_numbers(self.rows("rows"), 10, 20)

    def test_a_job_with_no_checkpoint_starts_from_its_group(self) -> None:
        topic = self.topic(partitions=2)
        for life in range(2):
            self.broker.produce(topic, [*placed(0, 3 * life, 3 * life + 1), *placed(1, 3 * life + 2)])
            job = self.start([self.reader(topic, consumer_config={"group.id": topic}), to_file("Read", "rows")])
            job.until_metric("rows_out_total", 3, transform="Read")
            job.stop()
            self.assertEqual(self.broker.group_offsets(topic), {0: 2 * life + 2, 1: life + 1})
        self.assert_numbers(self.rows("rows"), 0, 6)

    def test_with_no_checkpoint_the_group_waits_for_the_open_windows(self) -> None:
        topic = self.topic(numbers(0, 3))
        pipeline = [
            self.reader(topic, consumer_config={"group.id": topic}),
            to_file("Read", "rows"),
            transform("WindowInto", "Years", "Read", windowing={"type": "fixed", "size": "365d"}),
            transform("Combine", "Count", "Years", group_by=[], combine={"rows": {"value": "n", "fn": "count"}}),
            to_file("Count", "counts"),
        ]
        job = self.start(pipeline, OFTEN)
        self.until_written(job, "rows", 3)
        # By the next commit, the offsets of the first would have been sent.
        self.broker.produce(topic, numbers(3, 4))
        self.until_written(job, "rows", 4)
        self.assertEqual(self.broker.group_offsets(topic), {})
        job.stop()
        self.assertEqual(self.rows("counts"), [{"rows": 4}])
        self.assertEqual(self.broker.group_offsets(topic), {0: 4})

    def test_aborted_and_open_transactions_are_not_read(self) -> None:
        topic = self.topic()
        with closing(KafkaProducer(bootstrap_servers=self.broker.servers, transactional_id=topic)) as producer:
            producer.init_transactions()
            for n, end in enumerate((producer.abort_transaction, producer.commit_transaction, producer.flush)):
                producer.begin_transaction()
                producer.send(topic, *numbers(n, n + 1)).get()
                end()
            job = self.copy(topic)
            self.until_written(job, "rows", 1)
            job.stop()
            producer.abort_transaction()
        self.assertEqual(self.rows("rows"), [{"n": 1}])

    def test_a_partition_that_is_added_is_read_from_its_start(self) -> None:
        topic = self.topic(numbers(0, 1))
        job = self.copy(topic)
        self.until_written(job, "rows", 1)
        self.broker.admin.create_partitions({topic: 2})
        # The shared producer would go by the partitions that it knew.
        with closing(KafkaProducer(bootstrap_servers=self.broker.servers)) as producer:
            producer.send(topic, *numbers(1, 2), partition=1).get()
        self.until_written(job, "rows", 2)
        job.stop()
        self.assert_numbers(self.rows("rows"), 0, 2)

    def test_records_that_were_deleted_unread_are_not_skipped_in_silence(self) -> None:
        topic = self.topic(numbers(0, 2))
        job = self.copy(topic, "--checkpoint-dir=state")
        self.until_written(job, "rows", 2)
        job.stop()
        self.broker.produce(topic, numbers(2, 4))
        self.broker.produce(topic, numbers(4, 6))
        self.broker.admin.delete_records({TopicPartition(topic, 0): 4})
        self.assertIn(
            "no longer has the records that come next", self.copy(topic, "--checkpoint-dir=state").wait(1).stderr
        )
        job = self.copy(topic, "--checkpoint-dir=state", consumer_config={"auto.offset.reset": "earliest"})
        self.until_written(job, "rows", 4)
        job.stop()
        self.assertEqual([row["n"] for row in self.rows("rows")], [0, 1, 4, 5])

    def test_a_time_limit_allows_a_global_combine(self) -> None:
        read = self.reader(self.topic(numbers(0, 100), partitions=3), max_read_time_seconds=3)
        total = transform("Combine", "Sum", "Read", group_by=[], combine={"n": "sum"})
        self.start([read, total, to_file("Sum", "rows")], *CHECKPOINTS).wait()
        self.assertEqual(self.rows("rows"), [{"n": 4950}])


class Watermarks(KafkaTest):
    def count_minutes(self, topic: str, **watermark: Any) -> Job:
        pipeline: list[Transform] = [
            self.reader(topic, watermark=watermark or None, error_handling=CATCH),
            to_file("Read.bad", "dead"),
            transform("WindowInto", "Minutes", "Read", windowing={"type": "fixed", "size": "1m"}),
            transform("Combine", "Count", "Minutes", group_by=[], combine={"rows": {"value": "n", "fn": "count"}}),
            transform("ExtractWindowingInfo", "Bounds", "Count", fields=["window_start"]),
            to_file("Bounds", "counts"),
        ]
        # With checkpoints, a stop leaves the open windows open.
        return self.start(pipeline, *CHECKPOINTS)

    def counts(self) -> dict[float, int]:
        return {datetime.fromisoformat(row["window_start"]).timestamp(): row["rows"] for row in self.rows("counts")}

    def test_a_partition_that_lags_holds_the_watermark(self) -> None:
        topic = self.topic([*placed(0, 10, 70, 6000), *placed(1, 30)], partitions=2)
        job = self.count_minutes(topic, field="n", out_of_order="5s", idle_timeout="never")
        job.until_metric("rows_out_total", 4, transform="Read")
        job.until_metric("watermark_seconds", 25, transform="Read")
        self.broker.produce(topic, placed(1, 26, 80, 125))
        self.until_written(job, "counts", 2)
        self.assertEqual(job.metric("watermark_seconds", transform="Read"), 120)
        self.assertNotIn("late rows", job.metrics())
        self.broker.produce(topic, placed(1, 119))
        job.until(lambda: "late rows" in job.metrics(), "it counted a late row")
        job.drain()
        self.assertEqual(self.counts(), {0: 3, 60: 2, 120: 1, 6000: 1})

    def test_an_empty_partition_holds_it_by_default_and_is_named(self) -> None:
        topic = self.topic(placed(0, 10, 200), partitions=2)
        job = self.count_minutes(topic, field="n")
        job.until_it_says(f"wait for records in partition 1 of `{topic}`")
        self.broker.produce(topic, placed(1, 20, 200))
        self.until_written(job, "counts", 1)
        job.stop()
        self.assertEqual(self.counts(), {0: 2})

    def test_an_empty_partition_goes_idle_and_then_the_last_window_closes(self) -> None:
        topic = self.topic(placed(0, 10, 20, 119), partitions=2)
        job = self.count_minutes(topic, field="n", out_of_order=0, idle_timeout="300ms")
        self.until_written(job, "counts", 2)
        job.stop()
        self.assertEqual(self.counts(), {0: 2, 60: 1})

    def test_a_partition_that_gets_only_dead_letters_goes_idle(self) -> None:
        topic = self.topic(placed(0, 10, 20, 119), partitions=2)
        job = self.count_minutes(topic, field="n", out_of_order=0, idle_timeout="3s")
        with closing(KafkaProducer(bootstrap_servers=self.broker.servers)) as producer:
            job.until(lambda: producer.send(topic, b"ping", partition=1).get() and self.counts(), "a window closed")
        job.stop()
        self.assertEqual(self.counts()[0], 2)

    def test_a_partition_behind_an_open_transaction_does_not_go_idle(self) -> None:
        topic = self.topic([*placed(0, 200), *placed(1, 10)], partitions=2)
        with closing(KafkaProducer(bootstrap_servers=self.broker.servers, transactional_id=topic)) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(topic, *numbers(20, 21), partition=1).get()
            job = self.count_minutes(topic, field="n", out_of_order=0, idle_timeout="4s")
            job.until_metric("rows_out_total", 2, transform="Read")
            time.sleep(6)
            self.assertEqual(job.metric("watermark_seconds", transform="Read"), 10)
            producer.commit_transaction()
        self.until_written(job, "counts", 1)
        job.stop()
        self.assertEqual(self.counts()[0], 2)

    def test_a_records_own_time_is_the_default(self) -> None:
        start = int(time.time()) // 60 * 60 - 3600
        topic = self.topic(Record(b'{"n": 0}', timestamp_ms=start * 1000 + ms) for ms in (0, 60_000, 59_999, 130_000))
        job = self.count_minutes(topic)
        self.until_written(job, "counts", 2)
        self.assertEqual(job.metric("watermark_seconds", transform="Read"), start + 120)
        job.stop()
        self.assertEqual(self.counts(), {start: 2, start + 60: 1})

    def test_a_unit_serves_timestamps_and_the_watermark(self) -> None:
        schema = {"at": "timestamp", "n": "int64"}
        record = b'{"at": 1700000000000, "n": 1700000000000}'
        rows, dead = self.read_all([record], format="JSON", schema=schema, unit="ms", watermark={"field": "n"})
        self.assertEqual(([row["at"] for row in rows], dead), (["2023-11-14T22:13:20Z"], []))

    def test_a_record_with_no_time_is_a_dead_letter(self) -> None:
        rows, (letter,) = self.read_all([b"{}", *numbers(5, 6)], watermark={"field": "n"})
        self.assertEqual((rows, letter["kind"]), ([{"n": 5}], "parse"))
        self.assertIn("in `n`, null is not a time", letter["msg"])
