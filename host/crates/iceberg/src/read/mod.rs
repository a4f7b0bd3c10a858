//! `ReadFromIceberg`. The table is loaded when the transform is bound, which fixes its [`snapshot`]. A [`scan`] lists the data
//! files that the [`filter`] leaves, and the [`source`] reads each [`data_file`], less its [`deletes`].

mod data_file;
mod deletes;
mod filter;
mod pruning;
mod scan;
mod snapshot;
mod source;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Schema};
use cofferdam_engine::operator::Predicate;
use cofferdam_engine::outage::Patience;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::{Binder, InferredSchema, Outputs};
use iceberg::spec::NestedFieldRef;

use self::source::TableSource;
use crate::catalog::{self, Table};
use crate::picks::Picks;
use crate::{grant, types};

pub const READ_FROM_ICEBERG: TransformType =
    TransformType { name: "ReadFromIceberg", keys: &[&grant::KEYS, &Picks::KEYS, &snapshot::KEYS, &["filter"]], bind };

impl InferredSchema for Table {}

/// What is read of a table.
pub struct Selection {
    /// Those of the output, followed by those that only the filter needs.
    columns: Vec<NestedFieldRef>,
    /// What holds each of them.
    fields: Vec<Field>,
    /// How many are in the output.
    width: usize,
    filter: Predicate,
}

impl Selection {
    fn output(&self) -> &[NestedFieldRef] {
        &self.columns[..self.width]
    }

    /// The position of a column, which is added if need be.
    fn add(&mut self, column: &NestedFieldRef) -> Result<usize> {
        if let Some(position) = self.columns.iter().position(|known| known.id == column.id) {
            return Ok(position);
        }
        self.fields.push(types::field_of(column)?);
        self.columns.push(column.clone());
        Ok(self.columns.len() - 1)
    }
}

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let picks = Picks::new(settings)?;
    let catalog = catalog::bind(binder, settings, Access::Read)?;
    let at = settings.require("table")?.span;
    let missing = || Error::invalid(format!("the catalog has no table {}", catalog.files().grant.name));
    let table =
        binder.environment.inferred_schemas.of_transform(binder.transform, || catalog.load()?.ok_or_else(missing));
    let table = table.map_err(|error| error.at(at))?;
    table.files.outage.be_patient(Patience::Bounded);
    let (snapshot, schema) = snapshot::choose(settings, &table)?;
    let columns = schema.as_struct().fields();
    picks.check(&Vec::from_iter(columns.iter().map(|column| column.name.as_str())), "the table has no column")?;
    let mut selection = Selection { columns: Vec::new(), fields: Vec::new(), width: 0, filter: Predicate::ALWAYS };
    for column in columns.iter().filter(|column| picks.has(&column.name)) {
        selection.add(column).map_err(|error| error.at(at).help("list it in `drop`"))?;
    }
    selection.width = selection.columns.len();
    let rows = Schema::Fixed(selection.fields.clone().into());
    if let Some(node) = settings.get("filter") {
        selection.filter = filter::parse(node.text()?, &schema, &mut selection).map_err(|error| error.at(node.span))?;
    }
    let batch_rows = binder.environment.batch_rows.min(rows.row_type().rows_at_once());
    let source = TableSource::new(table, snapshot, selection, batch_rows, binder);
    binder.source(rows, source).map(Outputs::from)
}
