"""Delete files, which PyIceberg can describe but does not write."""

import uuid
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriter,
    ManifestWriterV2,
)
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.typedef import Record

POSITIONS = pa.schema(
    [
        pa.field("file_path", pa.string(), False, {"PARQUET:field_id": "2147483546"}),
        pa.field("pos", pa.int64(), False, {"PARQUET:field_id": "2147483545"}),
    ]
)


class DeleteManifestWriter(ManifestWriterV2):  # type: ignore[misc]
    def content(self) -> ManifestContent:
        return ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return {**super()._meta, "content": "deletes"}


class AppendDeletes(_FastAppendFiles):  # type: ignore[misc]
    def new_manifest_writer(self, spec: Any) -> ManifestWriter:
        schema = self._transaction.table_metadata.schema()
        return DeleteManifestWriter(spec, schema, self.new_manifest_output(), self._snapshot_id, "null")

    def _manifests(self) -> Any:
        with self.new_manifest_writer(self._transaction.table_metadata.spec()) as writer:
            for file in self._added_data_files:
                entry = ManifestEntry.from_args(
                    status=ManifestEntryStatus.ADDED, snapshot_id=self._snapshot_id, data_file=file
                )
                writer.add(entry)
        return [writer.to_manifest_file(), *self._existing_manifests()]


def add_deletes(table: Table, rows: pa.Table, partition: tuple[Any, ...] = (), **entry: Any) -> None:
    path = f"{table.location()}/data/deletes-{uuid.uuid4()}.parquet"
    with table.io.new_output(path).create() as file:
        pq.write_table(rows, file)
    described = {
        "file_format": FileFormat.PARQUET,
        "partition": Record(*partition),
        "record_count": rows.num_rows,
    } | entry
    deletes = DataFile.from_args(file_path=path, file_size_in_bytes=len(table.io.new_input(path)), **described)
    deletes.spec_id = table.spec().spec_id
    with table.transaction() as transaction, AppendDeletes(Operation.OVERWRITE, transaction, table.io) as snapshot:
        snapshot.append_data_file(deletes)


def delete_positions(table: Table, path: str, positions: list[int]) -> None:
    rows = pa.table([[path] * len(positions), positions], schema=POSITIONS)
    add_deletes(table, rows, content=DataFileContent.POSITION_DELETES)


def delete_equal(table: Table, rows: list[dict[str, Any]], partition: tuple[Any, ...] = (), **entry: Any) -> None:
    schema = table.schema().select(*rows[0])
    ids = [field.field_id for field in schema.fields]
    deleted = pa.Table.from_pylist(rows, schema=schema.as_arrow())
    add_deletes(table, deleted, partition, content=DataFileContent.EQUALITY_DELETES, equality_ids=ids, **entry)
