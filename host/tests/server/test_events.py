"""Rows that are posted to a job's ReadFromHttp."""

import json
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import pytest

from server.commands import cofferdam
from server.hosted import STREAM, OwnServerTest, ServerTest, drain
from server.posting import ECHO, committing, http, numbered, numbers_in, pending, post, until_checkpointed
from support.running import until
from support.tools import REPOSITORY
from support.watching import EVENT, EXACT, events, fixed, sink, step, total


class Posting(ServerTest):
    def queued(self, pipeline: str = ECHO) -> str:
        """It waits until the quota of running jobs is raised."""
        self.set_quota(running_jobs=0)
        return self.tenant.submit(pipeline)

    @pytest.mark.quick
    def test_each_layout_gives_rows_and_a_malformed_one_is_a_dead_letter(self) -> None:
        job = self.tenant.submit(ECHO)
        bodies = [b'\xef\xbb\xbf{"n": 1}\r\n\r\n{"n":\r\n{"n": 2}', b'[{"n": 3}, {"n": "x"},\n 7]', b'{\n "n": 4\n}\n']
        replies = [post(self.tenant, job, body) for body in bodies]
        self.assertEqual([reply.status for reply in replies], [201] * 3)
        self.assertEqual([(reply.json["first"], reply.json["rows"]) for reply in replies], [(1, 3), (4, 3), (7, 1)])
        self.assertEqual(numbers_in(drain(self.tenant, job)), [1, 2, 3, 4])
        letters = self.tenant.items(f"/v1/jobs/{job}/dead-letters")
        found = sorted((letter["element"]["line"], letter["element"]["text"], letter["kind"]) for letter in letters)
        self.assertEqual(found, [(2, '{"n":', "parse"), (5, '{"n": "x"}', "parse"), (6, "7", "parse")])
        source = {"transform": "Read", "accepted": 7, "pending": 0, "pending_bytes": 0}
        self.assertEqual(self.tenant.job(job)["events"], [source])

    def test_what_is_not_a_post_of_rows_is_refused(self) -> None:
        job = self.tenant.submit(ECHO)
        for empty in (b"", b" \n", b"[]"):
            self.assert_refused(post(self.tenant, job, empty), 400, "bad_request", "has no rows")
        self.assert_refused(post(self.tenant, job, b" " * (4 << 20) + b"{}"), 413, "too_large", "4 MiB")
        self.assert_refused(post(self.tenant, job, b"{}", key="k" * 201), 400, "bad_request", "200 characters")
        zipped = self.tenant.send(f"POST /v1/jobs/{job}/events", b"\x1f\x8b", {"Content-Encoding": "gzip"})
        self.assert_refused(zipped, 400, "bad_request", "compressed")
        self.assert_refused(post(self.new_tenant(), job, b"{}"), 404, "not_found", "no job")
        self.assert_refused(post(self.tenant, self.tenant.submit(STREAM), b"{}"), 409, "conflict", "no ReadFromHttp")
        self.assertEqual(self.tenant.job(job)["events"][0]["accepted"], 0)

    def test_a_key_takes_effect_once_even_at_once_and_after_the_end(self) -> None:
        job = self.tenant.submit(ECHO)
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda _: post(self.tenant, job, numbered(1, 2), "key"), range(8)))
        self.assertEqual(sorted(reply.status for reply in replies), [200] * 7 + [201])
        self.assert_refused(post(self.tenant, job, numbered(3), "key"), 409, "conflict", "other rows")
        self.assertEqual(numbers_in(drain(self.tenant, job)), [1, 2])
        again = post(self.tenant, job, numbered(1, 2), "key")
        self.assertEqual((again.status, again.json), (200, {"transform": "Read", "first": 1, "rows": 2}))
        self.assert_refused(post(self.tenant, job, numbered(3), "key"), 409, "conflict", "other rows")
        self.assert_refused(post(self.tenant, job, numbered(3), "new"), 409, "not_accepting", "has finished")

    def test_a_queued_job_takes_events_until_it_is_full_and_a_drain_reads_them_all(self) -> None:
        job = self.queued()
        self.set_quota(event_backlog_bytes=200)
        self.assertEqual([post(self.tenant, job, numbered(n), str(n)).status for n in (1, 2)], [201, 201])
        full = post(self.tenant, job, numbered(3), "3")
        self.assert_refused(full, 429, "event_backlog_bytes", "is behind")
        self.assertEqual(full.headers["Retry-After"], "1")
        self.assertEqual(post(self.tenant, job, numbered(2), "2").status, 200)
        self.tenant.ask(f"POST /v1/jobs/{job}/drain")
        self.assert_refused(post(self.tenant, job, numbered(3)), 409, "not_accepting", "being drained")
        self.set_quota(running_jobs=1)
        self.tenant.wait(job)
        self.assertEqual(numbers_in(self.tenant.rows(job)), [1, 2])

    def test_a_drain_amid_posts_reads_just_those_that_were_acknowledged(self) -> None:
        job = self.tenant.submit(ECHO)

        def post_until_refused(first: int) -> list[int]:
            acknowledged = list[int]()
            while (reply := post(self.tenant, job, numbered(first + len(acknowledged)))).status == 201:
                acknowledged.append(first + len(acknowledged))
            self.assert_refused(reply, 409, "not_accepting", "takes no events")
            return acknowledged

        with ThreadPoolExecutor(4) as pool:
            posted = pool.map(post_until_refused, range(0, 4_000_000, 1_000_000))
            until(lambda: self.tenant.job(job)["rows"] > 20, "it was reading")
            rows = drain(self.tenant, job)
        self.assertEqual(numbers_in(rows), [number for numbers in posted for number in numbers])

    def test_the_events_of_a_cancelled_job_are_kept_for_its_resumption(self) -> None:
        self.set_quota(stopped_stream_retention_seconds=0)
        job, other = self.queued(), self.queued()
        for each in (job, other):
            post(self.tenant, each, numbered(1, 2))
            self.tenant.ask(f"POST /v1/jobs/{each}/cancel")
        self.tenant.ask(f"POST /v1/jobs/{(empty := self.queued())}/cancel")
        until(lambda: self.tenant.send(f"GET /v1/jobs/{empty}").status == 404, "retention had passed over the two")
        self.assertEqual(pending(self.tenant, job), 2)
        self.assert_refused(post(self.tenant, job, numbered(3)), 409, "not_accepting", "has been cancelled")
        self.assert_refused(self.tenant.send(f"DELETE /v1/jobs/{other}"), 409, "pending_events", "2 acknowledged")
        cofferdam(self.server.folder, self.tenant, "jobs", "delete", other, "--discard-events")
        self.set_quota(running_jobs=1)
        self.tenant.ask(f"POST /v1/jobs/{job}/update")
        post(self.tenant, job, numbered(3))
        self.assertEqual(numbers_in(drain(self.tenant, job)), [1, 2, 3])
        self.tenant.ask(f"DELETE /v1/jobs/{job}")

    def test_two_sources_are_apart_and_one_is_removed_only_once_it_is_read(self) -> None:
        both = [http(), sink("Read"), http("Other"), sink("Other", "other")]
        job = self.queued(committing(both))
        self.assert_refused(post(self.tenant, job, b"{}"), 400, "bad_request", "`Other`")
        for number, source in enumerate(("Read", "Other")):
            self.assertEqual(post(self.tenant, job, numbered(number), "key", transform=source).status, 201)
        removal = {"pipeline": ECHO, "drop_state": ["Other"]}
        refusal = self.tenant.send(f"POST /v1/jobs/{job}/update", removal)
        self.assert_refused(refusal, 409, "pending_events", "`Other` has 1 acknowledged event")
        self.set_quota(running_jobs=1)
        until_checkpointed(self.tenant, job)
        self.tenant.ask(
            f"POST /v1/jobs/{job}/update",
            {"pipeline": committing([*both[:2], sink("Read", "other")])} | {"drop_state": ["Other"]},
        )
        self.assert_refused(post(self.tenant, job, b"{}", transform="Other"), 400, "bad_request", "`Read`")
        post(self.tenant, job, numbered(2))
        self.assertEqual(numbers_in(drain(self.tenant, job, "out")), [0, 2])
        self.assertEqual(numbers_in(self.tenant.rows(job, "other")), [1, 2])

    def test_a_source_whose_state_is_dropped_goes_on_from_its_place(self) -> None:
        job = self.tenant.submit(ECHO)
        post(self.tenant, job, numbered(1))
        timed = committing([http(watermark={"field": "n"}), sink("Read")])
        until_checkpointed(self.tenant, job)
        self.tenant.ask(f"POST /v1/jobs/{job}/update", {"pipeline": timed, "drop_state": ["Read"]})
        post(self.tenant, job, numbered(2))
        self.assertEqual(numbers_in(drain(self.tenant, job)), [1, 2])

    def test_read_events_are_freed(self) -> None:
        job = self.tenant.submit(ECHO)
        for number in range(5):
            post(self.tenant, job, [{"n": number, "unused": "x" * 600_000}])
        until_checkpointed(self.tenant, job)
        kept = [file.name for file in self.server.data.glob(f"tenants/*/jobs/{job}/events/*/*")]
        self.assertEqual(kept, ["head"])

    def test_events_count_as_storage_and_leave_room_for_their_output(self) -> None:
        job = self.queued(committing([http(schema="any"), sink("Read")]))
        self.set_quota(storage_bytes=1 << 20)
        accepted = 0
        while (reply := post(self.tenant, job, [{"text": "x" * 100_000}])).status == 201:
            accepted += 1
        self.assert_refused(reply, 413, "storage_bytes", "no room")
        self.assertGreater(self.tenant.job(job)["bytes_stored"], 100_000 * accepted)
        self.set_quota(running_jobs=1)
        self.assertEqual((accepted, len(drain(self.tenant, job))), (5, 5))

    def test_a_watermarks_field_closes_windows_and_makes_rows_late(self) -> None:
        job = self.tenant.submit(committing([http(schema=EVENT, watermark=EXACT), total(), sink("Sum")]))
        post(self.tenant, job, events(("a", 1, 1), ("a", 2, 2), ("a", 11, 4)).encode())
        self.assertEqual(until(lambda: self.tenant.rows(job), "a window had closed"), [{"k": "a", "n": 3}])
        post(self.tenant, job, events(("a", 3, 8)).encode())
        self.assertEqual(numbers_in(drain(self.tenant, job)), [3, 4])
        self.assertEqual([letter["kind"] for letter in self.tenant.items(f"/v1/jobs/{job}/dead-letters")], ["late"])

    def test_with_no_field_a_row_has_the_time_of_its_post_and_the_clock_closes_windows(self) -> None:
        summed = total(windowing=fixed(1))
        times = step("ExtractWindowingInfo", "Times", "Read", fields=["timestamp"])
        job = self.queued(committing([http(schema=EVENT), summed, sink("Sum"), times, sink("Times", "times")]))
        before = time.time()
        post(self.tenant, job, events(("a", 0, 1), ("a", 0, 2)).encode())
        after = time.time()
        self.set_quota(running_jobs=1)
        self.assertEqual(until(lambda: self.tenant.rows(job, "out"), "the window had closed"), [{"k": "a", "n": 3}])
        for row in drain(self.tenant, job, "times"):
            self.assertTrue(before <= datetime.fromisoformat(row["timestamp"]).timestamp() <= after, row)

    def test_a_commit_interval_holds_output_back(self) -> None:
        job = self.tenant.submit(committing([http(), sink("Read")], "1h"))
        often = self.tenant.submit(committing([http(), sink("Read")], "5500ms"))
        for each in (job, often):
            post(self.tenant, each, numbered(1))
        until(lambda: self.tenant.rows(often), "more than the default had passed")
        self.assertEqual((self.tenant.rows(job), pending(self.tenant, job)), ([], 1))
        self.assert_invalid(committing([http(), sink("Read")], "1ms"), "from 100ms to 1h")
        self.assert_invalid([step("ReadFromHttp", "Read"), sink("Read")], "schema")

    def test_the_manuals_pipeline_is_checked_here_and_runs_only_on_a_server(self) -> None:
        pipeline = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/hosted-events.md").read_text(), re.DOTALL)[0]
        folder = self.server.folder / self.tenant.name
        folder.mkdir()
        (folder / "clicks.yaml").write_text(pipeline)
        cofferdam(folder, self.tenant, "check", "clicks.yaml")
        self.assertIn("cofferdam submit", cofferdam(folder, self.tenant, "run", "clicks.yaml", code=2)[1])
        job = cofferdam(folder, self.tenant, "submit", "clicks.yaml")[0].strip()
        row = {"ts": 1, "user": "u1", "url": "/shop"}
        for _ in range(2):
            reply = cofferdam(folder, self.tenant, "jobs", "post", job, "--key=first", stdin=json.dumps(row))[0]
            self.assertEqual(json.loads(reply), {"transform": "Clicks", "first": 1, "rows": 1})
        self.assertEqual(drain(self.tenant, job), [row])


