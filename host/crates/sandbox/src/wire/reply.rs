//! A reply holds what a guest returned. Its bytes are private to this module, and leave it only as a checked column or as
//! a document for a parser.

use std::fmt::Display;
use std::sync::LazyLock;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, Int32Array};
use cofferdam_data::base::text;
use cofferdam_data::failure::{Failure, FailureKind, Failures};
use cofferdam_data::row::{Field, Type, any};

use super::Outgoing;
use super::decode::{BYTES_PER_VALUE, ConversionError, decode};
use super::learned::Learned;
use crate::stop::{Reported, too_much_output};
use crate::{Host, Limits};

const MAX_PARTS: usize = 1024;

static ERRORS: LazyLock<Type> = LazyLock::new(|| {
    let texts = ["message", "class", "stack"].map(|name| Field::new(name, Type::String));
    Type::Struct([Field::new("index", Type::Int32)].into_iter().chain(texts).collect())
});

pub fn malformed(reason: impl Display) -> Failure {
    Failure::invalid(format!("the function's reply is malformed: {reason}"))
}

/// The parts that a call returned, still unchecked. Each is taken out as a checked value.
#[doc(hidden)]
pub struct Reply {
    parts: Vec<(String, u32, Vec<Vec<u8>>)>,
    bytes: usize,
    values_left: usize,
    limits: Limits,
    /// The failures that an adapter has found, in place of a part of `errors`.
    failures: Failures,
    is_ambiguous: bool,
}

impl Reply {
    pub fn new(parts: impl IntoIterator<Item = (String, u32, Vec<Vec<u8>>)>, limits: &Limits) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let bytes = parts.iter().flat_map(|(_, _, buffers)| buffers).map(Vec::len).sum();
        let values_left = limits.output / BYTES_PER_VALUE;
        Self { parts, bytes, values_left, limits: *limits, failures: Failures::new(), is_ambiguous: false }
    }

    /// What an SDK would reply with these results, so that an adapter's pass the same checks.
    pub(crate) fn of_values(values: &ArrayRef, parents: Option<Vec<u32>>, failures: Failures, limits: &Limits) -> Self {
        let part = |label, column: &dyn Array| {
            let Outgoing { rows, buffers, .. } = Outgoing::column(label, column, 0..column.len());
            (label.to_owned(), rows, buffers.iter().map(|buffer| buffer.to_vec()).collect())
        };
        let parents = parents.map(|parents| Int32Array::from_iter_values(parents.into_iter().map(|row| row as i32)));
        let parts = [part("out:", values)].into_iter().chain(parents.map(|parents| part("parents:", &parents)));
        Self { failures, ..Self::new(parts, limits) }
    }

    /// The reply of a command whose lines cannot be matched to their rows.
    pub(crate) fn ambiguous(limits: &Limits) -> Self {
        Self { is_ambiguous: true, ..Self::new([], limits) }
    }

    pub(crate) fn is_ambiguous(&self) -> bool {
        self.is_ambiguous
    }

    /// How much of the `output` limit the reply has used.
    pub fn bytes(&self) -> usize {
        self.bytes.max((self.limits.output / BYTES_PER_VALUE - self.values_left) * BYTES_PER_VALUE)
    }

    pub fn document(&mut self, label: &str) -> Option<Vec<u8>> {
        self.take(label).map(|(_, buffers)| buffers.into_iter().next().unwrap_or_default())
    }

    pub fn column(&mut self, label: &str, ty: &Type) -> Result<Option<ArrayRef>, Failure> {
        if self.parts.len() > MAX_PARTS {
            return Err(malformed(format!("it has more than {MAX_PARTS} parts")));
        }
        let Some((rows, buffers)) = self.take(label) else { return Ok(None) };
        decode(ty, rows as usize, buffers, &mut self.values_left).map(Some).map_err(|flaw| match flaw {
            ConversionError::Malformed(reason) => {
                malformed(format!("in `{label}`, {}", text::shorten(&reason, Limits::MESSAGE_BYTES)))
            }
            ConversionError::TooManyValues => too_much_output(&self.limits),
        })
    }

    /// As [`column`](Self::column), for a part that the guest may have laid out in a type that it has learned.
    pub fn results(&mut self, label: &str, declared: &Type) -> Result<Option<ArrayRef>, Failure> {
        let type_label = format!("type:{label}");
        let Some(json) = self.document(&type_label) else { return self.column(label, declared) };
        let Learned { ty, whole_floats } =
            Learned::parse(&json, declared).map_err(|reason| malformed(format!("in `{type_label}`, {reason}")))?;
        let Some(values) = self.column(label, &ty)? else { return Ok(None) };
        any::widen(&values, declared, whole_floats).map(Some).map_err(|error| malformed(error.message()))
    }

    /// The items, out of `count`, that the guest says have failed.
    pub fn errors(&mut self, count: usize, host: &dyn Host) -> Result<Failures, Failure> {
        let Some(errors) = self.column("errors", &ERRORS)? else { return Ok(std::mem::take(&mut self.failures)) };
        let columns = errors.as_struct().columns();
        let indices = columns[0].as_primitive::<Int32Type>();
        let is_in_range = |&index: &i32| usize::try_from(index).is_ok_and(|index| index < count);
        if indices.null_count() > 0
            || !indices.values().is_sorted_by(|a, b| a < b)
            || !indices.values().iter().all(is_in_range)
        {
            return Err(malformed(format!("the indexes of `errors` must rise, and be less than {count}")));
        }
        let failures = indices.values().iter().enumerate().map(|(row, &index)| {
            let [message, class, stack] = [1, 2, 3].map(|field| {
                let texts = columns[field].as_string::<i32>();
                texts.is_valid(row).then(|| texts.value(row).into())
            });
            let reported = Reported { message: message.unwrap_or_default(), class, stack, index: None, line: None };
            (index as u32, reported.into_failure(FailureKind::Error, host))
        });
        Ok(failures.collect())
    }

    /// The tag and row count of each output that has not been taken.
    pub fn other_outputs(&self) -> impl Iterator<Item = (&str, u32)> {
        self.parts
            .iter()
            .filter_map(|(label, rows, _)| Some((label.strip_prefix("out:")?, *rows)))
            .filter(|(_, rows)| *rows > 0)
    }

    fn take(&mut self, label: &str) -> Option<(u32, Vec<Vec<u8>>)> {
        let (_, rows, buffers) = self.parts.swap_remove(self.parts.iter().position(|part| part.0 == label)?);
        Some((rows, buffers))
    }
}
