"""A service that applies each idempotency key once gets each row once, however often the job is killed."""

import random
import time
from collections import Counter
from typing import Any

from support.kills import KILLS, SEED, kill_at
from support.watching import CHECKPOINTS, events, lines, step, watch
from support.web_service import Reply, Request
from web.calling import CallTest, calling, numbered


class Restarts(CallTest):
    def check_kills(self, **config: Any) -> None:
        applied: dict[str, Any] = {}
        rng = random.Random(SEED)

        def answer(request: Request) -> Reply:
            rows = request.json if "batch" in config else [request.json]
            if any(row["n"] == 13 for row in rows):
                return Reply(status=400)
            applied.setdefault(request.key, rows)
            time.sleep(rng.random() / 20)
            return Reply()

        service = self.serve(answer)
        pipeline = calling(watch(), "WriteToHttp", url=service.url, concurrency=4, **config)
        written: list[int] = []
        for life in range(KILLS):
            # Many rows are equal, and each of those must count.
            numbers = [rng.randrange(20) for _ in range(20 * config.get("batch", 1))]
            self.write(f"in/{life}", events(*(("a", 0, n) for n in numbers)))
            written += numbers
            calls = len(service.requests) + rng.randint(1, 15)
            job = self.start(pipeline, *CHECKPOINTS, f"--threads={rng.randint(1, 3)}")
            kill_at(job, lambda: len(service.requests) >= calls)  # noqa: B023
        job = self.start(pipeline, *CHECKPOINTS)
        job.until(lambda: len(self.rows("out") + self.rows("dead")) >= len(written), "all rows had been sent")
        job.drain()

        good = sorted(n for n in written if n != 13)
        self.assertEqual(sorted(row["n"] for rows in applied.values() for row in rows), good)
        self.assertEqual((self.values(), len(self.rows("dead"))), (good, written.count(13)))
        self.assertGreater(
            max(Counter(request.key for request in service.requests).values()), 1, "no call was repeated"
        )

    def test_single_rows(self) -> None:
        self.check_kills()

    def test_batches(self) -> None:
        self.check_kills(batch=5)

    def test_a_bounded_job_does_not_wait_for_the_interval(self) -> None:
        service = self.serve()
        self.write("rows.json", lines(numbered(30_000)))
        pipeline = calling(step("ReadFromJson", "Read", path="rows.json"), "WriteToHttp", url=service.url, batch=100)
        self.start(pipeline, "--checkpoint-dir=state", "--checkpoint-interval=1h").wait()
        self.assertEqual(sum(len(request.json) for request in service.requests), 30_000)

    def test_a_new_run_has_new_keys_unless_the_rows_have_their_own(self) -> None:
        for config, keys in [({}, 6), ({"idempotency_key": "n"}, 3)]:
            service = self.serve()
            for _ in range(2):
                self.call(numbered(3), kind="WriteToHttp", url=service.url, **config)
            self.assertEqual(len({request.key for request in service.requests}), keys)

    def test_rows_with_their_own_keys_wait_for_no_checkpoint(self) -> None:
        service = self.serve()
        self.write("in/1", events(("a", 1, 1)))
        pipeline = calling(watch(), "WriteToHttp", url=service.url, idempotency_key=["k", "n"])
        job = self.start(pipeline, "--checkpoint-dir=state", "--checkpoint-interval=1h")
        job.until(lambda: service.requests, "it had made the call")
