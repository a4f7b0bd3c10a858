"""Each row is committed once, through races, lost replies, kills and outages."""

import random
import shutil
import time
import uuid
from collections import Counter
from typing import Any

from pyiceberg import types as t
from pyiceberg.schema import Schema

from iceberg.lakes import FolderLake, LakeTest, RestLake, append, numbers, s3_properties, shared_rest
from iceberg.proxy import Proxy, Reply, Request
from support import seaweed
from support.kills import KILLS, SEED, after, after_checkpoints, kill_at, run_until
from support.watching import lines, watch

NUMBER = Schema(t.NestedField(1, "n", t.LongType()))
STREAM = watch(schema={"n": "int64"}, watermark=None)
CHECKPOINTS = ("--checkpoint-dir=state", "--checkpoint-interval=30ms")


class StreamTest(LakeTest):
    def feed(self, values: range) -> None:
        self.write(f"in/{values.start:08}.json", lines(numbers(values)))

    def stream(self, **config: Any) -> list[Any]:
        config.setdefault("triggering_frequency_seconds", 0)
        return [STREAM, self.writer(**config)]


class Streams(StreamTest):
    def test_rows_wait_in_checkpoints_and_outlive_a_change_of_the_table(self) -> None:
        pipeline = self.stream(triggering_frequency_seconds=3600)
        job = self.start(pipeline, *CHECKPOINTS)
        for start in range(4):
            self.feed(range(start, start + 1))
            self.until_checkpoints(self.until_read(job, start + 1))
        job.kill()
        self.assertEqual((self.stored(), len(self.data_files())), (numbers([0]), 1))
        self.lake.table(self.name).update_schema().add_column("k", t.StringType()).commit()
        self.feed(range(4, 5))
        self.until_read(self.start(pipeline, *CHECKPOINTS), 1).stop()
        self.assertEqual(self.stored(), [{"n": n, "k": None} for n in range(5)])

    def test_an_older_checkpoint_is_refused(self) -> None:
        for start in range(2):
            self.feed(range(start, start + 1))
            job = self.start(self.stream(), *CHECKPOINTS)
            self.until_total(job, start + 1)
            job.stop()
            shutil.copytree(self.folder / "state", self.folder / f"copy{start}")
        job = self.start(self.stream(), "--checkpoint-dir=copy0").wait(1)
        self.assertIn("has rows that this job wrote after this checkpoint", job.stderr)

    def test_manifests_are_merged(self) -> None:
        job = self.start(self.stream(table_properties={"commit.manifest.min-count-to-merge": 3}), *CHECKPOINTS)
        for start in range(8):
            self.feed(range(start, start + 1))
            self.until_total(job, start + 1)
        job.stop()
        table = self.lake.table(self.name)
        self.assertLessEqual(table.inspect.manifests().num_rows, 3)
        self.assertEqual(sorted(table.inspect.entries()["sequence_number"].to_pylist()), list(range(1, 9)))
        self.assertEqual((self.stored(), self.read()), (numbers(range(8)), numbers(range(8))))

    def test_several_writers_race_to_create_and_commit(self) -> None:
        pipeline = [STREAM, *(self.writer(name=f"Write{number}") for number in range(2))]
        self.feed(range(5))
        jobs = [self.start(pipeline, "--checkpoint-interval=30ms") for _ in range(3)]
        for start in range(5, 30, 5):
            self.until_total(jobs[0], 6 * start)
            self.feed(range(start, start + 5))
        self.until_total(jobs[0], 180)
        for job in jobs:
            job.stop()
        self.assertEqual(Counter(row["n"] for row in self.stored()), dict.fromkeys(range(30), 6))


class BesideJava(StreamTest):
    def test_a_commit_that_a_rename_replaces_is_made_again(self) -> None:
        """Java's writer has seen that version 2 is free, and renames its draft only after the job has made that."""
        assert isinstance(self.lake, FolderLake)
        append(self.lake.create(self.name, NUMBER), numbers([1]))
        second = f"{self.lake.location(self.name)}/metadata/v2.metadata.json"
        draft = self.lake.io.new_output(second.replace("v2.", f"{uuid.uuid4()}."))
        with self.lake.io.new_input(second).open() as file:
            theirs = file.read()
        with draft.create() as file:
            file.write(theirs)
        self.lake.io.delete(second)

        job = self.start([self.source(numbers([2])), self.writer()])
        job.until(self.lake.io.new_input(second).exists, "it had made version 2")
        with self.lake.io.new_output(second).create(overwrite=True) as file:
            file.write(theirs)
        self.lake.io.delete(draft)
        job.wait()
        self.assertEqual(self.stored(), numbers([1, 2]))

    def test_a_compressed_version_has_the_name_that_java_would_race_for(self) -> None:
        write = self.writer(table_properties={"write.metadata.compression-codec": "gzip"})
        self.start([self.source(numbers([1])), write]).wait()
        assert isinstance(self.lake, FolderLake)
        self.assertTrue(
            self.lake.io.new_input(f"{self.lake.location(self.name)}/metadata/v2.gz.metadata.json").exists()
        )
        self.assertEqual(self.read(), numbers([1]))


