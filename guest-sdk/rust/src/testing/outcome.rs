//! What came of a test's run.

use super::Test;
use super::reply::Reply;
use crate::abi::{ItemError, Part, Parts};
use crate::{FromColumn, Level, Result, Timestamp};

/// A row or a timer that would be a dead letter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowError {
    /// The row's place in the input of its step. For a timer, that of the row that set it.
    pub index: usize,
    /// The name of the timer, if it was a timer that failed.
    pub timer: Option<&'static str>,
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
            timer: None,
            message: error.message.to_owned(),
            class: error.class.map(str::to_owned),
            stack: error.stack.map(str::to_owned),
        };
        Ok(errors.into_iter().flatten().map(owned).collect())
    }
}

/// The outputs, errors, log and counters of a [`Test`].
///
/// As in a pipeline, what a row emitted before it failed is left out.
#[derive(Debug)]
pub struct Outcome {
    test: Test,
    replies: Vec<Reply>,
    errors: Vec<RowError>,
}

impl Outcome {
    pub(super) fn new(test: Test, replies: Vec<Reply>) -> Self {
        Self { test, errors: replies.iter().flat_map(|reply| reply.errors.clone()).collect(), replies }
    }

    /// The test again, for a further step with an outcome of its own.
    ///
    /// State, timers, deferred restrictions, the watermark and the clock carry over, and so do the settings that do
    /// not go row by row. The instance does not: as in a pipeline, nothing that matters may be kept in it.
    pub fn then(mut self) -> Test {
        self.test.host.logs.clear();
        self.test.host.counters.clear();
        self.test.host.pages.clear();
        self.test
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
        let Some(output) = self.test.signature.outputs.iter().find(|output| output.tag == tag) else {
            panic!("`{}` has no output tagged `{tag}`", self.test.signature.name);
        };
        assert_eq!(T::data_type(), output.data_type, "the output is not of the type that the test asks for");
        self.replies.iter().flat_map(|reply| reply.with_parents(tag)).map(|(value, _)| value).collect()
    }

    /// The event time of each value of an output, whether set or inherited. The main output's tag is `""`.
    pub fn timestamps(&self, tag: &str) -> Vec<Option<Timestamp>> {
        self.replies.iter().flat_map(|reply| reply.timestamps(tag)).collect()
    }

    /// The rows and timers that failed, in order.
    pub fn errors(&self) -> &[RowError] {
        &self.errors
    }

    /// Every line that was logged, from `setup` to `teardown`.
    pub fn logs(&self) -> &[(Level, String)] {
        &self.test.host.logs
    }

    /// A counter's total, which is 0 if nothing was added to it.
    pub fn counter(&self, name: &str) -> i64 {
        self.test.host.counters.get(name).copied().unwrap_or(0)
    }

    /// How many restrictions of a splittable DoFn are deferred.
    pub fn deferred(&self) -> usize {
        self.test.backlog.len()
    }

    /// The earliest of their watermarks. It is none if one has no estimate, and [`Timestamp::MAX`] if none is deferred.
    pub fn watermark(&self) -> Option<Timestamp> {
        self.test.backlog.watermark()
    }
}
