"""Seeded click logs, each with the digest that a plain model of the clicks job gives."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from digest import Digest

# Part of the cache's name. Raise it when the logs or the model change.
VERSION = 1
GAP = 1800
DAY = 86_400
START = 1_767_225_600
SECTIONS = ["shop", "news", "help", "account", "search", "blog", "cart", "café"]
SOURCES = ["mail", "ads", "social", "direct"]

# ts, user, url, bytes
Click = tuple[int, str, str, int]


@dataclass(frozen=True)
class Log:
    path: Path
    digest: Digest


def generate(rows: int) -> list[Click]:
    """Visits of 1 to 19 clicks over a week, nearly in time order. 1% of URLs lack their leading slash."""
    rng, users = random.Random(1), max(1, rows // 50)
    clicks: list[Click] = []
    while len(clicks) < rows:
        user, ts = f"u{rng.randrange(users)}", START + rng.randrange(7 * DAY)
        for _ in range(rng.randint(1, 19)):
            ts += GAP if rng.random() < 0.002 else rng.randrange(300)
            url = f"/{rng.choice(SECTIONS)}/item/{rng.randrange(100_000)}?utm={rng.choice(SOURCES)}"
            clicks.append((ts, user, url[1:] if rng.random() < 0.01 else url, rng.randrange(100_000)))
    return sorted(clicks[:rows], key=lambda click: click[0] + rng.randrange(60))


def mended(clicks: Iterable[Click]) -> Iterator[Click]:
    for ts, user, url, size in clicks:
        yield ts, user, url if url.startswith("/") else f"/{url}", size


def with_panics(clicks: Iterable[Click]) -> Iterator[Click]:
    """The mended clicks, of which a random 0.1% end in `%`."""
    rng = random.Random(2)
    for ts, user, url, size in mended(clicks):
        yield ts, user, f"{url}%" if rng.random() < 0.001 else url, size


def expected(clicks: Iterable[Click]) -> Digest:
    digest = Digest()
    by_user: dict[str, list[tuple[int, str, int]]] = {}
    for ts, user, url, size in clicks:
        if url.startswith("/") and not url.endswith("%"):
            by_user.setdefault(user, []).append((ts, url.split("/")[1], size))
        else:
            digest.dead += 1
    for user, events in by_user.items():
        events.sort()
        first = 0
        for after, (ts, _, _) in enumerate(events, start=1):
            if after == len(events) or events[after][0] - ts >= GAP:
                times, sections, sizes = zip(*events[first:after], strict=True)
                digest.add(user, times[0], ts + GAP, len(times), sum(sizes), len(set(sections)))
                first = after
    return digest


def write(path: Path, clicks: list[Click]) -> Digest:
    with path.open("w", encoding="utf-8") as file:
        file.write("ts,user,url,bytes\n")
        file.writelines(f"{ts},{user},{url},{size}\n" for ts, user, url, size in clicks)
    return expected(clicks)


def logs(cache: Path, rows: int) -> dict[str, Log]:
    """The logs `clean`, `errors` and `panics`, which differ only in their bad URLs. They are generated once."""
    folder = cache / f"clicks-v{VERSION}-{rows}"
    # The index comes last, so a run that was cut short leaves nothing that looks finished.
    index = folder / "digests.json"
    if not index.exists():
        print(f"  Generating logs of {rows:,} rows in {folder}", flush=True)
        folder.mkdir(exist_ok=True)
        clicks = generate(rows)
        variants = {"errors": clicks, "clean": mended(clicks), "panics": with_panics(clicks)}
        digests = {name: asdict(write(folder / f"{name}.csv", list(log))) for name, log in variants.items()}
        index.write_text(json.dumps(digests))
    known = json.loads(index.read_bytes())
    return {name: Log(folder / f"{name}.csv", Digest(**digest)) for name, digest in known.items()}
