"""The clicks job on Apache Beam's own Python runner. usage: IN.csv OUT_DIR PROCESSES"""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

# clicks, bytes, sections
Tally = tuple[int, int, set[str]]


def keyed_click(line: str) -> Any:
    ts, user, url, size = line.split(",")
    if not url.startswith("/"):
        raise ValueError(f"the URL does not start with a slash: {url}")
    return beam.window.TimestampedValue((user, (int(size), url.split("/", 2)[1])), int(ts))


class TallyClicks(beam.CombineFn):  # type: ignore[misc]
    def create_accumulator(self) -> Tally:
        return 0, 0, set()

    def add_input(self, tally: Tally, click: tuple[int, str]) -> Tally:
        (clicks, total, sections), (size, section) = tally, click
        sections.add(section)
        return clicks + 1, total + size, sections

    def merge_accumulators(self, tallies: Iterable[Tally]) -> Tally:
        clicks, totals, sections = zip(*tallies, strict=True)
        return sum(clicks), sum(totals), set().union(*sections)

    def extract_output(self, tally: Tally) -> dict[str, int]:
        clicks, total, sections = tally
        return {"clicks": clicks, "bytes": total, "sections": len(sections)}


def visit_line(user: str, figures: dict[str, int], window: Any = beam.DoFn.WindowParam) -> str:
    return json.dumps({"user": user, **figures, "window_start": int(window.start), "window_end": int(window.end)})


def dead_line(line: str, failure: Any) -> str:
    return json.dumps({"element": line, "msg": failure[1]})


def main(source: str, out: str, processes: str) -> None:
    # With no `java` to find, Beam downloads no jars.
    os.environ["PATH"] = out
    options = PipelineOptions([], direct_running_mode="multi_processing", direct_num_workers=int(processes))
    with beam.Pipeline(FnApiRunner(), options) as pipeline:
        lines = pipeline | beam.io.ReadFromText(source, skip_header_lines=1)
        clicks, dead = lines | beam.Map(keyed_click).with_exception_handling()
        visits = clicks | beam.WindowInto(beam.window.Sessions(30 * 60)) | beam.CombinePerKey(TallyClicks())
        unwindowed = visits | beam.MapTuple(visit_line) | "Unwindow" >> beam.WindowInto(beam.window.GlobalWindows())
        unwindowed | "Visits" >> beam.io.WriteToText(f"{out}/visits.json")
        dead | beam.MapTuple(dead_line) | "Dead" >> beam.io.WriteToText(f"{out}/dead.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
