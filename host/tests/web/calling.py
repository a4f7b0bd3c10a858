"""A job that calls a service for each of some rows."""

import threading
from collections.abc import Iterable
from typing import Any

from support.running import PATIENCE_SECONDS, Job
from support.watching import Transform, WatchTest, sink, step
from support.web_service import Answer, Reply, Request, WebService

TOKEN = "s3cr3t/t0ken+value"


def numbered(count: int) -> list[dict[str, int]]:
    return [{"n": n} for n in range(count)]


def echo_number(request: Request) -> Reply:
    return Reply(int(request.last_name))


def calling(source: Transform, kind: str = "CallHttp", **config: Any) -> list[Transform]:
    """`Call` reads `source`. Its rows go to `out`, and its dead letters to `dead`."""
    call = step(kind, "Call", source["name"], error_handling={"output": "bad"}, **config)
    return [source, call, sink("Call"), sink("Call.bad", "dead")]


class CallTest(WatchTest):
    maxDiff = 4000

    def setUp(self) -> None:
        super().setUp()
        self.is_released = threading.Event()
        self.addCleanup(self.is_released.set)

    def serve(self, answer: Answer = lambda _: Reply()) -> WebService:
        return self.enterContext(WebService(answer))

    def hang(self) -> None:
        self.is_released.wait(PATIENCE_SECONDS)

    def begin(self, rows: Iterable[Any], *flags: str, kind: str = "CallHttp", **config: Any) -> Job:
        pipeline = calling(step("Create", "Read", elements=list(rows)), kind, **config)
        return self.start(pipeline, "--threads=2", "--report=report.json", *flags, environment={"TOKEN": TOKEN})

    def call(self, rows: Iterable[Any], **config: Any) -> Job:
        return self.begin(rows, **config).wait()

    def replies(self, key: str = "n") -> dict[Any, Any]:
        return {row[key]: row.get("reply") for row in self.rows("out")}

    def letters(self, key: str = "n") -> dict[Any, Any]:
        letters = {letter["element"][key]: letter for letter in self.rows("dead")}
        self.assertEqual(len(letters), len(self.rows("dead")), "a row has several dead letters")
        return letters

    def counters(self) -> Any:
        return next(each["counters"] for each in self.report()["transforms"] if each["name"] == "Call")
