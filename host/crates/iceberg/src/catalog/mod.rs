//! A catalog says which metadata is a table's current one, and swaps that for another in one step.

mod auth;
mod hadoop;
mod rest;

use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::Binder;
use cofferdam_files::network;
use iceberg::spec::{
    MAIN_BRANCH, PartitionField, PrimitiveType, SnapshotReference, SnapshotRetention, TableMetadata, Transform,
};
use iceberg::{Runtime, TableIdent, TableUpdate};
use serde_json::Value as Json;

use self::hadoop::HadoopCatalog;
use self::rest::RestCatalog;
pub use self::rest::check as check_rest;
use crate::files::TableFiles;
use crate::grant::Grant;
use crate::library;
use crate::properties::CatalogType;

/// The place of one table in a catalog.
pub trait Catalog: Send + Sync {
    fn files(&self) -> &Arc<TableFiles>;

    /// None if there is no such table.
    fn load(&self) -> Result<Option<Table>>;

    /// Makes a table with the schema, partitions and properties of `planned`, unless there is one.
    fn create(&self, planned: &TableMetadata) -> Result<()>;

    /// Applies `updates`, if the table's main branch is still where it is in `base`.
    fn commit(&self, base: &Table, updates: Vec<TableUpdate>) -> Result<Outcome>;
}

pub enum Outcome {
    Committed,
    /// Another writer came first.
    Conflict(String),
    /// The reply was lost, so only the table can tell.
    Unknown(String),
}

/// The catalog that a transform's settings name. Nothing is sent yet.
pub fn bind(binder: &Binder<'_>, settings: Settings<'_>, access: Access) -> Result<Arc<dyn Catalog>> {
    let grant = Grant::find(binder, settings, access)?;
    let files = TableFiles::new(grant, &binder.monitor, binder.job);
    let open = || -> Result<Arc<dyn Catalog>> {
        Ok(match files.grant.properties.catalog_type()? {
            CatalogType::Rest => Arc::new(RestCatalog::new(files.clone())?),
            CatalogType::Hadoop => Arc::new(HadoopCatalog::new(files.clone())?),
        })
    };
    let catalog = open().map_err(|error| error.at(settings.get("catalog_properties").unwrap_or(binder.config).span))?;
    files.renewal.ask(&catalog);
    Ok(catalog)
}

/// A table as it was when it was loaded.
pub struct Table {
    pub metadata: Arc<TableMetadata>,
    pub metadata_path: String,
    /// Its branches and tags, which the library keeps to itself.
    refs: Json,
    pub files: Arc<TableFiles>,
    /// The files renew their credentials there, but cannot own what owns them.
    _catalog: Option<Arc<dyn Catalog>>,
}

impl Table {
    fn new(metadata: Json, metadata_path: String, files: &Arc<TableFiles>) -> Result<Self> {
        let name = &files.grant.name;
        let version = &metadata["format-version"];
        if !matches!(version.as_u64(), Some(1..=3)) {
            return Err(Error::invalid(format!("{name} has the format version {version}, and only 1 to 3 are known")));
        }
        if !metadata["properties"]["encryption.key-id"].is_null() {
            return Err(Error::invalid(format!("{name} is encrypted, which is not supported")));
        }
        let refs = metadata["refs"].clone();
        let metadata: TableMetadata = serde_json::from_value(metadata).map_err(|error| {
            let cause = error.to_string().replace('\n', " ");
            Error::invalid(format!("cannot understand {metadata_path}: {cause}")).note(
                "note",
                "it breaks Iceberg's specification, or has a type such as `geometry` that is not supported",
            )
        })?;
        // The library spells a UUID in a manifest otherwise than the specification does.
        let is_uuid = |field: &&PartitionField| {
            let mut columns = metadata.schemas_iter().filter_map(|schema| schema.field_by_id(field.source_id));
            field.transform == Transform::Identity
                && columns.any(|column| *column.field_type == PrimitiveType::Uuid.into())
        };
        if let Some(field) = metadata.partition_specs_iter().flat_map(|spec| spec.fields()).find(is_uuid) {
            return Err(Error::invalid(format!(
                "{name} is partitioned by the UUID `{}`, which is not supported",
                field.name
            )));
        }
        Ok(Self {
            metadata: Arc::new(metadata),
            metadata_path,
            refs,
            files: files.clone(),
            _catalog: files.renewal.catalog(),
        })
    }

    fn reference(&self, name: &str) -> Option<SnapshotReference> {
        serde_json::from_value(self.refs[name].clone()).ok()
    }

    pub fn is_branch(&self, name: &str) -> bool {
        self.reference(name).is_some_and(|reference| reference.is_branch())
    }

    pub fn ref_names(&self) -> impl Iterator<Item = &String> {
        self.refs.as_object().into_iter().flat_map(|refs| refs.keys())
    }

    /// How long the main branch keeps its snapshots, which a commit must not change.
    pub fn retention(&self) -> SnapshotRetention {
        self.reference(MAIN_BRANCH).map_or(SnapshotRetention::branch(None, None, None), |main| main.retention)
    }

    /// The table as the library knows one.
    pub fn for_library(&self) -> Result<iceberg::table::Table> {
        let name = &self.files.grant.name;
        let runtime = Runtime::new(network::runtime()?);
        let built = TableIdent::from_strs(name.namespace.iter().chain([&name.table])).and_then(|identifier| {
            iceberg::table::Table::builder()
                .identifier(identifier)
                .metadata(self.metadata.clone())
                .file_io(library::file_io(&self.files))
                .runtime(runtime)
                .build()
        });
        built.map_err(|error| Error::failed(format!("cannot use {name}: {}", library::cause(&error))))
    }
}
