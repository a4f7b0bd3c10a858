"""Databases in a job on a server, where they need a connection, and on Spark."""

from typing import Any

from databases.base import DatabaseTest, OnMySql, create, numbers
from support.client import text_of
from support.running import until
from support.serving import serve
from support.tools import local_spark
from support.watching import Transform, sink, step

ONE = create(numbers([1]))
SPARK = ("--runner=spark", "--master=local[2]")


class HostedTest(DatabaseTest):
    def setUp(self) -> None:
        super().setUp()
        self.host = self.enterContext(serve())
        self.tenant = self.host.tenant()
        self.route = f"PUT /v1/admin/tenants/{self.tenant.name}/connections/db"
        self.schema = "public" if self.is_postgres else self.db.name

    def connection(self, read_only: bool = False, **settings: str) -> dict[str, Any]:
        kind = self.server.name.lower()
        return {
            "type": kind,
            "allow": [f"{self.schema}.t*"],
            "read_only": read_only,
            "settings": self.db.settings | settings,
        }

    def assert_refused(self, pipeline: list[Transform], message: str) -> None:
        reply = self.tenant.send("POST /v1/jobs", {"pipeline": text_of(pipeline)})
        self.assertEqual(reply.status, 422, reply.body)
        self.assertIn(message, reply.json["error"]["message"])


class Hosted(HostedTest):
    def test_a_connection_allows_its_tables(self) -> None:
        self.host.admin.ask(self.route, self.connection())
        self.tenant.run([ONE, step("WriteToJdbc", "Write", "Read", table="t")])
        look = step(f"LookupIn{self.server.name}", "Look", "Read", table="t", key="n")
        job = self.tenant.run([step("ReadFromJdbc", "Read", table=f"{self.schema}.t"), look, sink("Look")])
        self.assertEqual((self.stored(), self.tenant.rows(job)), ([1], [{"n": 1, "match": {"n": 1}}]))

    def test_what_no_connection_allows_is_refused(self) -> None:
        self.fill(1)
        self.host.admin.ask(self.route, self.connection(read_only=True))
        reads: list[dict[str, Any]] = [{"table": "u"}, {"table": f'"{self.schema}.t".u'}, {"query": "select 1 as n"}]
        for config in reads:
            self.assert_refused([step("ReadFromJdbc", "Read", **config), sink("Read")], "no connection allows")
        self.assert_refused([ONE, step("WriteToJdbc", "Write", "Read", table="t")], "no connection allows writing")
        self.assert_refused(
            [step("ReadFromPostgresCDC", "Read", table="t", slot="s")], "no connection allows following"
        )
        self.assert_refused([self.reader(table="t"), sink("Read")], "`url` cannot be set on a server")
        self.host.admin.ask(self.route, self.connection(read_only=True, queries="true"))
        self.assert_refused(
            [ONE, step("WriteToJdbc", "Write", "Read", query="delete from t where n = ?")], "no connection"
        )
        job = self.tenant.run([step("ReadFromJdbc", "Read", query="select n from t"), sink("Read")])
        self.assertEqual(self.tenant.rows(job), numbers([0]))

    def test_a_connection_with_a_mistake_is_refused(self) -> None:
        for settings in ({"url": "jdbc:oracle://u:s3cret@db/x"}, {"url": f"{self.db.url}?sslkey=/k"}, {"user": "u"}):
            reply = self.host.admin.send(self.route, self.connection(False, **settings))
            self.assertEqual((reply.status, b"s3cret" in reply.body), (400, False), reply.body)


class HostedChanges(HostedTest):
    def test_a_tenants_slot_is_its_own(self) -> None:
        self.fill(1)
        self.db.run("alter table t replica identity full")
        self.host.admin.ask(self.route, self.connection(changes="true"))
        job = self.tenant.submit([step("ReadFromPostgresCDC", "Read", table="t", slot="s"), sink("Read")])
        until(lambda: self.tenant.rows(job), "the snapshot")
        slots = self.db.column(
            "select slot_name from pg_replication_slots where not temporary and database = current_database()"
        )
        self.assertRegex(" ".join(slots), "^cofferdam_[0-9a-f]{12}_s$")


class HostedMySql(OnMySql, Hosted):
    pass


class OnSpark(DatabaseTest):
    def test_tasks_read_their_parts_and_look_rows_up(self) -> None:
        self.fill(3000)
        look = step(f"LookupIn{self.server.name}", "Look", "Read", **self.db.settings, table="t", key="n")
        read = self.reader(table="t", num_partitions=4 if self.is_postgres else None)
        self.start([read, look, sink("Look")], *SPARK, environment=local_spark()).wait()
        self.assertEqual(sorted(row["match"]["n"] for row in self.rows("out")), list(range(3000)))

    def test_a_writer_is_refused(self) -> None:
        self.assert_fails([ONE, self.writer()], 2, "tasks cannot share a transaction", *SPARK)


class MySqlOnSpark(OnMySql, OnSpark):
    pass
