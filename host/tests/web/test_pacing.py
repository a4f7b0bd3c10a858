"""How many calls are made, and when: concurrency, rate, batches, the cache, retries and outages."""

import itertools
import threading
import time
from collections import Counter
from email.utils import formatdate
from typing import Any

import pytest

from support.running import PATIENCE_SECONDS, Job
from support.watching import CHECKPOINTS, EXACT, OFTEN, events, sink, step, total, watch
from support.web_service import Reply, Request
from web.calling import CallTest, calling, echo_number, numbered


class Pacing(CallTest):
    @pytest.mark.quick
    def test_just_so_many_calls_run_at_once(self) -> None:
        together = threading.Barrier(5, timeout=PATIENCE_SECONDS)

        def answer(request: Request) -> Reply:
            together.wait()
            return echo_number(request)

        service = self.serve(answer)
        self.call(numbered(50), url=service.url + "/{n}", concurrency=5)
        self.assertEqual((service.most_at_once, self.replies()), (5, {n: n for n in range(50)}))

    def test_calls_are_no_faster_than_the_rate(self) -> None:
        service = self.serve()
        began = time.monotonic()
        self.call(numbered(21), url=service.url, rate="600/m")
        for earlier, request in enumerate(service.requests):
            self.assertGreater(request.time - began, earlier / 10 - 0.01)

    @pytest.mark.quick
    def test_a_refused_batch_costs_only_the_row_at_fault(self) -> None:
        def answer(request: Request) -> Reply:
            numbers = [row["n"] for row in request.json]
            return Reply(status=422) if 77 in numbers else Reply([2 * n for n in numbers])

        service = self.serve(answer)
        self.call(numbered(250), url=service.url, batch=100)
        self.assertEqual((self.replies(), list(self.letters())), ({n: 2 * n for n in range(250) if n != 77}, [77]))
        self.assertEqual(max(len(request.json) for request in service.requests), 100)
        self.assertLess(len(service.requests), 20)
        self.assertEqual(len({request.key for request in service.requests}), len(service.requests))

    def test_a_batch_has_one_url_and_keeps_to_its_bytes(self) -> None:
        service = self.serve()
        rows = [{"n": n, "to": "ab"[n % 2]} for n in range(200)]
        self.call(rows, kind="WriteToHttp", url=service.url + "/{to}", batch={"rows": 50, "bytes": 400})
        sent = [row | {"to": request.last_name} for request in service.requests for row in request.json]
        self.assertCountEqual(sent, rows)
        self.assertIn(max(len(request.body) for request in service.requests), range(350, 401))

    def test_a_reply_to_a_batch_must_have_an_item_for_each_row(self) -> None:
        service = self.serve(lambda request: Reply([1] if request.path == "/short" else [1, "two"]))
        rows = [{"n": n, "to": to} for n, to in enumerate(["short", "short", "mixed", "mixed"])]
        self.call(rows, url=service.url + "/{to}", batch=2, schema="int64")
        self.assertEqual((self.replies(), sorted(self.letters())), ({2: 1}, [0, 1, 3]))

    @pytest.mark.quick
    def test_the_cache_makes_one_call_for_equal_requests(self) -> None:
        service = self.serve(echo_number)
        self.call([{"n": n, "id": n % 7} for n in range(3000)], url=service.url + "/{id}", cache="1h")
        self.assertEqual(self.replies(), {n: n % 7 for n in range(3000)})
        self.assertEqual((len(service.requests), self.counters()), (7, {"calls": 7, "cache_hits": 2993}))

    def test_the_cache_keeps_no_failure_and_nothing_past_its_time(self) -> None:
        for ttl, status, calls in [("1h", 200, 1), ("1h", 404, 2), ("1ms", 200, 2)]:
            with self.subTest((ttl, status)):
                self.setUp()
                service = self.serve(lambda _, status=status: Reply(status=status))  # type: ignore[misc]
                job = self.start(calling(watch(), url=service.url + "/{k}", cache=ttl), OFTEN)
                for n in (1, 2):
                    self.write(f"in/{n}", events(("a", n, n)))
                    self.until_rows(job, n, "out" if status == 200 else "dead")
                job.stop()
                self.assertEqual(len(service.requests), calls)

    @pytest.mark.quick
    def test_a_slow_call_stalls_no_others_and_holds_its_window_open(self) -> None:
        def answer(request: Request) -> Reply:
            if request.last_name == "0":
                self.hang()
            return Reply()

        pipeline = calling(watch(watermark=EXACT), url=self.serve(answer).url + "/{n}")
        job = self.start([*pipeline, total("Call"), sink("Sum", "sums")], *CHECKPOINTS)
        self.write("in/1", events(("slow", 0, 0), *(("a", n, n) for n in range(1, 30))))
        self.until_rows(job, 29)
        self.until_checkpoints(job)
        self.assertEqual(self.rows("sums"), [])
        self.is_released.set()
        self.until_rows(job, 3, "sums")
        self.assertEqual(self.totals("sums"), [("a", 45), ("a", 145), ("slow", 0)])

    def test_sorted_rows_stay_in_order(self) -> None:
        def answer(request: Request) -> Reply:
            time.sleep(int(request.last_name) % 7 / 200)
            return Reply(status=404 if request.last_name == "50" else 200)

        source = step("Create", "Read", elements=numbered(200))
        ordered = calling(step("Sort", "Sort", "Read", by="n", reverse=True), url=self.serve(answer).url + "/{n}")
        first = [step("Limit", "Limit", "Call", n=150), sink("Limit", "first")]
        pipeline = [source, *ordered, sink("Call", "shards", num_shards=3), *first]
        # The replies take many rounds, with checkpoints between them.
        self.start(pipeline, "--checkpoint-dir=state", "--checkpoint-interval=20ms").wait()
        expected = [n for n in range(199, -1, -1) if n != 50]
        for path, count in (("out", 199), ("shards", 199), ("first", 150)):
            self.assertEqual([row["n"] for row in self.rows(path)], expected[:count])

    def test_sorted_replies_that_wait_for_a_slow_call_spill(self) -> None:
        def answer(request: Request) -> Reply:
            if request.last_name == "0":
                self.hang()
            return Reply(request.last_name * 20_000)

        service = self.serve(answer)
        ordered = calling(step("Sort", "Sort", "Read", by="n"), url=service.url + "/{n}")
        job = self.start(
            [step("Create", "Read", elements=numbered(100)), *ordered], "--memory=1MiB", "--report=report.json"
        )
        job.until(lambda: len(service.requests) == 100, "it had made all the calls")
        self.is_released.set()
        job.wait()
        self.assertGreater(self.report()["bytes_spilled"], 1 << 20)
        self.assertEqual(list(self.replies().items()), [(n, str(n) * 20_000) for n in range(100)])

    def test_rows_that_wait_for_their_calls_spill(self) -> None:
        service = self.serve()
        self.write("rows.txt", "".join(f"{n:0100}\n" for n in range(100_000)))
        write = step("WriteToHttp", "Call", "Read", url=service.url, body="line", batch=1000)
        self.start([step("ReadFromText", "Read", path="rows.txt"), write], "--memory=4MiB").wait()
        self.assertEqual(
            sorted(int(line) for request in service.requests for line in request.json), list(range(100_000))
        )


