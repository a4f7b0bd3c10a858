use super::{Bytes, Date, Decimal, Timestamp};

/// A value of the pipeline's `any` type. As a function's whole input or output, it is an open row: a map of fields.
///
/// ```
/// use cofferdam_sdk::Value;
///
/// /// Marks a row as seen, whatever other fields it has.
/// #[cofferdam_sdk::map]
/// fn mark_seen(mut row: Value) -> cofferdam_sdk::Result<Value> {
///     row.set("seen", true)?;
///     Ok(row)
/// }
///
/// let row = mark_seen(Value::from_iter([("user", "ann")])).unwrap();
/// assert_eq!(row.get("seen"), Some(&Value::Bool(true)));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of either width.
    Int(i64),
    /// A float of either width.
    Float(f64),
    /// Text.
    String(String),
    /// Binary data.
    Bytes(Bytes),
    /// An instant.
    Timestamp(Timestamp),
    /// A day.
    Date(Date),
    /// The exact number `units` × 10<sup>−`scale`</sup>.
    Decimal {
        /// The digits, without the point.
        units: i128,
        /// How many of the digits stand after the point.
        scale: u8,
    },
    /// Values in order.
    List(Vec<Value>),
    /// Keys and their values, in order. A struct is a map whose keys are strings.
    Map(Vec<(Value, Value)>),
}

impl Value {
    /// The named field, if this is a map that has it.
    pub fn get(&self, field: &str) -> Option<&Value> {
        let Self::Map(entries) = self else { return None };
        position(entries, field).map(|index| &entries[index].1)
    }

    /// Replaces the named field, or adds it at the end. It is an error if this is not a map.
    #[track_caller]
    pub fn set(&mut self, field: &str, value: impl Into<Value>) -> crate::Result<()> {
        let Self::Map(entries) = self else { crate::bail!("cannot set `{field}` on a value that is not a map") };
        match position(entries, field) {
            Some(index) => entries[index].1 = value.into(),
            None => entries.push((field.into(), value.into())),
        }
        Ok(())
    }

    /// Takes the named field out, if this is a map that has it.
    pub fn remove(&mut self, field: &str) -> Option<Value> {
        let Self::Map(entries) = self else { return None };
        position(entries, field).map(|index| entries.remove(index).1)
    }

    /// The bool, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The integer, if this is one.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The float, if this is one, or the nearest float to an integer.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            Self::Int(value) => Some(*value as f64),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The elements, if this is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(elements) = self { Some(elements) } else { None }
    }
}

fn position(entries: &[(Value, Value)], field: &str) -> Option<usize> {
    entries.iter().position(|(key, _)| key.as_str() == Some(field))
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, i32 => Int, i64 => Int, f32 => Float, f64 => Float, &str => String, String => String,
    &[u8] => Bytes, Bytes => Bytes, Timestamp => Timestamp, Date => Date,
}

impl<const SCALE: u8> From<Decimal<SCALE>> for Value {
    fn from(decimal: Decimal<SCALE>) -> Self {
        Self::Decimal { units: decimal.units(), scale: SCALE }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(elements: Vec<T>) -> Self {
        Self::List(elements.into_iter().map(Into::into).collect())
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}
