"""Deleting what a running stream leaves behind: its dead letters, and the files that it has read."""

import json

from server.commands import cofferdam
from server.hosted import ServerTest, act, acts, acts_v1, drain, feed, watch
from server.posting import ECHO, committing, http, numbers_in, post, until_checkpointed
from support.running import until
from support.watching import lines, sink, step


class DeadLetters(ServerTest):
    def spoil(self, job: str, text: str) -> None:
        post(self.tenant, job, text.encode())
        until_checkpointed(self.tenant, job)

    def texts(self, job: str) -> list[str]:
        return [letter["element"]["text"] for letter in self.tenant.items(f"/v1/jobs/{job}/dead-letters")]

    def test_a_running_streams_are_deleted_up_to_a_cursor_or_all(self) -> None:
        job = self.tenant.submit(ECHO)
        route = f"/v1/jobs/{job}/dead-letters"
        self.spoil(job, "seen")
        cursor = self.tenant.ask(f"GET {route}")["next"]
        self.spoil(job, "unseen")
        self.assertEqual(self.tenant.ask(f"DELETE {route}", transform="Other"), {"bytes": 0})
        self.assertEqual(self.tenant.ask(f"DELETE {route}", cursor=cursor), {"bytes": 4096})
        self.assertEqual(self.texts(job), ["unseen"])
        freed = cofferdam(self.server.folder, self.tenant, "jobs", "dead-letters", job, "--delete")[0]
        self.assertEqual((json.loads(freed), self.texts(job)), ({"bytes": 4096}, []))
        self.tenant.ask(f"POST /v1/jobs/{job}/update")
        self.spoil(job, "later")
        drain(self.tenant, job)
        self.assertEqual([letter["element"]["text"] for letter in self.tenant.items(route, cursor=cursor)], ["later"])

    def test_a_mistyped_or_empty_filter_deletes_nothing(self) -> None:
        job = self.tenant.submit(ECHO)
        self.spoil(job, "kept")
        for query, cause in [
            ("transfrom=Other", "no parameter `transfrom`"),
            ("next=0", "no parameter `next`"),
            ("transform=", "`transform` is empty"),
            ("cursor=", "`cursor` is empty"),
        ]:
            reply = self.tenant.send(f"DELETE /v1/jobs/{job}/dead-letters?{query}")
            self.assert_refused(reply, 400, "bad_request", cause)
        self.assertEqual(self.texts(job), ["kept"])

    def test_they_stay_while_a_replay_needs_them(self) -> None:
        self.tenant.put_function("acts", acts_v1())
        self.set_quota(running_jobs=1)
        source = http(schema={"id": "int64", "n": "int64", "act": "string"})
        job = self.tenant.submit(committing([source, act(error_handling={"output": "bad"}), sink("Act")]))
        self.spoil(job, lines(acts("error")))
        self.tenant.ask(f"POST /v1/jobs/{job}/replay")
        self.assert_refused(self.tenant.send(f"DELETE /v1/jobs/{job}/dead-letters"), 409, "conflict", "a replay")

    def test_they_expire_by_the_quota(self) -> None:
        keeper = self.new_tenant(dead_letter_retention_seconds=3600)
        post(keeper, kept := keeper.submit(ECHO), b"old")
        until_checkpointed(keeper, kept)
        self.spoil(job := self.tenant.submit(ECHO), "old")
        self.assertEqual(self.texts(job), ["old"])
        self.set_quota(dead_letter_retention_seconds=1)
        until(lambda: not self.texts(job), "they had expired")
        self.assertEqual(len(keeper.items(f"/v1/jobs/{kept}/dead-letters")), 1)


class Inputs(ServerTest):
    def files(self) -> list[str]:
        return [file["path"] for file in self.tenant.items("/v1/files")]

    def test_a_file_goes_once_every_job_that_may_read_it_has(self) -> None:
        self.tenant.put_file("other/unread", "")
        self.set_quota(running_jobs=1, input_retention_seconds=0)
        job = self.tenant.submit(committing([watch(), sink("Read")]))
        waiting = self.tenant.submit(committing([watch("in/*.json"), sink("Read")]))
        self.tenant.put_file("in/shared.json", lines(acts("", first=1)))
        feed(self.tenant, "", first=2)
        until(lambda: "in/2" not in self.files(), "the file that only one job reads had gone")
        self.assertEqual(self.files(), ["in/shared.json", "other/unread"])
        self.set_quota(running_jobs=2)
        until(lambda: self.files() == ["other/unread"], "both jobs had read the other")
        self.tenant.put_file("in/2", lines(acts("", first=3)))
        self.assertEqual(numbers_in(drain(self.tenant, job)), [1, 2, 3])
        self.assertEqual(numbers_in(drain(self.tenant, waiting)), [1])
        self.assertEqual(self.tenant.items(f"/v1/jobs/{job}/dead-letters"), [])

    def test_a_file_stays_by_default_and_if_it_is_replaced_or_in_no_checkpoint(self) -> None:
        slow = self.tenant.submit(committing([watch("slow"), step("LogForTesting", "Log", "Read")], "1h"))
        self.tenant.put_file("slow/read", lines(acts("")))
        job = self.tenant.submit(committing([watch(), sink("Read")]))
        feed(self.tenant, "", first=1)
        feed(self.tenant, "", first=2)
        drain(self.tenant, job)
        until(lambda: self.tenant.job(slow)["rows"] == 1, "the slow job had read its file")
        feed(self.tenant, "", "", first=1)
        self.assertEqual(self.files(), ["in/1", "in/2", "slow/read"])
        self.set_quota(input_retention_seconds=0)
        until(lambda: "in/2" not in self.files(), "a file had expired")
        self.assertEqual(self.files(), ["in/1", "slow/read"])
