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

    /// The position of a struct's field, if it is a list of `element`.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn position_of_list(&self, name: &str, element: Self) -> Option<usize> {
        let Shape::Struct { fields } = &self.shape else { return None };
        let list = Shape::List { element: Box::new(element) };
        fields.iter().position(|field| field.name == name && field.data_type.shape == list)
    }

    pub(super) fn new(shape: Shape) -> Self {
        Self { shape, nullable: false }
    }

    pub(super) fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}
