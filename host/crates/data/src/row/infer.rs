//! Infers a type from values, by widening it just enough for each value that is seen.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use indexmap::IndexMap;

use super::{Field, Type, Value, any, column};

/// The type of the values seen so far. Values that share no narrower type are `any`.
#[derive(Clone, Default)]
pub enum Inference {
    #[default]
    Unknown,
    /// Integers, and whether a float could hold each of them.
    Integer {
        exact: bool,
    },
    Scalar(Type),
    List(Box<Inference>),
    Struct(IndexMap<String, Inference>),
}

impl Inference {
    /// A map with more keys than this holds data in its keys, and is no struct.
    const MAX_FIELDS: usize = 2000;

    pub fn observe(&mut self, value: &Value) {
        self.observe_within(value, Type::MAX_DEPTH - 2);
    }

    /// As [`observe`](Self::observe), for each value of a column.
    pub fn observe_column(&mut self, values: &ArrayRef) {
        // A scalar type stays as it is while the values fit it, and that is quicker to check a column at a time.
        let seen = match self {
            Self::Scalar(ty) => Some(&*ty),
            _ => None,
        };
        if seen.zip(values.as_binary_opt()).is_some_and(|(ty, values)| any::narrow_to(values, ty).is_some()) {
            return;
        }
        let typed = values.as_binary_opt().and_then(|values| any::narrow_to(values, &Type::Int64));
        for value in column::values(typed.as_ref().unwrap_or(values)) {
            self.observe(&value);
        }
    }

    fn observe_within(&mut self, value: &Value, depth_left: usize) {
        use Inference::*;
        let is_small = matches!(value, Value::Int(number) if number.unsigned_abs() < 1 << 53);
        let fits_float = || is_small || value.clone().convert(&Type::Float64).is_ok();
        if matches!(self, Unknown) {
            *self = match value {
                Value::Null => Unknown,
                Value::Bool(_) => Scalar(Type::Bool),
                Value::Int(_) => Integer { exact: true },
                Value::Float(_) => Scalar(Type::Float64),
                Value::String(_) => Scalar(Type::String),
                Value::Bytes(_) => Scalar(Type::Bytes),
                Value::Timestamp(_) => Scalar(Type::Timestamp),
                Value::Date(_) => Scalar(Type::Date),
                Value::List(_) if depth_left > 0 => List(Box::default()),
                Value::Map(_) if depth_left > 0 => Struct(IndexMap::new()),
                Value::Decimal(_) | Value::List(_) | Value::Map(_) => Scalar(Type::Any),
            };
        }
        match (&mut *self, value) {
            (_, Value::Null)
            | (Scalar(Type::Any), _)
            | (Scalar(Type::Bool), Value::Bool(_))
            | (Scalar(Type::Float64), Value::Float(_))
            | (Scalar(Type::String), Value::String(_))
            | (Scalar(Type::Bytes), Value::Bytes(_))
            | (Scalar(Type::Timestamp), Value::Timestamp(_))
            | (Scalar(Type::Date), Value::Date(_)) => {}
            (Integer { exact }, Value::Int(_)) => *exact &= fits_float(),
            (Integer { exact: true }, Value::Float(_)) => *self = Scalar(Type::Float64),
            (Scalar(Type::Float64), Value::Int(_)) if fits_float() => {}
            (List(element), Value::List(items)) => {
                for item in items {
                    element.observe_within(item, depth_left - 1);
                }
            }
            (Struct(fields), Value::Map(entries)) => {
                for (key, value) in entries {
                    let Some(name) = key.as_str().filter(|_| fields.len() <= Self::MAX_FIELDS) else {
                        return *self = Scalar(Type::Any);
                    };
                    let index = fields.get_index_of(name).unwrap_or_else(|| fields.insert_full(name.into(), Unknown).0);
                    fields[index].observe_within(value, depth_left - 1);
                }
            }
            _ => *self = Scalar(Type::Any),
        }
    }

    pub fn finish(self) -> Type {
        match self {
            Inference::Unknown => Type::Any,
            Inference::Integer { .. } => Type::Int64,
            Inference::Scalar(ty) => ty,
            Inference::List(element) => Type::list(element.finish()),
            Inference::Struct(fields) if fields.is_empty() => Type::Any,
            Inference::Struct(fields) => {
                Type::Struct(fields.into_iter().map(|(name, seen)| Field::new(name, seen.finish())).collect())
            }
        }
    }
}
