//! A catalog that is only a folder, laid out as Iceberg's `HadoopCatalog` does.
//!
//! A table's metadata is `metadata/vN.metadata.json`. A commit creates the next such file, and fails if it exists, which
//! a disk and a bucket each decide in one step. `version-hint.text` only says where to start looking.

use std::io::Read;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::paths;
use iceberg::TableUpdate;
use iceberg::spec::TableMetadata;

use super::{Catalog, Outcome, Table};
use crate::files::{self, TableFiles};
use crate::grant::Reach;
use crate::library;
use crate::properties::Properties;

const HINT: &str = "version-hint.text";
/// The first is the one that is written. The others are compressed.
const SUFFIXES: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];
const MOST_METADATA_BYTES: u64 = 1 << 30;

pub struct HadoopCatalog {
    files: Arc<TableFiles>,
    /// The table's folder.
    location: String,
}

impl HadoopCatalog {
    pub fn new(files: Arc<TableFiles>) -> Result<Self> {
        let grant = &files.grant;
        let mut warehouse = grant.properties.require("warehouse")?.to_owned();
        if let Reach::Own { folder, .. } = &grant.reach
            && !warehouse.contains("://")
            && !warehouse.starts_with("file:")
        {
            if warehouse.starts_with("~/") {
                return Err(Error::invalid("only a shell expands `~`; write the path in full"));
            }
            warehouse = paths::resolved(&folder.join(&warehouse)).display().to_string();
        }
        let location = [warehouse.trim_end_matches('/'), &grant.name.namespace.join("/"), &grant.name.table].join("/");
        files.enter(&location, Properties::default())?;
        Ok(Self { files, location })
    }

    fn path(&self, name: &str) -> String {
        format!("{}/metadata/{name}", self.location)
    }

    fn find(&self, version: u64) -> Result<Option<String>> {
        for suffix in SUFFIXES {
            let path = self.path(&format!("v{version}{suffix}"));
            if self.files.find(&path)?.is_some() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    fn hinted(&self) -> Result<Option<String>> {
        let Some(hint) = self.files.find(&self.path(HINT))? else { return Ok(None) };
        // Another writer may be replacing it just now.
        let text = files::read_range(&hint, 0..hint.bytes.min(32)).unwrap_or_default();
        String::from_utf8_lossy(&text).trim().parse().map_or(Ok(None), |version| self.find(version))
    }

    fn listed(&self) -> Result<Option<String>> {
        let names = self.files.list(&self.path(""))?;
        let newest = names.iter().filter(|name| version_of(name).is_some()).max_by_key(|name| version_of(name));
        if newest.is_none() && names.iter().any(|name| name.ends_with(SUFFIXES[0])) {
            return Err(Error::invalid(format!("the table at {} belongs to another kind of catalog", self.location))
                .note("note", "only that catalog knows which of its metadata files is the current one"));
        }
        Ok(newest.map(|name| self.path(name)))
    }

    fn newest(&self) -> Result<Option<String>> {
        let hinted = self.hinted()?;
        let Some(mut newest) = hinted.map_or_else(|| self.listed(), |path| Ok(Some(path)))? else { return Ok(None) };
        while let Some(later) = self.find(next_version(&newest))? {
            newest = later;
        }
        Ok(Some(newest))
    }

    /// Returns false if another writer has taken that version.
    fn publish(&self, version: u64, metadata: &TableMetadata) -> Result<bool> {
        let text = serde_json::to_vec(metadata).map_err(Error::internal)?;
        let path = self.path(&format!("v{version}{}", SUFFIXES[0]));
        if self.find(version)?.is_some() || !self.files.write_new(&path, text.into())? {
            return Ok(false);
        }
        // Hadoop keeps a checksum beside a local file, and would find the new hint damaged.
        self.files.discard(&self.path(&format!(".{HINT}.crc")));
        // The commit has happened, and readers find it without the hint.
        let _ = self.files.write(&self.path(HINT), version.to_string().into());
        Ok(true)
    }
}

fn version_of(path: &str) -> Option<u64> {
    let name = path.rsplit('/').next()?.strip_prefix('v')?;
    SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)?.parse().ok())
}

fn next_version(path: &str) -> u64 {
    version_of(path).unwrap_or_default().wrapping_add(1)
}

impl Catalog for HadoopCatalog {
    fn files(&self) -> &Arc<TableFiles> {
        &self.files
    }

    fn load(&self) -> Result<Option<Table>> {
        let Some(path) = self.newest()? else { return Ok(None) };
        let bytes = self.files.read(&path)?;
        let parsed = if bytes.starts_with(&[0x1f, 0x8b]) {
            let text = flate2::read::GzDecoder::new(&bytes[..]).take(MOST_METADATA_BYTES);
            serde_json::from_reader(std::io::BufReader::new(text))
        } else {
            serde_json::from_slice(&bytes)
        };
        let metadata = parsed.map_err(|error| Error::invalid(format!("{path} is not JSON: {error}")))?;
        Table::new(metadata, path, &self.files).map(Some)
    }

    fn create(&self, planned: &TableMetadata) -> Result<()> {
        let placed = planned.clone().into_builder(None).set_location(self.location.clone()).build();
        if self.newest()?.is_none() {
            self.publish(1, &placed.map_err(Error::internal)?.metadata)?;
        }
        Ok(())
    }

    fn commit(&self, base: &Table, updates: Vec<TableUpdate>) -> Result<Outcome> {
        let refused =
            |error| Error::failed(format!("cannot change {}: {}", base.metadata_path, library::cause(&error)));
        let mut builder = TableMetadata::clone(&base.metadata).into_builder(Some(base.metadata_path.clone()));
        for update in updates {
            builder = update.apply(builder).map_err(refused)?;
        }
        let version = next_version(&base.metadata_path);
        if self.publish(version, &builder.build().map_err(refused)?.metadata)? {
            Ok(Outcome::Committed)
        } else {
            Ok(Outcome::Conflict(format!("another writer made version {version}")))
        }
    }
}