class Keys(OwnServerTest):
    def test_they_outlive_their_events_and_a_restart_for_a_day(self) -> None:
        self.set_quota(running_jobs=0)
        job = self.tenant.submit(ECHO)
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda n: post(self.tenant, job, numbered(n), str(n)), range(1200)))
        self.assertEqual(sorted(reply.json["first"] for reply in replies), list(range(1, 1201)))

        def repeat(*numbers: int) -> list[int]:
            return [post(self.tenant, job, numbered(n), str(n)).status for n in numbers]

        self.server.kill()
        self.server.start()
        self.assertEqual(repeat(0, 600, 1199), [200] * 3)
        self.set_quota(running_jobs=1)
        until_checkpointed(self.tenant, job)
        self.server.stop()
        with closing(sqlite3.connect(self.server.data / "server.db")) as database, database:
            for number, hours in ((0, 25), (1, 23)):
                first = replies[number].json["first"]
                database.execute(
                    "UPDATE event_keys SET posted = posted - ? WHERE first = ?", (hours * 3600 * 10**6, first)
                )
        self.server.start()
        until(lambda: repeat(0) == [201], "the oldest key had expired")
        self.assertEqual(repeat(1, 600, 1199), [200] * 3)
        self.assertEqual(numbers_in(drain(self.tenant, job)), [0, *range(1200)])
