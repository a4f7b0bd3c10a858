"""Schedules, and their runs."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from server.commands import cofferdam
from server.hosted import SLEEP, STREAM, OwnServerTest, ServerTest, act, acts, acts_v1, copy, create, guest, mended
from server.scheduled import EACH_SECOND, RARELY, body_of, ended_runs, finish, run_now, runs, schedule, states
from support.running import until
from support.watching import sink, step


class Settings(ServerTest):
    def test_the_defaults_and_the_next_times(self) -> None:
        made = schedule(self.tenant, cron="30 2 * * *", timezone="Asia/Kolkata")
        expected = {"retries": 0, "retry_delay_seconds": 60, "missed": "all", "overlap": "wait", "paused": False}
        self.assertEqual({key: made[key] for key in expected}, expected)
        self.assertEqual([time[10:] for time in made["next_times"]], ["T02:30:00+05:30"] * 5)
        wait = datetime.fromisoformat(made["next_times"][0]) - datetime.now(UTC)
        self.assertTrue(-timedelta(minutes=1) < wait <= timedelta(days=1), wait)
        self.assertEqual(self.tenant.items("/v1/schedules"), [{key: made[key] for key in made if key != "job"}])

    def test_patch_keeps_the_other_keys_and_put_does_not(self) -> None:
        made = schedule(self.tenant, retries=3)
        self.assertEqual(self.tenant.ask("PATCH /v1/schedules/timed", {"missed": "skip"}), made | {"missed": "skip"})
        self.assertEqual(schedule(self.tenant), made | {"retries": 0})

    def test_mistakes_are_refused(self) -> None:
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"cron": "61 * * * *"}, "`cron` is not an expression"),
            ({"cron": "é"}, "`cron` is not an expression"),
            ({"cron": "0 0 30 2 *"}, "no day has a time that fits"),
            ({"cron": None}, "needs a `cron` and a `job`"),
            ({"timezone": "Europe/Berln"}, "did you mean `Europe/Berlin`?"),
            ({"retries": 101}, "at most 100"),
            ({"overlap": "never"}, "expected one of `wait`, `skip`, `allow`"),
            (body_of(STREAM), "is a stream"),
        ]
        for changes, words in mistakes:
            self.assert_refused(self.tenant.send("PUT /v1/schedules/a", body_of() | changes), 400, "bad_request", words)
        reply = self.tenant.send("PUT /v1/schedules/a", body_of([step("Creat", "Read")]))
        self.assert_refused(reply, 422, "invalid_pipeline", "Create")
        self.assertEqual(self.tenant.items("/v1/schedules"), [])

    def test_the_quota(self) -> None:
        self.set_quota(schedules=1)
        schedule(self.tenant)
        self.assertGreater(self.tenant.ask("GET /v1/usage")["bytes_stored"], 0)
        self.assert_refused(self.tenant.send("PUT /v1/schedules/b", body_of()), 409, "schedules", "1 schedule")
        self.assertEqual(schedule(self.tenant, retries=1)["retries"], 1)


class Runs(ServerTest):
    def test_a_run_knows_its_time_and_its_day_in_the_schedules_zone(self) -> None:
        text = "{{ scheduled_time }} {{ scheduled_date }} {{ datetime.datetime.now() }}"
        schedule(self.tenant, [create([{"text": text}]), sink("Read")], timezone="Asia/Tokyo")
        run_now(self.tenant, scheduled_time="2026-03-01T20:00:00Z")
        (run,) = ended_runs(self.tenant)
        self.assertEqual(
            self.tenant.rows(run["job"]), [{"text": "2026-03-02T05:00:00+09:00 2026-03-02 2026-03-01 20:00:00"}]
        )
        self.assertEqual((run["state"], run["manual"], self.tenant.job(run["job"])["name"]), ("done", True, "timed"))
        self.assertEqual(self.tenant.ask("GET /v1/schedules/timed")["last_run"], run)

    def test_input_may_be_yet_to_come_and_a_run_that_lacks_it_has_failed(self) -> None:
        for path in ("in/*.txt", "in", "in/{{ scheduled_date }}.txt"):
            schedule(self.tenant, copy(path))
        self.tenant.put_file("in/2026-01-02.txt", "a\n")
        run_now(self.tenant, scheduled_time="2026-01-01T00:00:00Z")
        run_now(self.tenant, scheduled_time="2026-01-02T00:00:00Z")
        failed, done = ended_runs(self.tenant)
        self.assertEqual(
            (failed["state"], failed["job"], failed["error"]["code"]), ("failed", None, "invalid_pipeline")
        )
        self.assertIn("in/2026-01-01.txt", failed["error"]["message"])
        self.assertEqual(self.tenant.rows(done["job"]), [{"line": "a"}])

    def test_a_missing_component_is_no_input_that_is_yet_to_come(self) -> None:
        missing = [create(), step("ParDo", "Act", "Read", fn={"path": "typo.wasm", "name": "do_fn"})]
        self.assert_refused(self.tenant.send("PUT /v1/schedules/a", body_of(missing)), 422, "invalid_pipeline", "typo")

    def test_a_run_that_the_quota_refuses_has_failed(self) -> None:
        schedule(self.tenant, retries=2, retry_delay_seconds=0)
        self.set_quota(running_jobs=0, queued_jobs=0)
        run_now(self.tenant)
        (run,) = ended_runs(self.tenant)
        self.assertEqual((run["state"], run["attempts"], run["error"]["code"]), ("failed", 3, "running_jobs"))
        self.assertIn(f'failed_runs_total{{tenant="{self.tenant.name}"}} 1\n', self.tenant.ask("GET /metrics").decode())

    def test_a_retry_takes_the_mended_function(self) -> None:
        self.tenant.put_function("acts", acts_v1())
        schedule(self.tenant, [create(acts("error")), act(), sink("Act")], retries=100, retry_delay_seconds=1)
        run_now(self.tenant)
        until(lambda: runs(self.tenant)[0]["retry_at"], "the first failure")
        self.tenant.put_function("acts", mended())
        (run,) = ended_runs(self.tenant)
        self.assertEqual((run["state"], run["error"], self.tenant.rows(run["job"])), ("done", None, [{"n": 0}]))
        self.assertEqual(len(self.tenant.items("/v1/jobs", state="failed")), run["attempts"] - 1)

    def test_a_run_that_awaits_its_retry_holds_up_later_ones_until_it_is_cancelled(self) -> None:
        schedule(self.tenant, copy("in"), EACH_SECOND, retries=1, retry_delay_seconds=3600)
        until(lambda: len(runs(self.tenant)) >= 3 and runs(self.tenant)[0]["retry_at"], "three runs")
        first, *later = runs(self.tenant)
        self.assertEqual({run["attempts"] for run in later}, {0})
        self.tenant.put_file("in", "a")
        self.tenant.ask(f"POST /v1/schedules/timed/runs/{first['id']}/cancel")
        first, *later = finish(self.tenant)
        self.assertEqual((first["state"], {run["state"] for run in later}), ("cancelled", {"done"}))

    def start_slow_runs(self, overlap: str) -> None:
        self.tenant.put_function("handmade", guest("handmade"))
        schedule(self.tenant, SLEEP, EACH_SECOND, overlap=overlap, retries=1)

    def test_overlapping_runs_wait_and_a_cancelled_one_is_not_retried(self) -> None:
        self.start_slow_runs("wait")
        until(lambda: states(self.tenant)[:3] == ["running", "waiting", "waiting"], "two runs that wait")
        self.tenant.ask(f"POST /v1/schedules/timed/runs/{runs(self.tenant)[0]['id']}/cancel")
        until(lambda: states(self.tenant)[:3] == ["cancelled", "running", "waiting"], "the second run")
        self.tenant.ask("DELETE /v1/schedules/timed")
        self.assertEqual(len(self.tenant.items("/v1/jobs")), 2)

    def test_a_tenant_can_be_deleted_while_runs_wait(self) -> None:
        self.start_slow_runs("wait")
        until(lambda: states(self.tenant)[:2] == ["running", "waiting"], "a run that waits")
        self.admin.ask(f"DELETE /v1/admin/tenants/{self.tenant.name}", confirm=self.tenant.name)

    def test_overlapping_runs_are_skipped(self) -> None:
        self.start_slow_runs("skip")
        until(lambda: states(self.tenant)[:3] == ["running", "skipped", "skipped"], "two skipped runs")
        self.assertEqual(runs(self.tenant)[1]["error"]["code"], "overlap")

    def test_runs_that_may_overlap_do_not_fill_the_queue(self) -> None:
        self.set_quota(running_jobs=2)
        self.start_slow_runs("allow")
        until(lambda: states(self.tenant)[:5] == ["running"] * 3 + ["waiting"] * 2, "two runs that wait")
        self.assertEqual(len(self.tenant.items("/v1/jobs", state="queued")), 1)

    def test_a_paused_schedule_runs_only_when_it_is_asked_to(self) -> None:
        schedule(self.tenant)
        self.tenant.ask("POST /v1/schedules/timed/pause")
        changed = self.tenant.ask("PATCH /v1/schedules/timed", {"cron": EACH_SECOND})
        self.assertEqual((changed["paused"], changed["next_times"]), (True, []))
        run_now(self.tenant)
        self.assertEqual([run["manual"] for run in ended_runs(self.tenant)], [True])
        resumed = self.tenant.ask("POST /v1/schedules/timed/resume")
        until(lambda: len(runs(self.tenant)) > 1, "a run")
        self.assertIn(runs(self.tenant)[1]["scheduled_time"], resumed["next_times"])

    def test_the_commands(self) -> None:
        folder = self.server.folder / self.tenant.name
        folder.mkdir()
        (folder / "acts.wasm").write_bytes(mended())
        function = {"path": "acts.wasm", "name": "do_fn"}
        pipeline = [create([{"n": 7}]), step("ParDo", "Act", "Read", fn=function)]
        pipeline.append(sink("Act", "{{ out }}/{{ scheduled_date }}"))
        (folder / "daily.yaml").write_text(body_of(pipeline)["job"]["pipeline"])

        def command(line: str, *more: str) -> Any:
            return json.loads(cofferdam(folder, self.tenant, "schedules", *line.split(), *more)[0] or "null")

        made = command("set timed daily.yaml --var out=a --timezone Europe/Berlin --retry-delay 2m --cron", RARELY)
        self.assertEqual(command("update timed --var out=b --retries 2"), made | {"retries": 2})
        self.assertEqual(made["retry_delay_seconds"], 120)
        self.assertEqual(command("status timed")["job"]["variables"], {"out": "b"})
        self.assertTrue(command("pause timed")["paused"])
        command("run timed --for 2026-05-01T23:00:00Z")
        ended_runs(self.tenant)
        self.assertEqual(self.tenant.rows(command("runs timed")["job"], "b/2026-05-02"), [{"n": 7}])
        self.assertFalse(command("resume timed")["paused"])
        self.assertEqual(command("list")["last_run"]["state"], "done")
        command("delete timed")
        self.assertIsNone(command("list"))


class Outage(OwnServerTest):
    def come_back(self, cron: str, down_since: datetime, **settings: str) -> None:
        """Leaves the data folder as it would be if the server had been down since then."""
        schedule(self.tenant, cron=cron, **settings)
        self.server.stop()
        with closing(sqlite3.connect(self.server.data / "server.db")) as database, database:
            database.execute("DELETE FROM runs")
            database.execute("UPDATE schedules SET next_time = ?", [int(down_since.timestamp())])
        self.server.start()
        until(lambda: runs(self.tenant), "the first run")

    def miss_three_days(self, **settings: str) -> list[tuple[str, int]]:
        """Gives each run's state, and the number of its day."""
        first = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=2, hours=12)
        self.come_back(f"0 {first.hour} * * *", first, **settings)
        ended = ended_runs(self.tenant)
        return [(run["state"], (datetime.fromisoformat(run["scheduled_time"]) - first).days) for run in ended]

    def test_all_missed_times_run_one_after_another(self) -> None:
        self.assertEqual(self.miss_three_days(overlap="skip"), [("done", 0), ("done", 1), ("done", 2)])
        for earlier, later in pairwise(self.tenant.items("/v1/jobs")[::-1]):
            self.assertLessEqual(earlier["finished"], later["created"])

    def test_only_the_latest_runs(self) -> None:
        self.assertEqual(self.miss_three_days(missed="latest"), [("skipped", 0), ("done", 2)])
        self.assertIn("it was missed; the same goes for each later time", runs(self.tenant)[0]["error"]["message"])

    def test_none_runs(self) -> None:
        self.assertEqual(self.miss_three_days(missed="skip"), [("skipped", 0)])

    def test_a_year_of_seconds_starts_no_storm_and_what_a_pause_drops_shows(self) -> None:
        self.set_quota(running_jobs=0)
        self.come_back(EACH_SECOND, datetime.now(UTC) - timedelta(days=365), overlap="allow")
        until(lambda: states(self.tenant).count("waiting") == 100 and "running" in states(self.tenant), "a job")
        self.assertEqual(len(self.tenant.items("/v1/jobs")), 1)
        self.tenant.ask("POST /v1/schedules/timed/pause")
        self.assertIn("before it caught up", runs(self.tenant)[-1]["error"]["message"])
