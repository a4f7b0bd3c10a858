"""Webhooks, with a receiver on loopback. Which addresses a prefix covers is tested in `webhooks/allowance.rs`."""

import json
import time
from typing import Any

import pytest

from server.commands import cofferdam
from server.hosted import SMALL, OwnServerTest, ServerTest, act, acts, acts_v1, copy, create, feed, guest, watch
from server.receiver import receive
from server.scheduled import run_now, schedule
from support.running import until
from support.watching import sink, step

FAILING = [create(acts("error")), act()]


class WebhookTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.receiver = self.enterContext(receive())
        self.secret = self.receiver.subscribe(self.admin, self.tenant)

    def until_delivery(self, **wanted: Any) -> Any:
        def find() -> Any:
            deliveries = self.tenant.items("/v1/webhooks/alerts/deliveries")
            return next((each for each in deliveries if wanted.items() <= each.items()), None)

        return until(find, f"a delivery with {wanted}")

    def assert_metric(self, name: str, value: int) -> None:
        line = f'cofferdam_tenant_{name}{{tenant="{self.tenant.name}"}} {value}'
        self.assertIn(line, self.tenant.ask("GET /metrics").decode().splitlines())


class Events(WebhookTest):
    @pytest.mark.quick
    def test_a_failed_job_is_signed_and_sent_to_its_own_tenant(self) -> None:
        other = self.new_tenant()
        self.receiver.subscribe(self.admin, other, "other")
        self.tenant.put_function("acts", acts_v1())
        self.tenant.run(SMALL)
        job = self.tenant.wait(self.tenant.submit(FAILING, name="nightly"), "failed")
        delivery = self.until_delivery(state="delivered", status=204, attempts=1)
        (message,) = self.receiver.messages
        self.assertTrue(message.is_signed_with(self.secret))
        self.assertAlmostEqual(int(message.headers["webhook-timestamp"]), time.time(), delta=300)
        self.assertEqual((message.path, message.id, message.json), ("/alerts", delivery["id"], delivery["payload"]))
        error = {key: job["error"][key] for key in ("code", "message", "transform")}
        data = {"tenant": self.tenant.name, "job": job["id"], "name": "nightly", "schedule": None, "error": error}
        self.assertEqual(message.json, {"type": "job.failed", "timestamp": delivery["created"], "data": data})
        self.assertEqual(other.items("/v1/webhooks/other/deliveries"), [])
        self.assert_metric("failed_jobs_total", 1)
        self.tenant.ask(f"DELETE /v1/jobs/{job['id']}")
        self.assert_metric("failed_jobs_total", 1)

    def test_a_degraded_stream_is_told_of_once(self) -> None:
        self.tenant.put_function("acts", acts_v1())
        job = self.tenant.submit([watch(), act(error_handling={"output": "bad"}), sink("Act")])
        feed(self.tenant, *["error"] * 200)
        data = self.until_delivery(event="job.degraded", state="delivered")["payload"]["data"]
        self.assertEqual((data["job"], data["transform"]), (job, "Act"))
        self.assertIn("200", data["reason"])
        feed(self.tenant, "error", first=200)
        until(lambda: self.tenant.job(job)["dead_letters"] == 201, "a later report")
        self.assertEqual(len(self.tenant.items("/v1/webhooks/alerts/deliveries")), 1)

    def test_a_run_is_told_of_after_its_last_attempt(self) -> None:
        schedule(self.tenant, copy("absent"), retries=1, retry_delay_seconds=0)
        run_now(self.tenant, scheduled_time="2026-01-01T00:00:00Z")
        (message,) = self.receiver.until_messages(1)
        data = message.json["data"]
        self.assertEqual((message.json["type"], data["schedule"], data["attempts"]), ("run.failed", "timed", 2))
        self.assertEqual(data["scheduled_time"], "2026-01-01T00:00:00+00:00")

    def test_a_secret_is_masked_even_if_the_job_was_not_given_it(self) -> None:
        self.tenant.ask("PUT /v1/secrets/TOKEN", {"value": "hunter2-of-the-tenant"})
        self.tenant.put_function("fixtures", guest("fixtures"))
        for token in ({"secret": "TOKEN"}, "hunter2-of-the-tenant"):
            function = {"ref": "fixtures", "name": "talk", "args": {"token": token}}
            self.tenant.submit([create([{"n": 0}]), step("ParDo", "Talk", "Read", fn=function)])
        for message in self.receiver.until_messages(2):
            self.assertIn("refused ***", message.json["data"]["error"]["message"])
            self.assertNotIn(b"hunter2", message.body)


