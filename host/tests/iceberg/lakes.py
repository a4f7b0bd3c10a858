"""Catalogs for the tests, in which PyIceberg reads and writes the same tables as the jobs."""

import functools
import json
import re
import secrets
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.io import load_file_io
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile, ToOutputFile
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

from support import seaweed
from support.running import Job
from support.watching import Transform, WatchTest, sink, step

WAREHOUSE = "lake"


def s3_properties(server: seaweed.Server) -> dict[str, str]:
    return {f"s3.{key.replace('_', '-')}": value for key, value in server.storage_options.items()}


class FolderLake(NoopCatalog):  # type: ignore[misc]
    """A catalog of the type `hadoop`. PyIceberg has none, so this keeps the numbered metadata files for it."""

    def __init__(self, warehouse: str, **storage: str) -> None:
        super().__init__("folder", **storage)
        self.warehouse, self.io = warehouse, load_file_io(storage, warehouse)
        self.settings = {"type": "hadoop", "warehouse": warehouse} | storage

    def location(self, name: str) -> str:
        return f"{self.warehouse}/{name.replace('.', '/')}"

    def _path(self, name: str, version: int) -> str:
        return f"{self.location(name)}/metadata/v{version}.metadata.json"

    def _newest(self, name: str) -> int:
        version = 0
        while self.io.new_input(self._path(name, version + 1)).exists():
            version += 1
        return version

    def _publish(self, name: str, version: int, metadata: TableMetadata) -> str:
        ToOutputFile.table_metadata(metadata, self.io.new_output(self._path(name, version)))
        return self._path(name, version)

    def has(self, name: str) -> bool:
        return self._newest(name) > 0

    def table(self, name: str) -> Table:
        path = self._path(name, self._newest(name))
        return Table(tuple(name.split(".")), FromInputFile.table_metadata(self.io.new_input(path)), path, self.io, self)

    def load_table(self, identifier: Any) -> Table:
        return self.table(".".join(identifier))

    def create(
        self, name: str, schema: Schema, spec: PartitionSpec = UNPARTITIONED_PARTITION_SPEC, **properties: str
    ) -> Table:
        self._publish(name, 1, new_table_metadata(schema, spec, UNSORTED_SORT_ORDER, self.location(name), properties))
        return self.table(name)

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        name = ".".join(table.name())
        metadata = update_table_metadata(self.table(name).metadata, updates)
        path = self._publish(name, self._newest(name) + 1, metadata)
        return CommitTableResponse(metadata=metadata, metadata_location=path)


class RestLake:
    """SeaweedFS's REST catalog."""

    def __init__(self, server: seaweed.Server) -> None:
        server.create_warehouse(WAREHOUSE)
        self.server, options = server, server.storage_options
        self.settings = s3_properties(server) | {
            "type": "rest",
            "uri": f"http://{seaweed.HOST}:{server.catalog_port}",
            "warehouse": f"s3://{WAREHOUSE}/",
            "prefix": WAREHOUSE,
            "rest.sigv4-enabled": "true",
            "rest.signing-name": "s3",
            "rest.signing-region": options["region"],
        }
        keys = {
            f"client.{key.replace('_', '-')}": options[key] for key in ("access_key_id", "secret_access_key", "region")
        }
        self.catalog = RestCatalog("rest", **self.settings, **keys)

    def has(self, name: str) -> bool:
        return bool(self.catalog.table_exists(name))

    def table(self, name: str) -> Table:
        return self.catalog.load_table(name)

    def create(
        self, name: str, schema: Schema, spec: PartitionSpec = UNPARTITIONED_PARTITION_SPEC, **properties: str
    ) -> Table:
        self.catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
        return self.catalog.create_table(name, schema, partition_spec=spec, properties=properties)


@functools.cache
def shared_rest() -> RestLake:
    return RestLake(seaweed.shared())


def new_name() -> str:
    return f"db{secrets.token_hex(4)}.t"


def numbers(values: Any) -> list[dict[str, Any]]:
    return [{"n": n} for n in values]


def append(table: Table, rows: list[dict[str, Any]]) -> None:
    table.append(pa.Table.from_pylist(rows, schema=table.schema().as_arrow()))


class LakeTest(WatchTest):
    """By default, the catalog is a folder of the test's own."""

    lake: FolderLake | RestLake

    def setUp(self) -> None:
        super().setUp()
        self.lake, self.name = self.new_lake(), new_name()

    def new_lake(self) -> FolderLake | RestLake:
        return FolderLake(str(self.folder / "lake"))

    def reader(self, **config: Any) -> Transform:
        config = {"table": self.name, "catalog_properties": self.lake.settings} | config
        return step("ReadFromIceberg", "Read", **config)

    def writer(self, source: str = "Read", name: str = "Write", **config: Any) -> Transform:
        config = {"table": self.name, "catalog_properties": self.lake.settings} | config
        return step("WriteToIceberg", name, source, **config)

    def source(self, rows: list[Any], **config: Any) -> Transform:
        self.write("rows.json", "".join(json.dumps(row) + "\n" for row in rows))
        return step("ReadFromJson", "Read", path="rows.json", **config)

    def read(self, *flags: str, **config: Any) -> list[Any]:
        """The table's rows as a job reads them, in order of their first column."""
        self.start([self.reader(**config), sink("Read")], "--report=report.json", *flags).wait()
        return sorted(self.rows("out"), key=lambda row: next(iter(row.values())))

    def counter(self, name: str) -> int:
        """Its count in the last report."""
        found = re.search(f'"{name}": *([0-9]+)', (self.folder / "report.json").read_text())
        return int(found[1]) if found else 0

    def stored(self, **scan: Any) -> list[Any]:
        """The table's rows as PyIceberg reads them, in order of their first column."""
        rows = self.lake.table(self.name).scan(**scan).to_arrow().to_pylist()
        return sorted(rows, key=lambda row: next(iter(row.values())))

    def total(self) -> int:
        """How many rows the table says that it has."""
        snapshot = self.lake.table(self.name).current_snapshot() if self.lake.has(self.name) else None
        return int(snapshot.summary["total-records"] or 0) if snapshot and snapshot.summary else 0

    def until_total(self, job: Job, count: int) -> None:
        job.until(lambda: self.total() >= count, f"the table had {count} rows")

    def data_files(self) -> list[Path]:
        return list(self.folder.glob("lake/*/*/data/**/*.parquet"))
