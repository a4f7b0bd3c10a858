//! What came of a test's run.

use crate::abi::{ItemError, Part, Parts, Signature};
use crate::host::imports::StandIn;
use crate::{FromColumn, Level, Result, Timestamp};

/// A row that would be a dead letter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowError {
    /// The row's place in the test's input.
    pub index: usize,
    /// The dead letter's `msg`.
    pub message: String,
    /// The dead letter's `class`.
    pub class: Option<String>,
    /// The dead letter's `stack`.
    pub stack: Option<String>,
}

impl RowError {
    pub(super) fn all_in(reply: &[Part]) -> Result<Vec<Self>> {
        let errors = Parts(reply).find("errors").map(Part::values::<ItemError<'_>>).transpose()?;
        let owned = |error: ItemError<'_>| Self {
            index: error.index as usize,
            message: error.message.to_owned(),
            class: error.class.map(str::to_owned),
            stack: error.stack.map(str::to_owned),
        };
        Ok(errors.into_iter().flatten().map(owned).collect())
    }
}

/// The outputs, errors, log and counters of a [`Test`](super::Test).
///
/// As in a pipeline, what a row emitted before it failed is left out.
#[derive(Debug)]
pub struct Outcome {
    signature: Signature,
    input_timestamps: Vec<Option<Timestamp>>,
    reply: Vec<Part>,
    errors: Vec<RowError>,
    host: StandIn,
}

impl Outcome {
    pub(super) fn new(
        signature: Signature,
        input_timestamps: Vec<Option<Timestamp>>,
        reply: Vec<Part>,
        host: StandIn,
    ) -> Result<Self> {
        Ok(Self { signature, input_timestamps, errors: RowError::all_in(&reply)?, reply, host })
    }

    /// The main output. For a filter that is a `bool` for each row, and for a combine the one result.
    ///
    /// # Panics
    ///
    /// If `T` is not the output's type.
    #[track_caller]
    pub fn output<'a, T: FromColumn<'a>>(&'a self) -> Vec<T> {
        self.tagged("")
    }

    /// The output with this tag.
    ///
    /// # Panics
    ///
    /// If there is no such output, or `T` is not its type.
    #[track_caller]
    pub fn tagged<'a, T: FromColumn<'a>>(&'a self, tag: &str) -> Vec<T> {
        let Some(output) = self.signature.outputs.iter().find(|output| output.tag == tag) else {
            panic!("`{}` has no output tagged `{tag}`", self.signature.name);
        };
        assert_eq!(T::data_type(), output.data_type, "the output is not of the type that the test asks for");
        let values = self.column("out", tag).unwrap_or_default();
        match self.column::<i32>("parents", tag) {
            Some(parents) => values
                .into_iter()
                .zip(parents)
                .filter(|(_, parent)| self.keeps(*parent))
                .map(|(value, _)| value)
                .collect(),
            None => values,
        }
    }

    /// The event time of each value of an output, whether set or inherited. The main output's tag is `""`.
    pub fn timestamps(&self, tag: &str) -> Vec<Option<Timestamp>> {
        let parents = self.column("parents", tag).unwrap_or_else(|| {
            let values = Parts(&self.reply).find(&format!("out:{tag}")).map_or(0, Part::row_count);
            (0..self.input_timestamps.len() as i32).filter(|row| self.keeps(*row)).take(values).collect()
        });
        let own: Option<Vec<Timestamp>> = self.column("timestamps", tag);
        let kept = parents.into_iter().enumerate().filter(|(_, parent)| self.keeps(*parent));
        kept.map(|(index, parent)| match &own {
            Some(own) => Some(own[index]),
            None => self.input_timestamps[parent.max(-1 - parent) as usize],
        })
        .collect()
    }

    /// The rows that failed, in order.
    pub fn errors(&self) -> &[RowError] {
        &self.errors
    }

    /// Every line that was logged, from `setup` to `teardown`.
    pub fn logs(&self) -> &[(Level, String)] {
        &self.host.logs
    }

    /// A counter's total, which is 0 if nothing was added to it.
    pub fn counter(&self, name: &str) -> i64 {
        self.host.counters.get(name).copied().unwrap_or(0)
    }

    fn column<'a, T: FromColumn<'a>>(&'a self, prefix: &str, tag: &str) -> Option<Vec<T>> {
        let part = Parts(&self.reply).find(&format!("{prefix}:{tag}"))?;
        Some(part.values().expect("the SDK reads what it writes"))
    }

    /// A negative parent marks an output of `finish_bundle`, which is always kept.
    fn keeps(&self, parent: i32) -> bool {
        !usize::try_from(parent).is_ok_and(|row| self.errors.binary_search_by_key(&row, |error| error.index).is_ok())
    }
}
