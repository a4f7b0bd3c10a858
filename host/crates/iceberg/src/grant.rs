//! Who says where a table is: the transform's own settings, or on a server the operator's connection.
//!
//! A connection allows some tables by name. A table's metadata is full of paths, which anyone who can write to it may
//! have chosen. So a tenant may touch only files inside the table's own folder, and that must lie in the connection's
//! `locations`. No address is ever taken from a catalog's reply.

use std::path::PathBuf;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::resolver::Address;
use cofferdam_engine::tenancy::{Access, Connection, System};
use cofferdam_engine::transforms::Binder;
use cofferdam_files::storage::Bucket;

use crate::catalog;
use crate::name::TableName;
use crate::properties::{CatalogType, Properties, StorageOptions};

pub const KEYS: [&str; 6] =
    ["table", "catalog_name", "catalog_properties", "config_properties", "storage_options", "connection"];
const OWN_KEYS: [&str; 3] = ["catalog_properties", "config_properties", "storage_options"];
const LOCATIONS: &str = "locations";

pub struct Grant {
    pub name: TableName,
    pub properties: Properties,
    pub reach: Reach,
}

/// Which files may be touched.
pub enum Reach {
    /// Any that the user can. A relative warehouse starts at `folder`.
    Own { folder: PathBuf, storage_options: Vec<(Node, String)> },
    /// Those of a table that lies under one of these URLs.
    Granted { locations: Vec<String> },
}

impl Grant {
    pub fn find(binder: &Binder<'_>, settings: Settings<'_>, access: Access) -> Result<Self> {
        let table = settings.require("table")?;
        let name = TableName::parse(table)?;
        let connection = binder.resolver.connection_name(settings, &OWN_KEYS)?;
        let what = format!("{} the Iceberg table {name}", if access == Access::Read { "reading" } else { "writing" });
        let allows = |each: &Connection| each.allows(System::Iceberg, &name.to_string(), access);
        let address = binder.resolver.address(connection, &what, &allows).map_err(|error| error.at(table.span))?;
        let (properties, reach) = match address {
            Address::Granted { connection, .. } => of_connection(connection)?,
            Address::Own { folder } => {
                let mut storage_options = Vec::new();
                for (key, value) in settings.entries("storage_options")? {
                    storage_options.push((key.clone(), binder.text_or_secret(value)?));
                }
                (of_settings(binder, settings)?, Reach::Own { folder: folder.to_owned(), storage_options })
            }
        };
        properties.hide_secrets(&binder.job.secrets);
        Ok(Self { name, properties, reach })
    }
}

fn of_settings(binder: &Binder<'_>, settings: Settings<'_>) -> Result<Properties> {
    let mut properties = Properties::default();
    for (key, value) in settings.entries("config_properties")? {
        properties.set_from_hadoop(key.text()?, binder.text_or_secret(value)?).map_err(|error| error.at(key.span))?;
    }
    for (key, value) in settings.require("catalog_properties")?.entries()? {
        properties.set(key.text()?, binder.text_or_secret(value)?).map_err(|error| error.at(key.span))?;
    }
    Ok(properties)
}

fn of_connection(connection: &Connection) -> Result<(Properties, Reach)> {
    let mut properties = Properties::default();
    for (name, value) in connection.settings.iter().filter(|(name, _)| *name != LOCATIONS) {
        properties.set(name, value.clone())?;
    }
    let listed = connection.settings.get(LOCATIONS).map(String::as_str).or(properties.get("warehouse"));
    let locations: Vec<String> = listed.unwrap_or_default().split(',').map(|url| normal_form(url.trim())).collect();
    let is_bucket =
        |url: &String| url.strip_prefix("s3://").is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/'));
    if !locations.iter().all(is_bucket) {
        return Err(Error::invalid(format!(
            "the connection needs `{LOCATIONS}`, or a `warehouse`, such as s3://bucket/prefix, in which its tables lie"
        )));
    }
    Ok((properties, Reach::Granted { locations }))
}

pub fn check_connection(connection: &Connection) -> Result<()> {
    let (properties, _) = of_connection(connection)?;
    let mut options = properties.address("s3");
    options.extend(properties.credentials("s3"));
    Bucket::of_connection("s3", "bucket", &storage_connection(Vec::new(), options))?;
    match properties.catalog_type()? {
        CatalogType::Rest => catalog::check_rest(&properties),
        CatalogType::Hadoop => properties.require("warehouse").map(drop),
    }
}

/// A connection to S3, through which a tenant's files are reached.
pub fn storage_connection(allow: Vec<String>, settings: StorageOptions) -> Connection {
    Connection { name: String::new(), system: System::S3, allow, read_only: false, settings }
}

/// Whether `url` lies strictly inside one of `folders`.
pub fn is_inside(url: &str, folders: &[String]) -> bool {
    let url = normal_form(url);
    storage_connection(folders.to_vec(), StorageOptions::new()).allows(System::S3, &url, Access::Read)
}

/// Without a closing slash, and with Hadoop's schemes for S3 as the plain one.
pub fn normal_form(url: &str) -> String {
    match url.trim_end_matches('/').split_once("://") {
        Some(("s3a" | "s3n", rest)) => format!("s3://{rest}"),
        _ => url.trim_end_matches('/').to_owned(),
    }
}
