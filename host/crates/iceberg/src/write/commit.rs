//! Adds manifests to a table as one snapshot, once and only once.
//!
//! A commit's snapshot id is chosen before its files are written, and saved in the checkpoint. So after a crash or a lost
//! reply, the table itself tells whether the commit happened. A snapshot may have expired by then, so a stream also counts
//! its commits in a property of the table, which it sets in the same step.

use std::collections::HashMap;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::context::wall_time;
use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, ManifestFile, ManifestListWriter, Operation, Snapshot, SnapshotReference, Summary,
    TableMetadata,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::manifests::{self, NewManifest};
use crate::catalog::{Catalog, Outcome, Table};
use crate::library;

/// An append conflicts with nothing, so it wins in the end. A catalog that refuses this often has another reason.
const MOST_CONFLICTS: u64 = 100;
/// The pause after a conflict stops growing after this many, at about two seconds.
const LONGEST_BACKOFF: u64 = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    /// The same in all runs from one checkpoint.
    pub writer: Uuid,
    /// Counts the writer's commits, from 1.
    pub number: u64,
    pub snapshot: i64,
    /// Whether the table is to record the number.
    pub is_counted: bool,
    pub manifests: Vec<NewManifest>,
}

pub fn snapshot_id(bits: u64) -> i64 {
    (bits >> 1).max(1) as i64
}

impl Commit {
    pub fn first(is_counted: bool) -> Self {
        Self {
            writer: Uuid::new_v4(),
            number: 1,
            snapshot: snapshot_id(rand::random()),
            is_counted,
            manifests: Vec::new(),
        }
    }

    pub fn successor(&self) -> Self {
        Self { writer: self.writer, number: self.number + 1, ..Self::first(self.is_counted) }
    }

    fn counter(&self) -> String {
        format!("cofferdam.commits.{}", self.writer)
    }

    pub fn is_in(&self, metadata: &TableMetadata) -> bool {
        let counted = metadata.properties().get(&self.counter()).and_then(|count| count.parse::<u64>().ok());
        counted.is_some_and(|count| count >= self.number) || metadata.snapshot_by_id(self.snapshot).is_some()
    }

    /// Does nothing if it has been done before.
    pub fn apply(&self, catalog: &dyn Catalog, properties: &HashMap<String, String>) -> Result<()> {
        let files = catalog.files();
        let name = &files.grant.name;
        for conflicts in 0.. {
            let conflict = files.outage.retry_while_patient(|| {
                Ok(match self.attempt(catalog, properties)? {
                    Outcome::Committed => Ok(None),
                    Outcome::Conflict(cause) => Ok(Some(cause)),
                    Outcome::Unknown(cause) => Err(cause),
                })
            })?;
            let Some(cause) = conflict else { break };
            if conflicts == MOST_CONFLICTS {
                return Err(Error::failed(format!("cannot commit to {name}, after {conflicts} conflicts: {cause}")));
            }
            files.monitor.count("commits tried again", 1);
            files.outage.pause(conflicts.min(LONGEST_BACKOFF))?;
        }
        Ok(())
    }

    fn attempt(&self, catalog: &dyn Catalog, properties: &HashMap<String, String>) -> Result<Outcome> {
        let is_ours = |table: &Table| self.manifests.iter().all(|manifest| manifest.table == table.metadata.uuid());
        let Some(table) = catalog.load()?.filter(is_ours) else {
            let name = &catalog.files().grant.name;
            return Err(Error::failed(format!("{name} was dropped or replaced after its rows were written")));
        };
        if self.is_in(&table.metadata) {
            return Ok(Outcome::Committed);
        }
        let snapshot = self.write_snapshot(&table, properties)?;
        let reference = SnapshotReference::new(self.snapshot, table.retention());
        let mut updates = vec![
            TableUpdate::AddSnapshot { snapshot },
            TableUpdate::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
        ];
        if self.is_counted {
            updates.push(TableUpdate::SetProperties { updates: [(self.counter(), self.number.to_string())].into() });
        }
        catalog.commit(&table, updates)
    }

    /// Writes the manifest list, which has the current snapshot's manifests too.
    fn write_snapshot(&self, table: &Table, properties: &HashMap<String, String>) -> Result<Snapshot> {
        let metadata = &table.metadata;
        let source = table.for_library()?;
        let mut earlier: Vec<ManifestFile> = Vec::new();
        if let Some(parent) = metadata.current_snapshot() {
            earlier.extend(library::wait(&table.files, source.manifest_list_reader(parent).load())?.consume_entries());
        }
        manifests::merge(&mut earlier, table, self.snapshot)?;
        let parent = metadata.current_snapshot_id();
        let sequence = metadata.next_sequence_number();
        let first_row = metadata.next_row_id();
        let (path, next_row) = library::wait(&table.files, async {
            let path = format!("{}/snap-{}-1-{}.avro", metadata.metadata_location()?, self.snapshot, Uuid::new_v4());
            let output = source.file_io().new_output(&path)?.writer().await?;
            let mut list = match metadata.format_version() {
                FormatVersion::V1 => ManifestListWriter::v1(output, self.snapshot, parent),
                FormatVersion::V2 => ManifestListWriter::v2(output, self.snapshot, parent, sequence),
                FormatVersion::V3 => ManifestListWriter::v3(output, self.snapshot, parent, sequence, Some(first_row)),
            };
            list.add_manifests(self.manifests.iter().map(|manifest| manifest.entry(self.snapshot)).chain(earlier))?;
            let next_row = list.next_row_id();
            list.close().await?;
            Ok((path, next_row))
        })?;
        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.snapshot)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence)
            // Another writer's clock may be ahead, and a table's history must be in order.
            .with_timestamp_ms((wall_time() / 1000).max(metadata.last_updated_ms()))
            .with_manifest_list(path)
            .with_summary(self.summary(metadata, properties))
            .with_schema_id(metadata.current_schema_id());
        Ok(match next_row {
            Some(next_row) => snapshot.with_row_range(first_row, next_row - first_row).build(),
            None => snapshot.build(),
        })
    }

    fn summary(&self, metadata: &TableMetadata, properties: &HashMap<String, String>) -> Summary {
        let sum = |count: fn(&NewManifest) -> u64| self.manifests.iter().map(count).sum::<u64>();
        let counts = [
            ("data-files", sum(|manifest| manifest.files.into())),
            ("records", sum(|manifest| manifest.rows)),
            ("files-size", sum(|manifest| manifest.bytes)),
            ("delete-files", 0),
            ("position-deletes", 0),
            ("equality-deletes", 0),
        ];
        let mut summary = properties.clone();
        summary.insert("engine-name".into(), "cofferdam".into());
        for (name, added) in counts {
            if added > 0 {
                summary.insert(format!("added-{name}"), added.to_string());
            }
            let total = format!("total-{name}");
            let before = match metadata.current_snapshot() {
                Some(parent) => parent.summary().additional_properties.get(&total).and_then(|count| count.parse().ok()),
                None => Some(0u64),
            };
            summary.extend(before.map(|before| (total, before.saturating_add(added).to_string())));
        }
        Summary { operation: Operation::Append, additional_properties: summary }
    }
}
