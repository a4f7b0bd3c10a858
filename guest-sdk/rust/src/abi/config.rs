//! What `bind` and `setup` are told, and the arguments in it.

use std::cell::Cell;

use serde::de::value::{self, MapDeserializer};
use serde::de::{DeserializeOwned, Error as _, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use crate::{Error, Result, bail};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Config {
    pub(crate) function: String,
    #[serde(default)]
    pub(crate) args: Map<String, Json>,
    pub(crate) partitions: Option<usize>,
    pub(crate) tags: Option<Vec<String>>,
}

impl Config {
    /// The arguments as an `A`, or an error that names the one at fault.
    pub(crate) fn args<A: DeserializeOwned>(&self) -> Result<A> {
        if let Some(names) = arg_names::<A>()
            && let Some(unknown) = self.args.keys().find(|name| !names.contains(&name.as_str()))
        {
            bail!("unknown argument `{unknown}`");
        }
        // Serde names a field that is missing, but not one whose value is bad.
        let current = Cell::new(None);
        let mut args = self.args.iter().map(|(name, value)| (name.as_str(), value));
        let entries = std::iter::from_fn(|| {
            let entry = args.next();
            current.set(entry.map(|(name, _)| name));
            entry
        });
        A::deserialize(MapDeserializer::new(entries)).map_err(|error: serde_json::Error| match current.get() {
            Some(name) => Error::new(format!("bad argument `{name}`: {error}")),
            None => Error::new(error.to_string().replacen("missing field", "missing argument", 1)),
        })
    }
}

/// The fields of `A`, or none if it is not a plain struct and so may take any argument.
pub fn arg_names<A: DeserializeOwned>() -> Option<&'static [&'static str]> {
    let mut probe = FieldNames(None);
    let _ = A::deserialize(&mut probe);
    probe.0
}

struct FieldNames(Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for &mut FieldNames {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(value::Error::custom("only the names are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = Some(fields);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
