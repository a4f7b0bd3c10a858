"""Runs the benchmarks. Exits with 1 if a result is wrong or a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import bench_boundary
import bench_calls
import bench_embed
import bench_engines
import bench_failures
import bench_flink
import bench_hosting
import bench_http
import bench_inline
import bench_kafka
import bench_languages
import bench_latency
import bench_model
import bench_postgres
import bench_sessions
import bench_soak
import bench_spark
import bench_spill
import bench_sql
import bench_start
import bench_streaming
import bench_timeout
import bench_tpch
from harness import Bench, WrongResultError
from workloads import WORKLOADS

# Each prints its figures, and returns whether it met its targets.
BENCHMARKS: dict[str, Callable[[Bench], bool]] = {
    "engines": bench_engines.run,
    "tpch": bench_tpch.run,
    "boundary": bench_boundary.run,
    "start": bench_start.run,
    "failures": bench_failures.run,
    "timeout": bench_timeout.run,
    "model": bench_model.run,
    "languages": bench_languages.run,
    "inline": bench_inline.run,
    "sql": bench_sql.run,
    "spill": bench_spill.run,
    "sessions": bench_sessions.run,
    "streaming": bench_streaming.run,
    "kafka": bench_kafka.run,
    "http": bench_http.run,
    "postgres": bench_postgres.run,
    "latency": bench_latency.run,
    "soak": bench_soak.run,
    "hosting": bench_hosting.run,
    "spark": bench_spark.run,
    "flink": bench_flink.run,
    "embed": bench_embed.run,
}
# Each is a part of one of those, which can also be run alone.
PARTS: dict[str, Callable[[Bench], bool]] = {"calls": bench_calls.run}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./x bench", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS | PARTS, help="the benchmark to run (default: all)")
    parser.add_argument("--rows", type=positive, default=5_000_000, help="rows of each input (default: %(default)s)")
    parser.add_argument("--runs", type=positive, default=5, help="timed runs of each job (default: %(default)s)")
    parser.add_argument(
        "--soak-seconds", type=positive, default=600, help="how long `soak` runs (default: %(default)s)"
    )
    names = [workload.name for workload in WORKLOADS]
    parser.add_argument("--workloads", nargs="+", choices=names, default=[], help="those of `engines` (default: all)")
    given = parser.add_argument_group("given by ./x")
    given.add_argument("--binary", type=Path, required=True, help="the cofferdam binary")
    given.add_argument("--build", type=Path, required=True, help="cargo's target folder")
    given.add_argument("--languages", type=str.split, required=True, help="the languages whose components are built")
    given.add_argument("--beam-python", default=sys.executable, help="a Python that has Apache Beam")
    given.add_argument("--spark-python", default=sys.executable, help="a Python that has PySpark")
    given.add_argument("--embed-python", default=sys.executable, help="a Python that has the wheel and its peers")
    given.add_argument("--flink", type=Path, help="a Python environment that has Flink's libraries")
    return parser.parse_args()


def passes(name: str, arguments: argparse.Namespace) -> bool:
    print(f"\n{name}", flush=True)
    build = arguments.build.resolve()
    inputs = build / "bench"
    inputs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="out-", dir=inputs) as scratch:
        places = arguments.binary.resolve(), build, inputs, Path(scratch)
        settings = arguments.rows, arguments.runs, arguments.languages, arguments.beam_python, arguments.soak_seconds
        peers = arguments.spark_python, build / "release/cofferdam-native", arguments.flink
        bench = Bench(*places, *settings, *peers, arguments.workloads, arguments.embed_python)
        try:
            return (BENCHMARKS | PARTS)[name](bench)
        except WrongResultError as error:
            print(f"  WRONG: {error}", flush=True)
            return False


def main() -> int:
    arguments = parse_arguments()
    names = [arguments.name] if arguments.name else list(BENCHMARKS)
    failed = [name for name in names if not passes(name, arguments)]
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nEvery result is right, and every target is met.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
