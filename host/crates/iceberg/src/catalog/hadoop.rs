//! A catalog that is only a folder, laid out as Iceberg's `HadoopCatalog` does.
//!
//! A table's metadata is `metadata/vN.metadata.json`. A commit creates the next such file, and fails if it exists, which
//! a disk and a bucket each decide in one step. `version-hint.text` only says where to start looking.
//!
//! Java's writer takes no such step. It writes a *draft* under a random name, sees that the version is free, and renames the
//! draft over whatever has come since. But the draft is there from before that look until after the rename. So a commit that
//! has made its file waits for the drafts that it can see to go, and stands only if the file is then still its own.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use cofferdam_data::base::{Error, Result};
use cofferdam_engine::paths;
use iceberg::TableUpdate;
use iceberg::spec::TableMetadata;
use uuid::Uuid;

use super::{Catalog, Outcome, Table};
use crate::files::{self, TableFiles};
use crate::grant::Reach;
use crate::library;
use crate::properties::Properties;

const HINT: &str = "version-hint.text";
/// The first is plain, and the second is written for a table that asks for gzip. The third is an older name for that.
const SUFFIXES: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];
const MOST_METADATA_BYTES: u64 = 1 << 30;
const CODEC: &str = "write.metadata.compression-codec";
/// A draft that is older than this was left by a writer that has lost its race, or died.
const LONGEST_RENAME: Duration = Duration::from_secs(30);
const DRAFT_POLL: Duration = Duration::from_millis(200);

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
        if newest.is_none() && names.iter().any(|name| name.ends_with(SUFFIXES[0]) && !is_draft(name)) {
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
        let (suffix, bytes) = encode(metadata)?;
        let path = self.path(&format!("v{version}{suffix}"));
        if self.find(version)?.is_some() || !self.files.write_new(&path, bytes.clone())? {
            return Ok(false);
        }
        self.wait_for_drafts(&path)?;
        if self.files.read(&path)? != bytes {
            return Ok(false);
        }
        // Hadoop keeps a checksum beside a local file, and would find the new hint damaged.
        self.files.discard(&self.path(&format!(".{HINT}.crc")));
        // The commit has happened, and readers find it without the hint.
        let _ = self.files.write(&self.path(HINT), version.to_string().into());
        Ok(true)
    }

    /// Waits until no writer of Java's can still replace the file at `written`. Ages go by the storage's own clock.
    fn wait_for_drafts(&self, written: &str) -> Result<()> {
        let started = Instant::now();
        for name in self.files.list(&self.path(""))?.iter().filter(|name| is_draft(name)) {
            let path = self.path(name);
            let Some(draft) = self.files.find(&path)? else { continue };
            let times = self.files.open(written)?.modified.zip(draft.modified);
            let age = times.and_then(|(now, drafted)| now.duration_since(drafted).ok()).unwrap_or_default();
            while age + started.elapsed() < LONGEST_RENAME && self.files.find(&path)?.is_some() {
                self.files.job.check_running()?;
                std::thread::sleep(DRAFT_POLL);
            }
        }
        Ok(())
    }
}

/// A version's suffix and contents. Writers race only if they pick the same name, so this follows the table as Java's does.
fn encode(metadata: &TableMetadata) -> Result<(&'static str, Bytes)> {
    let text = serde_json::to_vec(metadata).map_err(Error::internal)?;
    if !metadata.properties().get(CODEC).is_some_and(|codec| codec.eq_ignore_ascii_case("gzip")) {
        return Ok((SUFFIXES[0], text.into()));
    }
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&text).map_err(Error::internal)?;
    Ok((SUFFIXES[1], encoder.finish().map_err(Error::internal)?.into()))
}

fn is_draft(name: &str) -> bool {
    SUFFIXES.iter().filter_map(|suffix| name.strip_suffix(suffix)).any(|stem| Uuid::try_parse(stem).is_ok())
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
