//! A column's type, which serializes to the ABI's JSON.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[doc(hidden)]
pub struct Type {
    #[serde(flatten)]
    shape: Shape,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Shape {
    Bool,
    Int32,
    Int64,
    Float32,
    Float64,
    Timestamp,
    Date,
    Decimal { scale: u8 },
    String,
    Bytes,
    Any,
    List { element: Box<Type> },
    Map { key: Box<Type>, value: Box<Type> },
    Struct { fields: Vec<Field> },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Field {
    name: &'static str,
    #[serde(flatten)]
    data_type: Type,
}

impl Type {
    pub fn of_fields(fields: Vec<(&'static str, Type)>) -> Self {
        let fields = fields.into_iter().map(|(name, data_type)| Field { name, data_type }).collect();
        Self::new(Shape::Struct { fields })
    }

    pub(super) fn new(shape: Shape) -> Self {
        Self { shape, nullable: false }
    }

    pub(super) fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}
