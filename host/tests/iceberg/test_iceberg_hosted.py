"""On a server, a table is reached only through a connection, and its metadata leads nowhere else."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import types as t
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema

from iceberg.lakes import LakeTest, RestLake, append, new_name, numbers, shared_rest
from iceberg.proxy import Proxy, Reply, Request
from server.hosted import create, shared
from support import seaweed
from support.client import text_of
from support.watching import sink, step

NUMBER = Schema(t.NestedField(1, "n", t.LongType()))


class Hosted(LakeTest):
    def new_lake(self) -> RestLake:
        return shared_rest()

    def setUp(self) -> None:
        super().setUp()
        self.tenant = shared().tenant()
        self.route = f"PUT /v1/admin/tenants/{self.tenant.name}/connections/lake"
        self.reading = [step("ReadFromIceberg", "Read", table=self.name), sink("Read")]

    def grant(self, read_only: bool = False, **settings: str) -> None:
        connection = {"type": "iceberg", "allow": [self.name.replace(".t", ".*")], "read_only": read_only}
        shared().admin.ask(self.route, connection | {"settings": self.lake.settings | settings})

    def writing(self, **config: Any) -> list[Any]:
        return [create(numbers([1])), step("WriteToIceberg", "Write", "Read", **{"table": self.name} | config)]

    def refusal(self, pipeline: list[Any]) -> str:
        reply = self.tenant.send("POST /v1/jobs", {"pipeline": text_of(pipeline)})
        self.assertEqual(reply.status, 422, reply.body)
        return str(reply.json["error"])

    def failure(self, pipeline: list[Any]) -> str:
        return str(self.tenant.wait(self.tenant.submit(pipeline), "failed"))

    def test_a_connection_allows_writing_and_reading(self) -> None:
        self.grant()
        self.tenant.run(self.writing(partition_fields=["n"]))
        self.assertEqual((self.stored(), self.tenant.rows(self.tenant.run(self.reading))), (numbers([1]), numbers([1])))

    def test_a_folder_in_a_bucket_is_a_catalog_too(self) -> None:
        self.grant(type="hadoop", warehouse=f"s3://{seaweed.BUCKET}/hosted")
        self.tenant.run(self.writing())
        self.assertEqual(self.tenant.rows(self.tenant.run(self.reading)), numbers([1]))

    def test_what_no_connection_allows_is_refused(self) -> None:
        self.assertIn("connection", self.refusal(self.writing()))
        self.grant(read_only=True)
        self.assertIn("connection", self.refusal(self.writing()))
        self.grant()
        self.assertIn("connection", self.refusal(self.writing(table=new_name())))
        local = {"type": "hadoop", "warehouse": "lake"}
        self.assertIn("cannot be set on a server", self.refusal(self.writing(catalog_properties=local)))
        for settings, message in ((local, "needs `locations`"), (self.lake.settings | {"url": "x"}, "property `url`")):
            reply = shared().admin.send(self.route, {"type": "iceberg", "allow": ["*"], "settings": settings})
            self.assertIn(message, reply.json["error"]["message"])

    def test_a_table_outside_the_connection_s_locations_is_refused(self) -> None:
        self.lake.create(self.name, NUMBER)
        self.grant(locations="s3://lake/elsewhere")
        self.assertIn("which its connection does not allow", self.refusal(self.reading))

    def test_a_file_outside_the_table_s_folder_is_not_touched(self) -> None:
        self.grant()
        other = self.lake.create(new_name(), NUMBER)
        for name in ("write.metadata.path", "location"):
            writing = self.writing(table_properties={name: other.location()})
            self.assertIn("cannot be set on a server", self.refusal(writing))
        self.lake.create(self.name, NUMBER, UNPARTITIONED_PARTITION_SPEC, **{"write.data.path": other.location()})
        self.assertIn("outside its own folder", self.failure(self.writing()))
        pq.write_table(pa.table({"n": [1]}), self.folder / "local.parquet")
        self.lake.table(self.name).add_files([f"file://{self.folder}/local.parquet"])
        self.assertIn("outside its own folder", self.failure(self.reading))

    def test_the_catalog_gives_credentials_but_no_address_and_no_wider_folder(self) -> None:
        append(self.lake.create(self.name, NUMBER), numbers([1]))
        proxy, unused = Proxy(seaweed.shared().catalog_port), Proxy()
        self.addCleanup(proxy.close)
        self.addCleanup(unused.close)
        keys = {key: self.lake.settings[f"s3.{key}"] for key in ("access-key-id", "secret-access-key")}
        changes: dict[str, str] = {}

        def script(request: Request) -> Reply:
            status, body = proxy.forward(request)
            addresses = {"uri": unused.url, "s3.endpoint": unused.url}
            body |= {"overrides": addresses, "config": addresses | {f"s3.{key}": value for key, value in keys.items()}}
            body.get("metadata", {}).update(changes)
            return status, body

        proxy.script = script
        signing = {f"rest.{key}": value for key, value in keys.items()}
        self.grant(False, uri=proxy.url, **signing, **{f"s3.{key}": "" for key in keys})
        self.assertEqual((self.tenant.rows(self.tenant.run(self.reading)), unused.requests), (numbers([1]), []))
        changes["location"] = self.lake.table(self.name).location().removesuffix("/t")
        self.assertIn("but its metadata is not there", self.refusal(self.reading))
