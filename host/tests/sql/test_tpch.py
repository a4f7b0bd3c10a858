"""TPC-H's 22 queries give their answers, in order."""

import pytest

import tpch
from support import tpch_tables
from support.running import JobTest

# A build that is not optimised takes minutes for some queries at scale 1.
PATIENCE_SECONDS = 1800


class Tpch(JobTest):
    def check(self, scale: float, *flags: str) -> None:
        data = tpch_tables.at_scale(scale)
        for number in tpch.QUERIES:
            with self.subTest(f"Q{number}"):
                out = self.folder / f"q{number}"
                job = self.start(tpch.pipeline(data, number, out), *flags)
                job.process.wait(PATIENCE_SECONDS)
                job.wait()
                self.assertIsNone(tpch.mistake(data, number, out))

    @pytest.mark.quick
    def test_at_a_small_scale(self) -> None:
        self.check(0.01)

    def test_on_a_cluster_of_threads(self) -> None:
        self.check(0.01, "--runner=threads")

    def test_in_memory_that_no_large_table_fits(self) -> None:
        self.check(0.1, "--memory=8MiB")

    def test_at_scale_1(self) -> None:
        self.check(1)

    def test_at_scale_1_in_256_mib(self) -> None:
        self.check(1, "--memory=256MiB")
