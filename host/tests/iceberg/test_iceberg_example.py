"""The example that takes PostgreSQL's changes through a function and a lookup into Iceberg."""

from decimal import Decimal

from iceberg.lakes import LakeTest
from iceberg.proxy import Proxy, Reply, Request
from support import postgres
from support.tools import REPOSITORY, tool

EXAMPLE = REPOSITORY / "examples/changes-to-lake"
TIERS = {"/customers/ada": "gold", "/customers/bob": "basic"}


def answer(request: Request) -> Reply:
    if request.headers["Authorization"] != "Bearer crm-token":
        return 401, {}
    return (200, {"tier": TIERS[request.path]}) if request.path in TIERS else (404, {})


class ChangesToLake(LakeTest):
    def test_each_change_is_there_once_though_the_job_is_killed(self) -> None:
        tool("js")
        database, crm = postgres.shared().new_database(), Proxy()
        self.addCleanup(database.drop)
        self.addCleanup(crm.close)
        crm.script = answer
        database.run((EXAMPLE / "shop.sql").read_text())
        settings, pipeline = database.settings, (EXAMPLE / "pipeline.yaml").read_text()
        variables = (f"--var=database={settings['url']}", f"--var=user={settings['username']}", f"--var=crm={crm.url}")
        flags = (*variables, "--checkpoint-dir=state", "--checkpoint-interval=50ms")
        secrets = {"PGPASSWORD": settings["password"], "CRM_TOKEN": "crm-token"}
        self.name = "shop.order_history"

        job = self.start(pipeline, *flags, environment=secrets)
        self.until_total(job, 1)
        database.run("UPDATE orders SET amount = 30 WHERE id = 1")
        self.until_read(job, 3, "Lookup").kill()
        database.run("""
            DELETE FROM orders WHERE id = 2;
            INSERT INTO orders VALUES (3, 'ada', 'cash', 1, now()), (4, 'eve', '4111111111111111', 1, now());
            INSERT INTO orders VALUES (5, 'bob', '4000 0000 0000 0002', 2, now());
        """)
        job = self.start(pipeline, *flags, environment=secrets)
        job.until(lambda: job.metric("rows_out_total", transform="Changes") >= 4, "it had read the changes")
        job.drain()

        history = self.stored()
        self.assertNotIn("card", history[0])
        self.assertEqual(
            sorted(
                (row["id"], row["_change"], row["amount"], row["last_four"], row["profile"]["tier"]) for row in history
            ),
            [
                (1, "snapshot", 25, "1111", "gold"),
                (1, "update", 30, "1111", "gold"),
                (2, "delete", Decimal("7.5"), "4444", "basic"),
                (2, "snapshot", Decimal("7.5"), "4444", "basic"),
                (5, "insert", 2, "0002", "basic"),
            ],
        )
        self.name = "shop.order_problems"
        self.assertEqual([(row["id"], row["transform"]) for row in self.stored()], [(3, "Mask"), (4, "Lookup")])
