"""Queries in a tenant's confined worker, and under its quotas."""

from server.hosted import ServerTest, create
from support.client import Pipeline, text_of
from support.watching import sink, step

ENDLESS = "select count(*) from PCOLLECTION a, PCOLLECTION b, PCOLLECTION c, PCOLLECTION d where a.n + b.n + c.n > d.n"


def query(text: str, rows: int = 3) -> Pipeline:
    return [create({"n": n} for n in range(rows)), step("Sql", "Query", "Read", query=text), sink("Query")]


class Queries(ServerTest):
    def test_joins_aggregates_and_over_run_in_the_worker(self) -> None:
        text = """
            select a.n, median(b.n) as middle, sum(a.n) over (order by a.n) as total, now() > '2000-01-01' as is_recent
            from PCOLLECTION a join PCOLLECTION b on b.n >= a.n where a.n <> 1 group by a.n order by a.n
        """
        expected = [{"n": n, "middle": middle, "total": n, "is_recent": True} for n, middle in ((0, 1), (2, 2))]
        self.assertEqual(self.tenant.rows(self.tenant.run(query(text))), expected)

    def test_a_query_cannot_name_even_the_tenants_own_file(self) -> None:
        self.tenant.put_file("own.csv", "n\n1\n")
        reply = self.tenant.send("POST /v1/jobs", {"pipeline": text_of(query("select * from 'own.csv'"))})
        self.assertEqual(reply.status, 422)
        self.assertIn("there is no table `own.csv`", reply.json["error"]["message"])

    def test_a_query_that_would_run_for_days_ends_with_the_cpu_quota(self) -> None:
        self.set_quota(cpu_seconds_per_day=2)
        job = self.tenant.submit(query(ENDLESS, 2000))
        self.assertEqual(self.tenant.wait(job, "failed")["error"]["code"], "cpu_seconds_per_day")
