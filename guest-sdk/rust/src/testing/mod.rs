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
mod settings;
mod side_input;

use std::collections::BTreeMap;

pub use self::outcome::{Outcome, RowError};
use crate::abi::{Config, Dispatcher, Export, Kind, PagedList, Part, Signature};
use crate::function::PaneRow;
use crate::host::imports::StandIn;
use crate::{Data, Function, Pane, Result, Timestamp, Window, ensure};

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
    panes: Vec<Pane>,
    keys: Option<Part>,
    side_inputs: BTreeMap<String, Part>,
    paged: Vec<PagedList>,
    allow_unknown_tags: bool,
}

/// Makes one call to a function that has been set up.
type Call<'a> = &'a mut dyn FnMut(&str, &[Part]) -> Result<Vec<Part>>;

impl Test {
    /// A run of `F`, which is a marked function's name or a marked type.
    pub fn of<F: Function>() -> Self {
        let signature = F::signature();
        let config = Config { function: signature.name.to_owned(), ..Config::default() };
        Self {
            function: Export::of::<F>(),
            signature,
            config,
            host: StandIn::default(),
            timestamps: Vec::new(),
            windows: Vec::new(),
            panes: Vec::new(),
            keys: None,
            side_inputs: BTreeMap::new(),
            paged: Vec::new(),
            allow_unknown_tags: false,
        }
    }

    /// Runs the rows as one bundle. The error is that of a bad argument, side input, tag or batch, or of a hook.
    ///
    /// # Panics
    ///
    /// If the function is a [`CombineFn`](crate::CombineFn), `T` is not its input type, or a row lacks its key.
    #[track_caller]
    pub fn process<T: Data>(mut self, rows: impl IntoIterator<Item = T>) -> Result<Outcome> {
        assert!(self.signature.kind != Kind::Combine, "a CombineFn is tested with `combine`");
        let rows = self.inputs(rows);
        self.timestamps.resize(rows.len(), None);
        self.windows.resize(rows.len(), None);
        self.panes.resize(rows.len(), Pane::default());
        let panes: Vec<_> = self.panes.drain(..).map(PaneRow::from).collect();
        let mut request = vec![
            Part::column("rows", &rows),
            Part::column("timestamps", &self.timestamps),
            Part::column("windows", &self.windows),
            Part::column("panes", &panes),
            Part::column("paged", &self.paged),
        ];
        if self.signature.key.is_some() {
            let keys = self.keys.take().filter(|keys| keys.row_count() == rows.len());
            request.push(keys.expect("the function takes a key, so the test must give one for each row"));
        }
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

    fn run(mut self, operations: impl FnOnce(Call<'_>) -> Result<Vec<Part>>) -> Result<Outcome> {
        let (reply, host) = self.host.serve(|| -> Result<_> {
            let mut dispatcher = Dispatcher::default();
            let mut call =
                |operation: &str, request: &[Part]| dispatcher.try_call(&[self.function], operation, request);
            let config = [Part::json("config", &self.config)];
            call("bind", &config)?;
            call("setup", &config)?;
            let side_inputs = [side_input::load_all(&self.signature, self.side_inputs, &mut call)?];
            let reply = operations(&mut |operation, request| call(operation, &[request, &side_inputs].concat()))?;
            call("teardown", &[])?;
            Ok(reply)
        });
        let reply = reply?;
        self.signature.outputs = self.signature.bound_outputs(&self.config);
        for tag in reply.iter().filter_map(|part| part.label.strip_prefix("out:")) {
            let is_known = self.signature.outputs.iter().any(|output| output.tag == tag);
            ensure!(is_known || self.allow_unknown_tags, "the function emitted to the unknown tag `{tag}`");
        }
        Outcome::new(self.signature, self.timestamps, reply, host)
    }
}
