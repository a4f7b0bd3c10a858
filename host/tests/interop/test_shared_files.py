"""Threads share the work on one large file, and the result is that of a single thread."""

import json

from interop.jobs import PipelineTest, Row, by_id, parse_json, step
from interop.peers import write_avro


class SharedFiles(PipelineTest):
    def test_avro_rows_keep_their_numbers_in_blocks_of_any_size(self) -> None:
        rows = 300_000
        huge = range(7, rows, 9973)
        reader = step("ReadFromAvro", path="in", schema={"id": "int32"}, error_handling={"output": "bad"})
        # Many blocks to a batch, several batches to a block, and a block that is too large to be one piece.
        for block_bytes in (500, 64_000, 10_000_000):
            with self.subTest(block_bytes):
                ids = ({"id": 1 << 40 if row in huge else row} for row in range(rows))
                write_avro(self.folder / "in", {"id": "long"}, ids, codec="deflate", sync_interval=block_bytes)
                self.succeed(
                    reader,
                    {**step("WriteToText", path="rows"), "input": "ReadFromAvro"},
                    {**step("WriteToJson", path="dead"), "input": "ReadFromAvro.bad"},
                )
                found = sorted(map(int, self.output("rows").read_text().split()))
                self.assertTrue(found == [row for row in range(rows) if row not in huge])
                dead = map(parse_json, self.output("dead").read_text().splitlines())
                self.assertEqual(sorted(letter["element"]["line"] for letter in dead), [row + 1 for row in huge])

    def test_late_json_fields_are_in_the_order_of_their_records(self) -> None:
        # About a thousand records make a chunk. The large integer fits until the fraction comes.
        records: list[Row] = [{"id": row, "n": 1, "padding": "p" * 1000} for row in range(12_000)]
        late = {row: f"late_{row}" for row in range(1500, 10_000, 700)}
        for row, name in late.items():
            records[row][name] = True
        records[2000]["n"] = 2**53 + 1
        records[9000]["n"] = 0.5
        # A job that prints scans before it reads, so no thread comes upon a late field out of turn.
        job = self.launch([self.json_source(records), step("WriteToJson", path="-")])
        rows = by_id(map(parse_json, job.stdout.splitlines()))
        self.assertEqual(list(rows[0]), ["id", "n", "padding", *late.values()], job.stderr)
        self.assertEqual(json.dumps([rows[0]["n"], rows[2000]["n"], len(rows)]), "[1, 9007199254740993, 12000]")
