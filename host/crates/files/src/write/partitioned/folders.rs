//! Which folder a row goes to. Each name is `field=value`, and the value is escaped, so it can be neither `..` nor more than
//! one name.

use std::collections::BTreeMap;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::row::{Batch, Extension, Schema, Selector, Type, Value, column, json};
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::operator::Collection;
use cofferdam_engine::state::Groups;
use cofferdam_engine::transforms::Binder;

use crate::storage::partitions::folder_name;

pub const KEY: &str = "partition_by";

/// What file systems allow a name.
const MOST_NAME_BYTES: usize = 255;
/// With a table's own path and a file's name, this stays within the 1,024 bytes of a bucket's key.
const MOST_FOLDER_BYTES: usize = 700;
const MOST_FIELDS: usize = 16;

pub struct Partitioning {
    pub names: Vec<String>,
    fields: Vec<Selector>,
    /// Takes those fields out of the rows, since the folders have them.
    removal: Extension,
}

impl Partitioning {
    pub fn read(binder: &mut Binder<'_>, settings: Settings<'_>, input: &Collection) -> Result<Option<Self>> {
        let Some(node) = settings.get(KEY) else { return Ok(None) };
        if settings.flag("windowed_writes")? {
            return Err(node
                .error(format!("`{KEY}` cannot go with `windowed_writes`"))
                .help("add the window's start as a field with ExtractWindowingInfo, and partition by that"));
        }
        let nodes = node.distinct_names()?;
        if nodes.len() > MOST_FIELDS {
            return Err(node.expected(&format!("at most {MOST_FIELDS} fields")));
        }
        let fields = nodes.iter().map(|name| read_field(binder, input, name)).collect::<Result<_>>()?;
        let names: Vec<String> = nodes.iter().map(|name| name.text().map(str::to_owned)).collect::<Result<_>>()?;
        let removal = Extension::new(&input.schema, names.clone(), Schema::Fixed([].into()));
        if removal.schema != Schema::Open && removal.schema.fields().is_empty() {
            return Err(node.error("every field would be in a folder's name, which leaves none for the files"));
        }
        Ok(Some(Self { names, fields, removal }))
    }

    /// The rows as the files get them.
    pub fn rest(&self) -> &Schema {
        &self.removal.schema
    }

    pub fn rest_of(&self, batch: &Batch) -> Result<Batch> {
        self.removal.apply(batch, Vec::new())
    }

    pub fn keys_of(&self, batch: &Batch) -> Result<Batch> {
        Ok(Batch::new(self.fields.iter().map(|field| field.get(batch)).collect::<Result<_>>()?, batch.rows))
    }

    /// For each row, why it can have no folder.
    pub fn objections(&self, batch: &Batch) -> Result<Vec<Option<String>>> {
        let keys = self.keys_of(batch)?;
        let mut objections = vec![None; batch.rows];
        for rows in Groups::of(&keys, self.names.len(), false).iter() {
            if let Err(reason) = self.folder(&keys, rows[0]) {
                for &row in rows {
                    objections[row as usize] = Some(reason.clone());
                }
            }
        }
        Ok(objections)
    }

    /// The rows of each folder. The first columns of `keyed` are the partition fields.
    pub fn group(&self, keyed: &Batch) -> Result<BTreeMap<String, Vec<u32>>> {
        let mut folders = BTreeMap::<String, Vec<u32>>::new();
        for rows in Groups::of(keyed, self.names.len(), false).iter() {
            let folder = self.folder(keyed, rows[0]).map_err(|reason| {
                Error::failed(format!("cannot write a row: {reason}"))
                    .help("to keep going, add `error_handling: {output: bad}` to this sink's config")
            })?;
            // Values of an `any` can differ and still have one spelling, as 1 and "1" do.
            folders.entry(folder).or_default().extend(rows);
        }
        Ok(folders)
    }

    fn folder(&self, keyed: &Batch, row: u32) -> Result<String, String> {
        let mut names = Vec::with_capacity(self.names.len());
        for (field, values) in self.names.iter().zip(&keyed.columns) {
            let text = match column::value_at(values, row as usize) {
                Value::Null => None,
                value @ (Value::Bytes(_) | Value::List(_) | Value::Map(_)) => {
                    return Err(format!("`{field}` is of the kind {}, which cannot name a folder", value.kind()));
                }
                value => {
                    let mut text = Vec::new();
                    json::write_text(&value, &mut text);
                    Some(String::from_utf8_lossy(&text).into_owned())
                }
            };
            let name = folder_name(field, text.as_deref());
            if name.len() > MOST_NAME_BYTES {
                let bytes = text::thousands(name.len() as u64);
                return Err(format!(
                    "`{field}` would give a folder a name of {bytes} bytes, and {MOST_NAME_BYTES} is the most"
                ));
            }
            names.push(name);
        }
        let folder = names.join("/");
        if folder.len() > MOST_FOLDER_BYTES {
            return Err(format!("the names of its folders would have more than {MOST_FOLDER_BYTES} bytes in all"));
        }
        Ok(folder)
    }
}

fn read_field(binder: &mut Binder<'_>, input: &Collection, node: &Node) -> Result<Selector> {
    let name = node.text()?;
    let field = binder.field(input, node)?;
    let is_own = input.schema.names().any(|own| own == name) || (input.schema == Schema::Open && !name.contains('.'));
    if !is_own {
        return Err(node.error(format!("`{name}` is inside another field")).help("move it out with MapToFields"));
    }
    if name.is_empty() || name.starts_with(['.', '_']) {
        return Err(node
            .error(format!("readers would take a folder named after `{name}` for a hidden one"))
            .help("rename the field with MapToFields"));
    }
    if matches!(field.ty, Type::Bytes | Type::List(_) | Type::Map(..) | Type::Struct(_)) {
        return Err(node.error(format!("`{name}` is of the type {}, which cannot name a folder", field.ty)));
    }
    Ok(field)
}
