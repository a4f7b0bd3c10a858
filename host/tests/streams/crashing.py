"""A job with every kind of state, and endless input for it."""

import json
import random
from collections.abc import Iterator
from itertools import count

from streams.topics import Transform, transform

CLICK = {"ts": "int64", "user": "string", "url": "string", "bytes": "int64", "act": "string", "ops": "string"}
# No row is late, which would make the results depend on timing.
WATERMARK = {"field": "ts", "out_of_order": "30m", "idle_timeout": "never"}
HANDLER = {"error_handler": "Dead"}
# Each sink's name, and the transform that it reads.
OUTPUTS = {
    "Parsed": "Parse",
    "Visits": "Bounds",
    "Hours": "Gather",
    "Checked": "Check",
    "Counts": "Final",
    "Stuck": "Blamed",
    "Dead": None,
}


# By their place among each 20,000 rows: what the functions of `with_slow_rows` are to do.
SLOW = {
    **dict.fromkeys((500, 1500, 3000), ("spin", "spin")),
    **dict.fromkeys((700, 2500), ("work 40000", "work:40000000")),
}


def clicks(seed: int) -> Iterator[bytes]:
    """Lines of JSON, under a minute out of order. A few are cut short, or make a function fail or take long."""
    rng, now = random.Random(seed), 1_600_000_000
    for number in count():
        now += rng.randrange(20)
        url = rng.choices(["/s{}/item", "s{}/item", "/s{}/100%"], [970, 29, 1])[0].format(rng.randrange(30))
        user = f"u{now // 20_000 * 50 + rng.randrange(100)}"
        click = {"ts": now - rng.randrange(60), "user": user, "url": url, "bytes": rng.randrange(10_000)}
        act, op = SLOW.get(number % 20_000, ("", ""))
        line = json.dumps(click | {"act": act, "ops": f"sum:1 fill:200 event:a:end: {op}"})
        yield line.encode()[: 20 if rng.random() < 0.01 else None]


def middle() -> list[Transform]:
    """All that lies between the source, which is `Read`, and the sinks."""
    sections = {"value": "section", "fn": {"path": "udfs.wasm", "name": "count_distinct"}}
    # On a busy machine, the usual second could make a dead letter of any row.
    limits = {"timeout": "1m"}
    parse = {"path": "udfs.wasm", "name": "parse_click_buggy"}
    gather = {"path": "fixtures.wasm", "name": "append_only"}
    return [
        transform("ParDo", "Parse", "Read", fn=parse, error_handling=HANDLER, limits=limits),
        transform("AssignTimestamps", "Timed", "Parse", timestamp="ts"),
        transform("WindowInto", "Sessions", "Timed", windowing={"type": "sessions", "gap": "30m"}),
        transform("Combine", "Sum", "Sessions", group_by="user", combine={"bytes": "sum", "sections": sections}),
        transform("ExtractWindowingInfo", "Bounds", "Sum", fields=["window_start", "window_end"]),
        transform("MapToFields", "Sizes", "Timed", fields={"user": "user", "n": "bytes"}),
        transform("WindowInto", "Hourly", "Sizes", windowing={"type": "fixed", "size": "1h"}),
        transform("ParDo", "Gather", "Hourly", fn=gather, key="user", limits=limits),
        *with_slow_rows(),
    ]


def with_slow_rows() -> list[Transform]:
    """Most kills find rows of these in quarantine, since few lives outlast a timeout."""
    hasty = {"limits": {"timeout": "400ms"}, "error_handling": {"output": "bad"}}
    check = {"path": "misbehaving.wasm", "name": "do_fn", "inputs": {"id": "ts", "act": "act"}}
    script = {"path": "fixtures.wasm", "name": "scripted_state", "inputs": {"id": "ts", "ops": "ops"}}
    return [
        transform("ParDo", "Check", "Read", fn=check, **hasty),
        transform("AssignTimestamps", "Dated", "Read", timestamp="ts"),
        transform("WindowInto", "Daily", "Dated", windowing={"type": "fixed", "size": "1d"}),
        transform("ParDo", "Count", "Daily", fn=script, key="user", **hasty),
        transform("Filter", "Final", "Count", keep="source == 'event a:'"),
        transform("WindowInto", "Timeless", "Count.bad", windowing={"type": "global"}),
        transform("Flatten", "Bad", None) | {"input": ["Check.bad", "Timeless"]},
        # A timeout's stack is wherever the function happened to be.
        transform("MapToFields", "Blamed", "Bad", fields={name: name for name in ("element", "kind", "transform")}),
    ]


def file_sink(name: str, folder: str) -> Transform:
    return transform("WriteToJson", name, OUTPUTS[name], path=f"{folder}/{name}")


def flags(rng: random.Random) -> list[str]:
    threads = f"--threads={rng.randint(1, 4)}"
    memory = rng.choice(["--memory=1GiB", "--memory=4MiB"])
    return ["--checkpoint-dir=state", "--checkpoint-interval=30ms", "--report=report.json", threads, memory]
