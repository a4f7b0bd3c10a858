//! The schema and the partition spec that a run writes with. They stay valid if the table gets newer ones meanwhile, since
//! a file names its columns by id and its manifest names its spec.

use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Field;
use iceberg::spec::{NestedField, NestedFieldRef, PartitionSpecRef, SchemaRef, TableMetadata, Type as IcebergType};
use serde::{Deserialize, Serialize};

use super::partitions::Partitioner;
use crate::types;

pub struct Layout {
    pub metadata: Arc<TableMetadata>,
    pub schema: SchemaRef,
    pub spec: PartitionSpecRef,
    /// What holds each column.
    pub fields: Vec<Field>,
    pub partitioner: Partitioner,
    pub id: LayoutId,
}

/// Tells a later run how the rows in a checkpoint are laid out.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LayoutId {
    pub schema: i32,
    pub spec: i32,
    /// The same for two layouts that hold the same rows, whatever their ids.
    pub digest: u64,
}

impl Layout {
    pub fn current(metadata: &Arc<TableMetadata>) -> Result<Self> {
        Self::new(metadata, metadata.current_schema(), metadata.default_partition_spec())
    }

    /// None if the table has no such layout.
    pub fn earlier(metadata: &Arc<TableMetadata>, id: &LayoutId) -> Result<Option<Self>> {
        let found = metadata.schema_by_id(id.schema).zip(metadata.partition_spec_by_id(id.spec));
        let layout = found.map(|(schema, spec)| Self::new(metadata, schema, spec)).transpose()?;
        Ok(layout.filter(|layout| layout.id == *id))
    }

    fn new(metadata: &Arc<TableMetadata>, schema: &SchemaRef, spec: &PartitionSpecRef) -> Result<Self> {
        let columns = schema.as_struct().fields();
        if columns.is_empty() {
            return Err(Error::invalid("the table has no column"));
        }
        let fields = columns.iter().map(|column| types::field_of(column)).collect::<Result<_>>()?;
        let partitions = spec.fields().iter().map(|field| (schema.name_by_field_id(field.source_id), field.transform));
        let text = format!(
            "{} {:?}",
            describe_all(columns),
            Vec::from_iter(partitions.map(|(name, how)| (name, how.to_string())))
        );
        let digest = cofferdam_data::row::key::hash(text.as_bytes());
        Ok(Self {
            metadata: metadata.clone(),
            schema: schema.clone(),
            spec: spec.clone(),
            fields,
            partitioner: Partitioner::new(schema, spec)?,
            id: LayoutId { schema: schema.schema_id(), spec: spec.spec_id(), digest },
        })
    }

    pub fn columns(&self) -> &[NestedFieldRef] {
        self.schema.as_struct().fields()
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.metadata.properties().get(name).map(String::as_str)
    }
}

fn describe_all(columns: &[NestedFieldRef]) -> String {
    columns.iter().map(|column| describe(column)).collect()
}

fn describe(column: &NestedField) -> String {
    let ty = match &*column.field_type {
        IcebergType::Struct(record) => format!("struct {}", describe_all(record.fields())),
        IcebergType::List(list) => format!("list {}", describe(&list.element_field)),
        IcebergType::Map(map) => format!("map {}{}", describe(&map.key_field), describe(&map.value_field)),
        other => other.to_string(),
    };
    format!("({:?} {} {ty})", column.name, column.required)
}
