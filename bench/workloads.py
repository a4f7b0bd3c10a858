"""The jobs that are compared across engines, and a digest of their results that ignores order and spelling."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

# Engines spell these differently.
TIMES = ("window_start", "window_end", "time")


@dataclass(frozen=True)
class Workload:
    name: str
    pipeline: str
    columns: tuple[str, ...] = ()
    # Flink's quicker mode for it, if it runs there.
    flink_mode: str | None = None
    has_functions: bool = True

    def digest(self, out: Path) -> tuple[int, int]:
        """The number of rows in the result, and the sum of their hashes."""
        files = [str(path) for path in [*out.glob("result.*"), *out.glob("result/*/part-*")]]
        if any(".parquet" in Path(file).name for file in files):
            table = "read_parquet($files)"
        else:
            # Flink writes no header.
            columns, first = dict.fromkeys(self.columns, "varchar"), self.columns[0]
            table = f"read_csv($files, header = false, auto_detect = false, columns = {columns}) "
            table += f"where {first} is distinct from '{first}'"
        cells = [f'"{name}"::{"timestamp" if name in TIMES else "varchar"}' for name in self.columns]
        with duckdb.connect() as db:
            query = f"select count(*), sum(hash(concat_ws(',', {', '.join(cells)}))) from {table}"
            rows, checksum = db.execute(query, {"files": files}).fetchall()[0]
        return rows, checksum


CLICKS = Workload("clicks", "clicks.yaml", flink_mode="BATCH")
BID = ("auction", "bidder", "price", "millis")
REQUEST = (
    *("time", "level", "service", "host", "request_id", "http", "duration_ms"),
    *("client", "user_id", "cached", "tags", "message", "error"),
)
WORKLOADS = [
    CLICKS,
    Workload("words", "engines/words.yaml", ("word", "count")),
    Workload("map", "engines/map.yaml", ("ts", "user", "section", "bytes")),
    Workload("json", "engines/json.yaml", REQUEST, has_functions=False),
    Workload("keys", "engines/sum.yaml", ("key", "total")),
    Workload("hot-key", "engines/sum.yaml", ("key", "total")),
    Workload("q1", "engines/q1.yaml", BID, "BATCH"),
    Workload("q2", "engines/q2.yaml", ("auction", "price")),
    Workload("q5", "engines/q5.yaml", ("auction", "bids", "window_start"), "STREAMING"),
    Workload("q7", "engines/q7.yaml", BID),
    Workload("q8", "engines/q8.yaml", ("id", "name", "window_start")),
    Workload("q11", "engines/q11.yaml", ("bidder", "bids", "window_start", "window_end"), "STREAMING"),
]
