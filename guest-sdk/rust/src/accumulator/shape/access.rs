//! The insides of the tracer's sample containers.

use std::ops::Range;

use serde::Deserializer;
use serde::de::value::{Error, U32Deserializer};
use serde::de::{DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::Tracer;

pub struct Items<'t> {
    indices: Range<usize>,
    tracer: &'t mut Tracer,
}

impl<'t> Items<'t> {
    pub(super) fn exactly(count: usize, tracer: &'t mut Tracer) -> Self {
        Self { indices: 0..count, tracer }
    }

    /// One item shows a collection's shape. None ends a recursion.
    pub(super) fn sample(tracer: &'t mut Tracer) -> Self {
        Self::exactly(usize::from(!tracer.recurring), tracer)
    }
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(index) = self.indices.next() else { return Ok(None) };
        self.tracer.at(&index.to_string(), |tracer| seed.deserialize(tracer)).map(Some)
    }
}

impl<'de> MapAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.tracer.at("value", |tracer| seed.deserialize(tracer))
    }
}

pub struct Variant<'t> {
    pub(super) index: usize,
    pub(super) tracer: &'t mut Tracer,
}

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.index as u32))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.tracer)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.tracer.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        self.tracer.deserialize_struct("", fields, visitor)
    }
}
