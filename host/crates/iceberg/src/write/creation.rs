//! The table that is made if there is none: its columns, its partitions and its properties.

use std::collections::HashMap;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Type};
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::schema;
use iceberg::spec::{FormatVersion, PartitionSpec, Schema, SortOrder, TableMetadata, TableMetadataBuilder, Transform};

use super::admission::Given;
use crate::{library, types};

pub const KEYS: [&str; 3] = ["schema", "partition_fields", "table_properties"];

pub struct Creation {
    /// None if only the rows can tell.
    fields: Option<Vec<Field>>,
    partitions: Vec<PartitionField>,
    properties: HashMap<String, String>,
    version: FormatVersion,
}

struct PartitionField {
    node: Node,
    column: String,
    transform: Transform,
}

impl Creation {
    pub fn new(settings: Settings<'_>, given: &Given) -> Result<Self> {
        let declared = |node: &Node| match schema::parse(node)?.ty {
            Type::Struct(fields) if !fields.is_empty() => Ok(fields.to_vec()),
            _ => Err(node.expected("a mapping of the table's columns to their types")),
        };
        let listed = settings.get("partition_fields").map_or(&[][..], Node::one_or_many);
        let mut properties = super::text_map(settings, "table_properties")?;
        properties.remove("format-version");
        let versions = [("1", FormatVersion::V1), ("2", FormatVersion::V2), ("3", FormatVersion::V3)];
        let version = settings.get("table_properties").and_then(|node| node.get("format-version"));
        let creation = Self {
            fields: settings.read("schema", declared)?.or_else(|| given.fields()),
            partitions: listed.iter().map(PartitionField::parse).collect::<Result<_>>()?,
            properties,
            version: version.map_or(Ok(FormatVersion::V2), |node| node.choice("format version", &versions))?,
        };
        // A mistake should show in a check, which does not ask whether the table exists.
        if creation.columns().is_ok() {
            creation.plan()?;
        }
        Ok(creation)
    }

    fn columns(&self) -> Result<Schema> {
        let fields = self.fields.as_ref().ok_or_else(|| Error::invalid("the fields of its rows are not known"))?;
        if fields.is_empty() {
            return Err(Error::invalid("its rows have no field"));
        }
        let schema = Schema::builder().with_fields(types::columns_for(fields, &mut 0)?).build();
        schema.map_err(|error| Error::invalid(library::cause(&error)))
    }

    /// The new table's metadata, but for its location.
    pub fn plan(&self) -> Result<TableMetadata> {
        let schema = self.columns().map_err(|error| {
            error.prefixed("cannot create the table").help("give the table's columns and their types in `schema`")
        })?;
        let mut spec = PartitionSpec::builder(schema.clone());
        for field in &self.partitions {
            let column = &field.column;
            let Some(source) = schema.field_by_name(column) else {
                let known = schema.as_struct().fields().iter().map(|known| &known.name);
                return Err(field.node.error(format!("there is no field `{column}`")).suggest(column, known));
            };
            if field.transform.result_type(&source.field_type).is_err() {
                let ty = types::field_of(source)?.ty;
                return Err(field
                    .node
                    .error(format!("`{column}` is {ty}, which cannot be partitioned in this way"))
                    .help("give it another type in the reader's `schema`, or in this transform's"));
            }
            spec = spec
                .add_partition_field(column, field.name(), field.transform)
                .map_err(|error| field.node.error(library::cause(&error)))?;
        }
        let order = SortOrder::unsorted_order();
        let planned = spec
            .build()
            .and_then(|spec| {
                TableMetadataBuilder::new(schema, spec, order, String::new(), self.version, self.properties.clone())
            })
            .and_then(TableMetadataBuilder::build);
        Ok(planned
            .map_err(|error| Error::invalid(format!("cannot create the table: {}", library::cause(&error))))?
            .metadata)
    }

    /// Whether partitions were asked for, and the existing `table` has others.
    pub fn has_other_partitions(&self, table: &TableMetadata) -> bool {
        let schema = table.current_schema();
        let own = table.default_partition_spec().fields().iter();
        let own = own.map(|field| (schema.name_by_field_id(field.source_id), field.transform));
        let wanted = self.partitions.iter().map(|field| (Some(field.column.as_str()), field.transform));
        !self.partitions.is_empty() && !own.eq(wanted)
    }
}

impl PartitionField {
    /// Reads Beam's spelling, such as `day(ts)` or `bucket(id, 16)`.
    fn parse(node: &Node) -> Result<Self> {
        let text = node.text()?.trim();
        let Some((function, arguments)) = text.strip_suffix(')').and_then(|call| call.split_once('(')) else {
            return Ok(Self { node: node.clone(), column: text.to_owned(), transform: Transform::Identity });
        };
        let (column, count) =
            arguments.split_once(',').map_or((arguments, None), |(column, count)| (column, Some(count)));
        let count = count.map(|count| count.trim().parse::<i32>().ok().filter(|count| *count > 0));
        let transform = match (function.trim(), count) {
            ("year", None) => Transform::Year,
            ("month", None) => Transform::Month,
            ("day", None) => Transform::Day,
            ("hour", None) => Transform::Hour,
            ("void", None) => Transform::Void,
            ("bucket", Some(Some(count))) => Transform::Bucket(count as u32),
            ("truncate", Some(Some(width))) => Transform::Truncate(width as u32),
            _ => {
                return Err(node.expected("a partition field").help(
                    "write `f`, `year(f)`, `month(f)`, `day(f)`, `hour(f)`, `bucket(f, N)` or `truncate(f, N)`",
                ));
            }
        };
        Ok(Self { node: node.clone(), column: column.trim().to_owned(), transform })
    }

    /// As Iceberg's Java library names it.
    fn name(&self) -> String {
        match self.transform {
            Transform::Identity => self.column.clone(),
            Transform::Bucket(_) => format!("{}_bucket", self.column),
            Transform::Truncate(_) => format!("{}_trunc", self.column),
            Transform::Void => format!("{}_null", self.column),
            period => format!("{}_{period}", self.column),
        }
    }
}
