//! Manifests, which list data files. They are written before the commit, so a checkpoint or a task's result holds only
//! their names, and a commit that is tried again does not write them again.

use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use iceberg::spec::{
    DataFile, FieldSummary, FormatVersion, ManifestContentType, ManifestFile, ManifestWriter, ManifestWriterBuilder,
    PartitionSpec, SchemaRef, TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::layout::Layout;
use crate::catalog::Table;
use crate::files::TableFiles;
use crate::library;

/// A manifest is put together in memory, so it lists at most this many files.
pub const MOST_FILES: usize = 2000;
/// Only the manifests that were written here are merged, since another writer's may have fields that would be lost. Some
/// catalogs allow no name but a UUID, so that has these first digits.
const MARK: &str = "c0ffeda0";
/// Iceberg's own default for how many may pile up.
const MERGE_AT: usize = 100;

/// A manifest of new files.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewManifest {
    pub table: Uuid,
    path: String,
    length: i64,
    spec: i32,
    partitions: Option<Vec<FieldSummary>>,
    pub files: u32,
    pub rows: u64,
    pub bytes: u64,
}

impl NewManifest {
    pub fn write(entries: Vec<DataFile>, snapshot: i64, layout: &Layout, files: &Arc<TableFiles>) -> Result<Self> {
        let bytes = entries.iter().map(DataFile::file_size_in_bytes).sum();
        let written = library::wait(files, async {
            let mut writer = start(&layout.metadata, &layout.schema, &layout.spec, snapshot, files)?;
            for entry in entries {
                writer.add_file(entry, UNASSIGNED_SEQUENCE_NUMBER)?;
            }
            writer.write_manifest_file().await
        })?;
        Ok(Self {
            table: layout.metadata.uuid(),
            path: written.manifest_path,
            length: written.manifest_length,
            spec: written.partition_spec_id,
            partitions: written.partitions,
            files: written.added_files_count.unwrap_or_default(),
            rows: written.added_rows_count.unwrap_or_default(),
            bytes,
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its entry in the manifest list of `snapshot`.
    pub fn entry(&self, snapshot: i64) -> ManifestFile {
        ManifestFile {
            manifest_path: self.path.clone(),
            manifest_length: self.length,
            partition_spec_id: self.spec,
            content: ManifestContentType::Data,
            sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
            min_sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
            added_snapshot_id: snapshot,
            added_files_count: Some(self.files),
            existing_files_count: Some(0),
            deleted_files_count: Some(0),
            added_rows_count: Some(self.rows),
            existing_rows_count: Some(0),
            deleted_rows_count: Some(0),
            partitions: self.partitions.clone(),
            key_metadata: None,
            first_row_id: None,
        }
    }
}

fn start(
    metadata: &TableMetadata,
    schema: &SchemaRef,
    spec: &PartitionSpec,
    snapshot: i64,
    files: &Arc<TableFiles>,
) -> iceberg::Result<ManifestWriter> {
    let path = format!("{}/{MARK}{}-m0.avro", metadata.metadata_location()?, &Uuid::new_v4().to_string()[MARK.len()..]);
    let builder = ManifestWriterBuilder::new(
        library::file_io(files).new_output(path)?,
        Some(snapshot),
        schema.clone(),
        spec.clone(),
    );
    Ok(match metadata.format_version() {
        FormatVersion::V1 => builder.build_v1(),
        FormatVersion::V2 => builder.build_v2_data(),
        FormatVersion::V3 => builder.build_v3_data(),
    })
}

/// A stream adds a manifest with each commit, and a reader must open them all. So once many small ones are among
/// `manifests`, this puts one in their place. Version 3 is left alone, since its rows' ids hang on their manifests.
pub fn merge(manifests: &mut Vec<ManifestFile>, table: &Table, snapshot: i64) -> Result<()> {
    let metadata = &table.metadata;
    let property = |name: &str| metadata.properties().get(name);
    if metadata.format_version() != FormatVersion::V2
        || property("commit.manifest-merge.enabled").is_some_and(|flag| flag.eq_ignore_ascii_case("false"))
    {
        return Ok(());
    }
    let enough =
        property("commit.manifest.min-count-to-merge").and_then(|count| count.parse().ok()).unwrap_or(MERGE_AT);
    let size = |manifest: &ManifestFile| {
        manifest.added_files_count.unwrap_or_default() as usize
            + manifest.existing_files_count.unwrap_or_default() as usize
    };
    let is_small = |manifest: &ManifestFile| {
        manifest.manifest_path.rsplit('/').next().is_some_and(|name| name.starts_with(MARK))
            && manifest.partition_spec_id == metadata.default_partition_spec_id()
            && size(manifest) < MOST_FILES / 4
    };
    if manifests.iter().filter(|manifest| is_small(manifest)).count() < enough.max(2) {
        return Ok(());
    }
    let small: Vec<_> = manifests.extract_if(.., |manifest| is_small(manifest)).collect();
    let source = table.for_library()?;
    let mut merging: Option<(ManifestWriter, SchemaRef, usize)> = None;
    for manifest in small {
        let (entries, header) = library::wait(&table.files, source.manifest_reader().read(&manifest))?.into_parts();
        // The types of a partition's values may differ between two schemas.
        let is_apart =
            |(_, schema, count): &mut (_, SchemaRef, usize)| *schema != header.schema || *count >= MOST_FILES;
        if let Some((writer, ..)) = merging.take_if(is_apart) {
            manifests.push(library::wait(&table.files, writer.write_manifest_file())?);
        }
        let (writer, _, count) = match &mut merging {
            Some(merging) => merging,
            None => {
                let writer = start(metadata, &header.schema, metadata.default_partition_spec(), snapshot, &table.files);
                merging.insert((writer.map_err(Error::internal)?, header.schema, 0))
            }
        };
        for entry in entries.iter().filter(|entry| entry.is_alive()) {
            let added_by = entry.snapshot_id.unwrap_or(manifest.added_snapshot_id);
            let sequence = entry.sequence_number.unwrap_or(manifest.sequence_number);
            let file_sequence = entry.file_sequence_number.or(Some(sequence));
            writer
                .add_existing_file(entry.data_file.clone(), added_by, sequence, file_sequence)
                .map_err(Error::internal)?;
            *count += 1;
        }
    }
    if let Some((writer, ..)) = merging {
        manifests.push(library::wait(&table.files, writer.write_manifest_file())?);
    }
    Ok(())
}
