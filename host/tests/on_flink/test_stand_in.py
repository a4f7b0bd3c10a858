"""Streams on the engine's stand-in for Flink, which loses notices, and restarts and rescales the job all the time."""

import json
import signal
import time
from collections import Counter
from itertools import islice
from typing import Any

import pytest

from iceberg.lakes import LakeTest
from streams.crashing import CLICK, HANDLER, OUTPUTS, WATERMARK, clicks, file_sink, middle
from streams.topics import KafkaTest, numbers
from support import postgres
from support.broker import Record
from support.kills import SEED
from support.running import Job
from support.watching import EXACT, WatchTest, events, fixed, fixture, lines, numbered, sink, step, total, watch
from support.web_service import Reply, WebService

ROUGH = ("--runner=stand-in", "--checkpoint-dir=state", "--report=report.json")
OFTEN = "--checkpoint-interval=50ms"


def until_restarts(job: Job, count: int) -> None:
    """Every fourth checkpoint is followed by one."""
    job.until_metric("checkpoints_total", job.metric("checkpoints_total") + 4 * count + 1)


class Fed(WatchTest):
    def feed(self, job: Job, files: int) -> int:
        """Returns the number of rows, whose `n` and time count from 0. Each file meets another parallelism."""
        for number in range(files):
            rows = range(100 * number, 100 * number + 100)
            self.write(f"in/{number}.json", events(*((f"k{n % 37}", n, n) for n in rows)))
            until_restarts(job, 1)
        self.until_read(job, 100 * files)
        return 100 * files