class Sending(WebhookTest):
    def test_an_address_must_be_allowed_when_it_is_set_and_when_it_is_used(self) -> None:
        self.set_quota(webhook_urls=[f"{self.receiver.url}/alert"])
        reply = self.tenant.send("PUT /v1/webhooks/b", {"url": f"{self.receiver.url}/alerts"})
        self.assert_refused(reply, 403, "webhook_urls", "the operator has not allowed")
        self.tenant.ask("POST /v1/webhooks/alerts/test")
        self.until_delivery(state="failed", error="the operator no longer allows its address")
        self.assertEqual(self.receiver.messages, [])
        self.assert_metric("failed_deliveries_total", 1)

    def test_mistakes_are_refused(self) -> None:
        url = self.receiver.url
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"url": "alerts"}, "`url` must start with"),
            ({"url": url.replace("//", "//me:password@")}, "have no user"),
            ({"url": url, "events": []}, "at least one event"),
            ({"url": url, "events": ["job.broken"]}, "`job.failed`"),
        ]
        for body, words in mistakes:
            self.assert_refused(self.tenant.send("PUT /v1/webhooks/b", body), 400, "bad_request", words)
        reply = self.admin.send(f"PATCH /v1/admin/tenants/{self.tenant.name}/quota", {"webhook_urls": [f"{url}/*"]})
        self.assert_refused(reply, 400, "bad_request", "each of `webhook_urls` must")

    def test_one_too_many_is_refused(self) -> None:
        body = {"url": self.receiver.url}
        for number in range(9):
            self.tenant.ask(f"PUT /v1/webhooks/hook-{number}", body)
        self.assert_refused(self.tenant.send("PUT /v1/webhooks/eleventh", body), 409, "webhooks", "10 webhooks")

    def test_a_redirect_is_not_followed(self) -> None:
        self.receiver.status = 307
        self.tenant.ask("POST /v1/webhooks/alerts/test")
        self.assertIn("no redirect is followed", self.until_delivery(state="pending", status=307)["error"])
        self.assertEqual({message.path for message in self.receiver.messages}, {"/alerts"})
        self.assert_metric("pending_deliveries", 1)

    def test_a_slow_receiver_delays_no_other(self) -> None:
        self.receiver.subscribe(self.admin, self.tenant, "slow")
        self.tenant.ask("POST /v1/webhooks/slow/test")
        self.receiver.until_messages(1)
        self.tenant.ask("POST /v1/webhooks/alerts/test")
        self.until_delivery(state="delivered")
        self.assertEqual([each["attempts"] for each in self.tenant.items("/v1/webhooks/slow/deliveries")], [0])

    def test_the_commands_keep_the_secret_unless_it_is_rotated(self) -> None:
        def command(line: str, code: int = 0) -> Any:
            printed = cofferdam(self.server.folder, self.tenant, "webhooks", *line.split(), code=code)[0]
            return json.loads(printed or "null")

        url = f"{self.receiver.url}/a"
        quota = f"admin tenants quota {self.tenant.name} webhook_urls={url},{url}b"
        cofferdam(self.server.folder, self.admin, *quota.split())
        self.assertIsNone(command(f"set alerts {url}?key=private --event job.done")["secret"])
        self.assertEqual((command("list")["url"], command("list")["events"]), (f"{url}?***", ["job.done"]))
        self.assertEqual(command("test alerts"), command("deliveries alerts"))
        rotated = command(f"set alerts {url} --rotate-secret")["secret"]
        self.receiver.status = 500
        self.assertEqual(command("test alerts", code=1)["status"], 500)
        first, second, *_ = self.receiver.messages
        self.assertEqual(first.path, "/a?key=private")
        self.assertEqual([first.is_signed_with(self.secret), second.is_signed_with(self.secret)], [True, False])
        self.assertTrue(second.is_signed_with(rotated))
        command("delete alerts")
        self.assertIsNone(command("list"))


class Outbox(WebhookTest, OwnServerTest):
    def test_a_delivery_outlives_the_server_with_its_id_and_its_secret_is_sealed(self) -> None:
        self.receiver.status = 503
        sent = self.tenant.ask("POST /v1/webhooks/alerts/test")
        self.until_delivery(status=503)
        self.server.kill()
        stored = b"".join(file.read_bytes() for file in self.server.data.glob("server.db*"))
        self.assertNotIn(self.secret.removeprefix("whsec_").encode(), stored)
        self.assertNotIn(f"{self.receiver.url}/alerts".encode(), stored)
        self.receiver.status = 200
        self.server.start()
        self.until_delivery(state="delivered", error=None, next_attempt_at=None)
        self.assertEqual(len({message.body for message in self.receiver.messages}), 1)
        for message in self.receiver.messages:
            self.assertEqual((message.id, message.is_signed_with(self.secret)), (sent["id"], True))
