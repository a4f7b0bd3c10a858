"""Flink's adaptive scheduler changes a running stream's parallelism."""

from on_flink.flink_jobs import CHECKPOINTS, FlinkTest, job_id
from support import flink_cluster
from support.tools import tool
from support.watching import EXACT, events, fixed, sink, total, watch

KEYS = [f"k{number}" for number in range(50)]


class Rescaling(FlinkTest):
    def new_cluster(self) -> flink_cluster.Cluster:
        """Only a cluster can choose the scheduler."""
        adaptive = {
            "jobmanager.scheduler": "adaptive",
            "jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling": "0s",
        }
        return self.enterContext(flink_cluster.serve(tool("flink"), settings=adaptive))

    def test_one_stage_is_rescaled_with_its_windows_open(self) -> None:
        job = self.submit([watch(watermark=EXACT), total(windowing=fixed(100)), sink("Sum")], *CHECKPOINTS)
        self.write("in/1.json", events(*((key, 1, 1) for key in KEYS)))
        flink_job = job_id(self.until_read(job, 50))
        self.until_checkpoint(flink_job)

        last = self.details(flink_job)["vertices"][-1]["id"]
        path = f"/jobs/{flink_job}/resource-requirements"
        wanted = self.cluster.ask(path) | {last: {"parallelism": {"lowerBound": 3, "upperBound": 3}}}
        self.cluster.ask(path, wanted, method="PUT")
        job.until(lambda: 3 in (each["parallelism"] for each in self.details(flink_job)["vertices"]), "it was rescaled")
        self.until_running(job)

        self.write("in/2.json", events(*((key, 2, 10) for key in KEYS)))
        self.until_read(job, 100).drain()
        self.assertEqual(self.totals(), sorted((key, 11) for key in KEYS))
