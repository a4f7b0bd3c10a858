"""The clicks job on Kafka, through lost TaskManagers, lost workers and a rescaling. SEED varies the test."""

import json
import os
import random
import time

import click_log
import digest
from on_flink.flink_jobs import CHECKPOINTS, FlinkTest, job_id
from streams.topics import KafkaTest, Transform, transform
from support.broker import Record
from support.kills import SEED

KILLS = int(os.environ.get("KILLS", "20"))
ROWS_PER_LIFE = 1500
CLICK = {"ts": "int64", "user": "string", "url": "string", "bytes": "int64"}


class Crashes(FlinkTest, KafkaTest):
    def setUp(self) -> None:
        super().setUp()
        self.clicks, self.visits, self.dead = (self.topic(partitions=4, configs={"retention.ms": -1}) for _ in range(3))

    def pipeline(self, parse: str) -> list[Transform]:
        sections = {"value": "section", "fn": {"path": "udfs.wasm", "name": "count_distinct"}}
        totals = {"clicks": {"value": "bytes", "fn": "count"}, "bytes": "sum", "sections": sections}
        # On a busy machine, the usual second could make a dead letter of any row.
        careful = {"limits": {"timeout": "1m"}, "error_handling": {"output": "bad"}}
        return [
            self.reader(self.clicks, format="JSON", schema=CLICK, watermark={"field": "ts", "out_of_order": "1m"}),
            transform("ParDo", "Parse", "Read", fn={"path": "udfs.wasm", "name": parse}, **careful),
            transform("WindowInto", "Sessions", "Parse", windowing={"type": "sessions", "gap": "30m"}),
            transform("Combine", "Sum", "Sessions", group_by="user", combine=totals),
            transform("ExtractWindowingInfo", "Bounds", "Sum", fields=["window_start", "window_end"]),
            self.writer(self.visits, "Bounds", "Visits"),
            self.writer(self.dead, "Parse.bad", "Dead"),
        ]

    def give(self, clicks: list[click_log.Click]) -> None:
        rows = (dict(zip(CLICK, click, strict=True)) for click in clicks)
        self.broker.produce(self.clicks, (Record(json.dumps(row).encode(), str(row["user"]).encode()) for row in rows))

    def test_the_digest_is_right_after_kills_and_a_savepoint_with_a_fixed_function(self) -> None:
        rng = random.Random(SEED)
        clicks = click_log.generate(ROWS_PER_LIFE * (KILLS + 2))
        clicks = [(ts, user, url + "%" * (rng.random() < 0.002), size) for ts, user, url, size in clicks]
        before, after = clicks[: ROWS_PER_LIFE * KILLS], clicks[ROWS_PER_LIFE * KILLS :]

        # With three of the four slots, each TaskManager has a part of the job.
        job = self.submit(self.pipeline("parse_click_buggy"), *CHECKPOINTS, parallelism=3)
        flink_job = job_id(job)
        for life in range(KILLS):
            self.until_running(job)
            # The others come while it may still be finishing the last life's commit.
            if rng.random() < 0.7:
                self.until_checkpoint(flink_job)
            self.give(before[life * ROWS_PER_LIFE :][:ROWS_PER_LIFE])
            time.sleep(rng.uniform(0, 1))
            self.kill_something(job, rng, is_task_manager=life % 2 == 1)
        self.until_running(job)
        self.until_checkpoint(flink_job)
        self.until_read(job, len(before)).stop()
        (parse,) = (each for each in self.report()["transforms"] if each["name"] == "Parse")
        self.assertEqual(
            (parse["rows_in"], sum(parse["dead"].values())), (len(before), click_log.expected(before).dead)
        )
        self.assertGreater(parse["dead"]["trap"], 0)

        self.give(after)
        resumed = self.submit(self.pipeline("parse_click"), *CHECKPOINTS, parallelism=2)
        self.until_read(resumed, len(after)).drain()
        self.assertIn("/savepoints/savepoint-", resumed.stderr)
        mended = [(ts, user, url.rstrip("%"), size) for ts, user, url, size in after]
        found = digest.of_rows(self.committed(self.visits), self.committed(self.dead))
        self.assertEqual(found, click_log.expected(before + mended), f"with SEED={SEED}")