class Files(Fed):
    @pytest.mark.quick
    def test_windows_and_files_come_through_rescaling_once(self) -> None:
        triggered = total(name="Panes", windowing=fixed(250, allowed_lateness=1))
        pipeline = [watch(watermark=EXACT), total(windowing=fixed(250)), triggered, sink("Sum"), sink("Panes", "panes")]
        job = self.start([*pipeline, sink("Read", "copy", num_shards=3)], *ROUGH, OFTEN, "--threads=2")
        rows = self.feed(job, 5)
        job.drain()
        sums = Counter[tuple[str, int]]()
        for n in range(rows):
            sums[f"k{n % 37}", n // 250] += n
        expected = sorted((key, value) for (key, _), value in sums.items())
        self.assertEqual((self.totals(), self.totals("panes")), (expected, expected))
        self.assertEqual(self.values(path="copy"), list(range(rows)))
        self.assertEqual({name[-14:] for name in self.names("copy-*")}, {f"0000{n}-of-00003" for n in range(3)})
        counts = {each["name"]: each["rows_out"] for each in self.report()["transforms"]}
        self.assertEqual((counts["Read"], counts["Sum"]), (rows, len(expected)))

    def test_state_that_one_subtask_gathers_comes_through_rescaling(self) -> None:
        late = total(name="Panes", windowing=fixed(1000, allowed_lateness=1), group_by=[])
        job = self.start([watch(watermark=EXACT), late, sink("Panes")], *ROUGH, OFTEN)
        rows = self.feed(job, 4)
        job.drain()
        self.assertEqual(self.values(), [sum(range(rows))])

    def test_a_restart_waits_for_a_file_that_is_away(self) -> None:
        self.write("table.json", lines([{"key": "a", "value": 1}]))
        table = step("ReadFromJson", "Table", path="table.json", schema={"key": "string", "value": "int64"})
        look_up = step("Map", "Look", "Read", fn=fixture("look_up"), side_inputs={"table": "Table"})
        job = self.start([table, watch(), look_up, sink("Look")], *ROUGH, OFTEN)
        self.write("in/1.json", numbered([1]))
        self.until_rows(job, 1)
        (self.folder / "table.json").rename(self.folder / "away")
        job.until_it_says("the job is restarting")
        (self.folder / "away").rename(self.folder / "table.json")
        self.write("in/2.json", numbered([2]))
        self.until_rows(job, 2)
        job.drain()
        self.assertEqual(self.values("v"), [1, 1])

    def test_a_lookup_table_reaches_every_subtask_after_each_restart(self) -> None:
        names = step("Create", "Names", elements=[{"k": f"k{n}", "name": f"name {n}"} for n in range(37)])
        query = "select name, count(*) as n from events join names using (k) group by name"
        windows = step("WindowInto", "Windows", "Read", fixed(1000))
        joined = step("Sql", "Joined", query=query) | {"input": {"events": "Windows", "names": "Names"}}
        job = self.start([watch(watermark=EXACT), names, windows, joined, sink("Joined")], *ROUGH, OFTEN)
        rows = self.feed(job, 4)
        job.drain()
        found = sorted((row["name"], row["n"]) for row in self.rows("out"))
        self.assertEqual(found, sorted(Counter(f"name {n % 37}" for n in range(rows)).items()))

    def test_every_subtask_refreshes_its_side_input(self) -> None:
        self.write("table.json", lines([{"key": "a", "value": 1}]))
        table = step("ReadFromJson", "Table", path="table.json", schema={"key": "string", "value": "int64"})
        sides = {"table": {"input": "Table", "refresh": "30ms"}}
        look_up = step("Map", "Look", "Read", fn=fixture("look_up"), side_inputs=sides)
        job = self.start([table, watch(), look_up, sink("Look")], "--runner=stand-in", "--checkpoint-interval=1h")
        job.until_metric("counter", 3, name="side input refreshes")
        self.write("table.json", lines([{"key": "a", "value": 2}]))
        # The count is of all three subtasks, and one refresh of each may have begun already.
        job.until_metric("counter", job.metric("counter", name="side input refreshes") + 60)
        self.write("in/1.json", numbered(range(30)))
        self.until_read(job, 30).drain()
        self.assertEqual(self.values("v"), [2] * 30)

    def test_a_call_with_effects_keeps_its_key_and_a_drain_makes_the_last_ones(self) -> None:
        service = self.enterContext(WebService())
        send = step("WriteToHttp", "Send", "Sum", url=service.url)
        job = self.start([watch(watermark=EXACT), total(windowing=fixed(100)), send], *ROUGH, OFTEN)
        rows = self.feed(job, 3)
        job.drain()
        sent = {request.key: request.json["n"] for request in service.requests}
        self.assertEqual((len(sent), sum(sent.values())), (3 * 37, sum(range(rows))))

    def test_a_call_that_a_drain_makes_keeps_its_key_through_restarts(self) -> None:
        service = self.enterContext(WebService(lambda _: Reply(status=503)))
        send = step("WriteToHttp", "Send", "Sum", url=service.url)
        job = self.start([watch(watermark=EXACT), total(), send], *ROUGH, OFTEN)
        self.write("in/1.json", numbered([1, 2]))
        self.until_read(job, 2).process.send_signal(signal.SIGUSR1)
        job.until(lambda: service.requests, "the call was made")
        until_restarts(job, 2)
        service.answer = lambda _: Reply()
        job.wait()
        self.assertEqual([n for _, n in {(request.key, request.json["n"]) for request in service.requests}], [3])

    def test_a_lasting_backlog_pauses_the_source_of_an_earlier_stage(self) -> None:
        service = self.enterContext(WebService(lambda _: Reply(status=503)))
        send = step("WriteToHttp", "Send", "Read", url=service.url, batch=1000, concurrency=1)
        job = self.start([watch(), send], "--runner=stand-in", "--checkpoint-interval=2s")
        self.write("in/1.json", numbered(range(40_000)))
        self.until_read(job, 40_000).until(lambda: service.requests, "a call was made")
        # Nothing tells that the source has heard of the backlog, or that it has left a file unread.
        time.sleep(2)
        self.write("in/2.json", numbered([40_000]))
        time.sleep(1)
        self.assertEqual(job.metric("rows_out_total", transform="Read"), 40_000)
        service.answer = lambda _: Reply()
        self.until_read(job, 40_001).drain()
        sent = {request.key: len(request.json) for request in service.requests}
        self.assertEqual(sum(sent.values()), 40_001)

    def test_late_rows_are_kept_once(self) -> None:
        job = self.start([watch(watermark=EXACT), total(), sink("Sum")], *ROUGH, OFTEN)
        self.write("in/1.json", numbered([1, 100]))
        self.until_rows(job, 1)
        self.write("in/2.json", numbered([2, 3, 4]))
        until_restarts(self.until_read(job, 5), 4)
        job.drain()
        late = [line for file in self.folder.glob("state/late-Sum-*") for line in file.read_text().splitlines()]
        self.assertEqual(sorted(json.loads(line)["element"]["n"] for line in late), [2, 3, 4])
        self.assertEqual(self.values(), [1, 100])
        self.assertIn("are kept in state/late-Sum-*.jsonl", job.stderr)


class Tables(Fed, LakeTest):
    def test_iceberg_gets_each_row_once(self) -> None:
        job = self.start([watch(), self.writer()], *ROUGH, OFTEN)
        rows = self.feed(job, 4)
        job.drain()
        self.assertEqual(sorted(row["n"] for row in self.stored()), list(range(rows)))

    def test_a_stop_commits_the_rows_that_iceberg_was_keeping_for_later(self) -> None:
        job = self.start([watch(), self.writer()], *ROUGH, "--checkpoint-interval=1s")
        self.write("in/1.json", numbered(range(30)))
        self.until_total(job, 30)
        self.write("in/2.json", numbered(range(30, 60)))
        self.until_read(job, 60).stop()
        self.assertEqual(self.total(), 60)

    def test_postgres_gets_each_row_once(self) -> None:
        database = postgres.shared().new_database()
        self.addCleanup(database.drop)
        database.run("create table events (k text, ts bigint, n bigint)")
        write = step("WriteToPostgres", "Write", "Read", table="events", **database.settings)
        job = self.start([watch(), write], *ROUGH, OFTEN)
        rows = self.feed(job, 4)
        job.drain()
        self.assertEqual([row["n"] for row in database.rows("select n from events order by n")], list(range(rows)))


class Topics(KafkaTest):
    def lines(self, path: str) -> Counter[bytes]:
        return Counter(line for file in self.folder.glob(f"{path}-*") for line in file.read_bytes().splitlines())

    def test_every_kind_of_state_gives_what_a_local_run_does(self) -> None:
        source = self.topic(partitions=3)
        visits = self.topic(partitions=2)
        read = self.reader(source, format="JSON", schema=CLICK, watermark=WATERMARK, error_handling=HANDLER)

        def start(folder: str, *more: Any, flags: tuple[str, ...] = ()) -> Job:
            return self.start([read, *middle(), *(file_sink(name, folder) for name in OUTPUTS), *more], *flags)

        def finish(job: Job) -> None:
            counts = ("rows_out_total", "dead_letters_total")
            job.until(lambda: sum(job.metric(name, transform="Read") for name in counts) >= 4000, "it had read all")
            job.drain()

        job = start("out", self.writer(visits, "Bounds", "Send"), flags=(*ROUGH, "--checkpoint-interval=200ms"))
        given = clicks(SEED)
        for _ in range(5):
            self.broker.produce(source, (Record(line, partition=n % 3) for n, line in enumerate(islice(given, 800))))
            until_restarts(job, 1)
        finish(job)
        finish(start("calm"))
        for name in OUTPUTS:
            self.assertEqual(self.lines(f"out/{name}"), self.lines(f"calm/{name}"), name)
        self.assertGreater(self.lines("calm/Visits").total(), 100)
        self.assertEqual(Counter(record.value for record in self.broker.read(visits)), self.lines("calm/Visits"))

    def test_a_reader_with_no_partition_does_not_hold_the_watermark(self) -> None:
        read = self.reader(self.topic(numbers(0, 26)), watermark={"field": "n", "out_of_order": 0})
        count = step("Combine", "Count", "Read", fixed(10), group_by=[], combine={"n": "count"})
        job = self.start([read, count, sink("Count")], "--runner=stand-in", "--checkpoint-interval=2s")
        self.until_written(job, "out", 2)
        self.assertEqual(self.rows("out"), [{"n": 10}] * 2)
        job.drain()
        self.assertEqual(sorted(row["n"] for row in self.rows("out")), [6, 10, 10])