class BesideJavaInBucket(BesideJava):
    def new_lake(self) -> FolderLake:
        return FolderLake(f"s3://{seaweed.BUCKET}/lake", **s3_properties(seaweed.shared()))


class Faults(StreamTest):
    def new_lake(self) -> RestLake:
        return shared_rest()

    def setUp(self) -> None:
        super().setUp()
        self.proxy = Proxy(seaweed.shared().catalog_port)
        self.addCleanup(self.proxy.close)
        self.proxied = self.lake.settings | {"uri": self.proxy.url}
        self.lake.create(self.name, NUMBER)

    def commits(self) -> int:
        return sum(request.is_commit for request in self.proxy.requests)

    def test_a_lost_race_is_run_again(self) -> None:
        def script(request: Request) -> Reply:
            if request.is_commit and self.commits() <= 2:
                append(self.lake.table(self.name), numbers([self.commits()]))
            return self.proxy.forward(request)

        self.proxy.script = script
        self.start([self.source(numbers([3])), self.writer(catalog_properties=self.proxied)]).wait()
        self.assertEqual((self.stored(), self.commits()), (numbers([1, 2, 3]), 3))

    def test_a_commit_that_is_lost_is_sent_again_and_one_whose_reply_is_lost_is_not(self) -> None:
        def script(request: Request) -> Reply:
            if request.is_commit and self.commits() == 1:
                return 503, {}
            reply = self.proxy.forward(request)
            return None if request.is_commit else reply

        self.proxy.script = script
        self.start([self.source(numbers([1])), self.writer(catalog_properties=self.proxied)]).wait()
        self.assertEqual((self.stored(), self.commits()), (numbers([1]), 2))

    def test_a_commit_is_not_repeated_after_its_snapshot_has_expired(self) -> None:
        def script(request: Request) -> Reply:
            reply = self.proxy.forward(request)
            if request.is_commit:
                job.process.kill()
                return None
            return reply

        self.proxy.script = script
        self.feed(range(1))
        job = self.start(self.stream(catalog_properties=self.proxied), *CHECKPOINTS)
        job.wait(-9)
        table = self.lake.table(self.name)
        ours = table.snapshots()[0].snapshot_id
        append(table, numbers([1]))
        table.maintenance.expire_snapshots().by_id(ours).commit()
        self.assertIsNone(self.lake.table(self.name).snapshot_by_id(ours))
        self.start(self.stream(), *CHECKPOINTS).drain()
        self.assertEqual(self.stored(), numbers([0, 1]))


class Kills(StreamTest):
    def new_lake(self) -> RestLake:
        self.server = self.enterContext(seaweed.serve())
        return RestLake(self.server)

    def test_each_row_is_there_once_after_random_kills_and_a_restart_of_the_catalog(self) -> None:
        rng, fed = random.Random(SEED), 0
        for life in range(KILLS):
            pipeline = self.stream(partition_fields=["bucket(n, 2)"], triggering_frequency_seconds=rng.choice([0, 0.1]))
            job = self.start(pipeline, *CHECKPOINTS, f"--threads={rng.randint(1, 3)}")
            for _ in range(rng.randint(1, 3)):
                self.feed(range(fed, fed + 20))
                fed += 20
                run_until(job, after_checkpoints(self.folder / "state", rng.randint(0, 2)))
            if life == KILLS // 2:
                self.server.kill()
                self.feed(range(fed, fed + 20))
                fed += 20
                job.until_it_says("will keep trying")
                self.server.start()
                job.until_it_says("again, after")
                time.sleep(1)
            kill_at(job, after(rng.random() * 0.15))
        job = self.start(self.stream(), *CHECKPOINTS)
        self.until_total(job, fed)
        job.drain()
        self.assertEqual(self.stored(), numbers(range(fed)))
        self.assertGreater(len(self.lake.table(self.name).snapshots()), KILLS // 4)
