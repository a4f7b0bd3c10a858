"""Databases, tables and buckets get each row once on Flink, through a lost worker and a lost TaskManager."""

import json
import random
from collections.abc import Callable
from typing import Any

from pyarrow.fs import FileSelector

from iceberg.lakes import LakeTest
from on_flink.flink_jobs import CHECKPOINTS, FlinkTest, job_id
from support import postgres, seaweed
from support.kills import SEED
from support.watching import EVENT, Transform, brake, events, numbered, sink, step, watch

ROWS_PER_FILE = 100


class Connectors(FlinkTest, LakeTest):
    def assert_once_through_kills(
        self,
        pipeline: list[Transform],
        stored: Callable[[], list[Any]],
        give: Callable[[str, str], None] | None = None,
    ) -> None:
        """Each kill finds some rows committed, and others just read. `give` puts a file in the watched place."""
        rng = random.Random(SEED)
        job = self.submit(pipeline, *CHECKPOINTS, parallelism=3)
        given: list[int] = []

        def give_file() -> None:
            rows = range(len(given), len(given) + ROWS_PER_FILE)
            (give or self.write)(f"in/{rows.start}.json", events(*((f"k{n % 37}", n, n) for n in rows)))
            given.extend(rows)
            self.until_read(job, len(given))

        for is_task_manager in (False, True):
            give_file()
            self.until_checkpoint(job_id(job))
            job.until(lambda: len(stored()) >= len(given), "the rows were committed")
            give_file()
            self.kill_something(job, rng, is_task_manager)
            self.until_running(job)
        give_file()
        job.drain()
        self.assertEqual(sorted(row["n"] for row in stored()), given, f"with SEED={SEED}")

    def test_postgres(self) -> None:
        database = postgres.shared().new_database()
        self.addCleanup(database.drop)
        database.run("create table events (k text, ts bigint, n bigint)")
        write = step("WriteToPostgres", "Write", "Read", table="events", **database.settings)
        self.assert_once_through_kills([watch(), write], lambda: database.rows("select n from events"))

    def test_a_bounded_job_that_starts_again_writes_to_postgres_once(self) -> None:
        database = postgres.shared().new_database()
        self.addCleanup(database.drop)
        database.run("create table events (k text, ts bigint, n bigint)")
        self.write("in/1.json", numbered(range(2000)))
        read = step("ReadFromJson", "Read", path="in/*.json", schema=EVENT)
        write = step("WriteToPostgres", "Write", "Kept", table="events", **database.settings)
        kept = step("MapToFields", "Kept", "Brake", fields={name: name for name in EVENT})
        job = self.submit([read, brake(is_on=True), kept, write], "--batch-rows=2")
        self.until_read(job, 1, "Brake")
        self.kill_something(job, random.Random(SEED), is_task_manager=False)
        job.wait()
        self.assertEqual([row["n"] for row in database.rows("select n from events order by n")], list(range(2000)))

    def test_iceberg(self) -> None:
        write = self.writer(triggering_frequency_seconds=0)
        self.assert_once_through_kills([watch(), write], lambda: self.stored() if self.total() else [])

    def test_a_watched_bucket_and_a_sink_in_it(self) -> None:
        server = seaweed.shared()
        root = f"{seaweed.BUCKET}/{self.folder.name}"
        read = watch(path=f"s3://{root}/in", watch="200ms", storage_options=server.storage_options)
        write = sink("Read", f"s3://{root}/out/events", storage_options=server.storage_options)

        def give(name: str, text: str) -> None:
            with server.client.open_output_stream(f"{root}/{name}") as stream:
                stream.write(text.encode())

        def stored() -> list[Any]:
            found = server.client.get_file_info(FileSelector(f"{root}/out", allow_not_found=True))
            texts = (server.client.open_input_file(info.path).read() for info in found)
            return [json.loads(line) for text in texts for line in text.splitlines()]

        self.assert_once_through_kills([read, write], stored, give)