class Outages(CallTest):
    def test_retry_after_holds_back_the_whole_step(self) -> None:
        for status, after in [(429, lambda: "1"), (503, lambda: formatdate(time.time() + 2, usegmt=True))]:
            with self.subTest(status):
                replies = itertools.chain([status], itertools.repeat(200))
                service = self.serve(lambda _, r=replies, a=after: Reply(1, next(r), {"Retry-After": a()}))  # type: ignore[misc]
                self.call(numbered(3), url=service.url + "/{n}", concurrency=1, retries=0 if status == 429 else 1)
                first, second, *_ = service.requests
                self.assertGreater(second.time - first.time, 0.99)
                self.assertEqual((self.values(), len(service.requests)), ([0, 1, 2], 4))

    def check_outage(self, trouble: Reply | None, rows: int) -> None:
        def answer(request: Request) -> Reply | None:
            is_down = len(service.requests) > rows // 2 and not self.is_released.is_set()
            return trouble if is_down else echo_number(request)

        service = self.serve(answer)
        job = self.begin(numbered(rows), url=service.url + "/{n}", retries=1)
        job.until_it_says(f"cannot reach {service.url}, and will keep trying")
        self.assertLess(len(service.requests), rows // 2 + 60, "the step has not paused")
        self.is_released.set()
        self.assertIn(f"reached {service.url} again", job.wait().stderr)
        self.assertEqual((self.replies(), self.rows("dead")), ({n: n for n in range(rows)}, []))

    @pytest.mark.quick
    def test_a_service_that_is_unavailable_buries_no_rows(self) -> None:
        self.check_outage(Reply(status=503), 400)

    def test_nor_does_it_bury_a_lone_row(self) -> None:
        self.check_outage(Reply(status=503), 1)

    def test_nor_does_one_that_fails_on_all_rows(self) -> None:
        self.check_outage(Reply(status=500), 400)

    def test_nor_does_one_that_hangs_up(self) -> None:
        self.check_outage(None, 400)

    def test_nor_does_one_that_is_gone(self) -> None:
        service = self.serve(echo_number)
        service.stop()
        job = self.begin(numbered(3), url=service.url + "/{n}", retries=0)
        job.until_it_says("cannot reach")
        service.start()
        job.wait()
        self.assertEqual(self.replies(), {0: 0, 1: 1, 2: 2})

    def test_rows_that_always_fail_are_no_outage_even_in_a_run(self) -> None:
        statuses = dict.fromkeys(range(100, 140), 500) | {7: 503}
        service = self.serve(lambda request: Reply(status=statuses.get(int(request.last_name), 200)))
        self.call(numbered(300), url=service.url + "/{n}", retries=1)
        self.assertEqual({n: int(letter["class"]) for n, letter in self.letters().items()}, statuses)
        self.assertEqual(len(self.rows("out")), 300 - len(statuses))

    def test_nor_are_they_at_the_end_of_the_input(self) -> None:
        for status, first in [(503, 19), (500, 8)]:
            service = self.serve(lambda r, s=status, f=first: Reply(status=200 if int(r.last_name) < f else s))  # type: ignore[misc]
            self.call(numbered(20), url=service.url + "/{n}", retries=1, concurrency=1)
            self.assertEqual((self.values(), sorted(self.letters())), (list(range(first)), list(range(first, 20))))

    def write_failing_from(self, first: int, rows: int, trouble: Reply | None, **config: Any) -> Job:
        self.service = self.serve(
            lambda r: Reply() if int(r.last_name) < first or self.is_released.is_set() else trouble
        )
        config |= {"url": self.service.url + "/{n}", "retries": 1, "concurrency": 1}
        return self.begin(numbered(rows), kind="WriteToHttp", **config)

    def test_the_last_writes_that_fail_are_dead_letters_and_no_other_is_repeated(self) -> None:
        for trouble, first in [(Reply(status=503), 19), (Reply(status=500), 8), (None, 8)]:
            with self.subTest(trouble):
                self.write_failing_from(first, 20, trouble, max_outage="1s").wait()
                self.assertEqual((self.values(), sorted(self.letters())), (list(range(first)), list(range(first, 20))))
                calls = Counter(int(request.last_name) for request in self.service.requests)
                self.assertEqual([calls[n] for n in range(first)], [1] * first)

    def test_a_bad_row_in_the_last_batch_fails_alone(self) -> None:
        service = self.serve(lambda request: Reply(status=503 if {"n": 17} in request.json else 200))
        self.call(numbered(20), kind="WriteToHttp", url=service.url, batch=10, retries=1, max_outage="1s")
        self.assertEqual((self.values(), list(self.letters())), ([n for n in range(20) if n != 17], [17]))

    def test_the_last_writes_outlast_a_short_outage(self) -> None:
        job = self.write_failing_from(19, 20, Reply(status=503))
        job.until_it_says("will keep trying")
        self.is_released.set()
        job.wait()
        self.assertEqual((self.values(), self.rows("dead")), (list(range(20)), []))

    def test_writes_are_not_blamed_if_many_are_left_or_none_has_worked(self) -> None:
        for first, rows in [(5, 200), (0, 1)]:
            job = self.write_failing_from(first, rows, Reply(status=503), max_outage="500ms").wait(1)
            self.assertIn("is out of service for longer than 500ms", job.stderr)

    def test_a_retry_repeats_its_key(self) -> None:
        tries = Counter[str]()

        def answer(request: Request) -> Reply:
            tries[request.key] += 1
            return Reply(status=200 if tries[request.key] == 3 else 500)

        self.call([{"n": 1}] * 4, kind="WriteToHttp", url=self.serve(answer).url)
        self.assertEqual((list(tries.values()), self.counters()), ([3] * 4, {"calls": 4, "retries": 8}))

    def test_a_long_outage_fails_a_bounded_job(self) -> None:
        service = self.serve(lambda _: Reply(status=503))
        job = self.begin(numbered(1), url=service.url, max_outage="500ms").wait(1)
        self.assertIn(f"{service.url} is out of service for longer than 500ms", job.stderr)
        self.assertEqual(self.names("dead*"), [])

    def test_a_stream_stops_in_an_outage_and_keeps_its_rows_only_in_a_checkpoint(self) -> None:
        service = self.serve(echo_number)
        service.stop()
        self.write("in/1", events(("a", 1, 1), ("a", 2, 2)))
        pipeline = calling(watch(), url=service.url + "/{n}")
        for flags, code in [((), 1), (CHECKPOINTS, 0)]:
            job = self.start(pipeline, *flags)
            job.until_it_says("cannot reach")
            job.stop(code)
        (self.folder / "in/1").unlink()
        service.start()
        self.until_rows(self.start(pipeline, *CHECKPOINTS), 2)
        self.assertEqual(self.replies(), {1: 1, 2: 2})
