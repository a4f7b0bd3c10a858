//! Lists a snapshot's data files, each with the delete files that apply to it.

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_engine::operator::Predicate;
use futures_util::TryStreamExt;
use iceberg::scan::FileScanTask;
use iceberg::spec::{DataFileFormat, NestedFieldRef};

use super::pruning::Pruner;
use crate::catalog::Table;
use crate::library;

/// Manifests are small, so the time goes in waiting for them.
const MANIFESTS_AT_ONCE: usize = 16;

/// Those that may have a row for which `wanted` holds, in order of their paths.
pub fn data_files(
    table: &Table,
    source: &iceberg::table::Table,
    snapshot: i64,
    wanted: &Predicate,
    columns: &[NestedFieldRef],
) -> Result<Vec<FileScanTask>> {
    let name = &table.files.grant.name;
    let metadata = &table.metadata;
    let found = metadata.snapshot_by_id(snapshot);
    let found = found.ok_or_else(|| Error::invalid(format!("the snapshot {snapshot} of {name} has expired")))?;
    let plan = async {
        let schema = found.schema(metadata)?;
        let mut scan = source.scan().snapshot_id(snapshot).select_empty().with_concurrency_limit(MANIFESTS_AT_ONCE);
        if !wanted.is_always() {
            scan = scan.with_filter(Pruner { metadata, schema: &schema, columns }.translate(wanted));
        }
        scan.build()?.plan_files().await?.try_collect::<Vec<_>>().await
    };
    let mut tasks = sync::catch_panic(|| library::wait(&table.files, plan))?;
    tasks.sort_by(|a, b| a.data_file_path().cmp(b.data_file_path()));
    for task in &tasks {
        let deletes = task.deletes().iter().map(|file| (file.file_path.as_str(), file.file_format));
        for (path, format) in deletes.chain([(task.data_file_path(), task.data_file_format())]) {
            if matches!(format, DataFileFormat::Avro | DataFileFormat::Orc) {
                return Err(Error::invalid(format!(
                    "{name} has {path}, which is {format}, and only Parquet can be read"
                ))
                .help(
                    "rewrite the table's files as Parquet, with Spark's `rewrite_data_files` or Trino's `optimize`",
                ));
            }
        }
    }
    Ok(tasks)
}
