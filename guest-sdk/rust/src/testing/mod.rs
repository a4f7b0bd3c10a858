//! Runs a function natively, through the same columns and hooks as in a pipeline.
//!
//! ```
//! use cofferdam_sdk::testing::Test;
//! use cofferdam_sdk::{Result, count, map};
//!
//! #[map]
//! fn parse(text: &str) -> Result<i64> {
//!     count("seen", 1);
//!     Ok(text.parse()?)
//! }
//!
//! let outcome = Test::of::<parse>().process(["1", "two", "3"]).unwrap();
//! assert_eq!(outcome.output::<i64>(), [1, 3]);
//! assert_eq!(outcome.errors()[0].index, 1);
//! assert_eq!(outcome.counter("seen"), 3);
//! ```

mod combine;
mod outcome;

use serde::Serialize;

pub use self::outcome::{Outcome, RowError};
use crate::abi::{Config, Dispatcher, Export, Kind, Part, Signature};
use crate::host::imports::StandIn;
use crate::{Data, Function, Result, Timestamp, Window};

/// One run of a function, from `setup` to `teardown`.
///
/// Unlike a pipeline, it converts nothing: rows must have the function's input type. A panic is not caught, so it
/// fails the test.
#[derive(Debug)]
#[must_use]
pub struct Test {
    function: Export,
    signature: Signature,
    config: Config,
    host: StandIn,
    timestamps: Vec<Option<Timestamp>>,
    windows: Vec<Option<Window>>,
}

/// Makes one call to a function that has been set up.
type Call<'a> = &'a mut dyn FnMut(&str, &[Part]) -> Result<Vec<Part>>;

impl Test {
    /// A run of `F`, which is a marked function's name or a marked type.
    pub fn of<F: Function>() -> Self {
        let signature = F::signature();
        let config = Config { function: signature.name.to_owned(), ..Config::default() };
        let (timestamps, windows) = (Vec::new(), Vec::new());
        Self { function: Export::of::<F>(), signature, config, host: StandIn::default(), timestamps, windows }
    }

    /// Sets an argument, as `fn.args` does.
    ///
    /// # Panics
    ///
    /// If `value` has no JSON form.
    #[track_caller]
    pub fn arg(mut self, name: &str, value: impl Serialize) -> Self {
        self.config.args.insert(name.to_owned(), serde_json::to_value(value).expect("an argument must fit JSON"));
        self
    }

    /// Grants a file, as `fn.files` does.
    pub fn file(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.host.files.insert(name.to_owned(), contents.into());
        self
    }

    /// Sets what a [`Partitions`](crate::Partitions) parameter gets.
    pub fn partitions(mut self, count: usize) -> Self {
        self.config.partitions = Some(count);
        self
    }

    /// Gives the first rows these timestamps. Any others have none.
    pub fn timestamps(mut self, timestamps: impl IntoIterator<Item = Timestamp>) -> Self {
        self.timestamps = timestamps.into_iter().map(Some).collect();
        self
    }

    /// Puts the first rows in these windows. Any others are in the global window.
    pub fn windows(mut self, windows: impl IntoIterator<Item = Window>) -> Self {
        self.windows = windows.into_iter().map(Some).collect();
        self
    }

    /// Runs the rows as one bundle. The error is that of a bad argument or a failed hook.
    ///
    /// # Panics
    ///
    /// If the function is a [`CombineFn`](crate::CombineFn), or `T` is not its input type.
    #[track_caller]
    pub fn process<T: Data>(mut self, rows: impl IntoIterator<Item = T>) -> Result<Outcome> {
        assert!(self.signature.kind != Kind::Combine, "a CombineFn is tested with `combine`");
        let rows = self.inputs(rows);
        self.timestamps.resize(rows.len(), None);
        self.windows.resize(rows.len(), None);
        let request = [
            Part::column("rows", &rows),
            Part::column("timestamps", &self.timestamps),
            Part::column("windows", &self.windows),
        ];
        self.run(|call| call("process", &request))
    }

    /// Combines the values as one group: each half is added to an accumulator of its own, and the two are merged.
    /// The error is that of a bad argument or of any hook but `add_input`.
    ///
    /// # Panics
    ///
    /// If the function is not a [`CombineFn`](crate::CombineFn), or `T` is not its input type.
    #[track_caller]
    pub fn combine<T: Data>(self, values: impl IntoIterator<Item = T>) -> Result<Outcome> {
        assert!(self.signature.kind == Kind::Combine, "only a CombineFn is tested with `combine`");
        let values = self.inputs(values);
        self.run(|call| combine::one_group(values, call))
    }

    #[track_caller]
    fn inputs<T: Data>(&self, values: impl IntoIterator<Item = T>) -> Vec<T> {
        assert_eq!(T::data_type(), self.signature.input, "the test's input is not of the function's type");
        values.into_iter().collect()
    }

    fn run(self, operations: impl FnOnce(Call<'_>) -> Result<Vec<Part>>) -> Result<Outcome> {
        let (reply, host) = self.host.serve(|| -> Result<_> {
            let mut dispatcher = Dispatcher::default();
            let mut call =
                |operation: &str, request: &[Part]| dispatcher.try_call(&[self.function], operation, request);
            let config = [Part::json("config", &self.config)];
            call("bind", &config)?;
            call("setup", &config)?;
            let reply = operations(&mut call)?;
            call("teardown", &[])?;
            Ok(reply)
        });
        Outcome::new(self.signature, self.timestamps, reply?, host)
    }
}
