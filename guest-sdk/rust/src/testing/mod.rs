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
mod reply;
mod restrictions;
mod session;
mod settings;
mod side_input;
mod steps;
mod timers;

use std::collections::BTreeMap;

pub use self::outcome::{Outcome, RowError};
use self::restrictions::Backlog;
use self::session::Session;
use self::settings::RowSettings;
use crate::abi::{Ability, Config, Export, Kind, Part, Signature};
use crate::host::imports::StandIn;
use crate::{Data, Function, Result, Timestamp, ensure, now};

/// One run of a function, from `setup` to `teardown`.
///
/// Unlike a pipeline, it converts nothing: rows must have the function's input type. A panic is not caught, so it
/// fails the test. The clock stands still and the watermark has not started, until a step after [`Outcome::then`]
/// moves them.
#[derive(Debug)]
#[must_use]
pub struct Test {
    function: Export,
    signature: Signature,
    config: Config,
    host: StandIn,
    rows: RowSettings,
    side_inputs: BTreeMap<String, Part>,
    allow_unknown_tags: bool,
    watermark: Timestamp,
    backlog: Backlog,
}

impl Test {
    /// A run of `F`, which is a marked function's name or a marked type.
    pub fn of<F: Function>() -> Self {
        let signature = F::signature();
        let config = Config { function: signature.name.to_owned(), ..Config::default() };
        Self {
            function: Export::of::<F>(),
            signature,
            config,
            host: StandIn { clock: Some(now()), ..StandIn::default() },
            rows: RowSettings::default(),
            side_inputs: BTreeMap::new(),
            allow_unknown_tags: false,
            watermark: Timestamp::MIN,
            backlog: Backlog::default(),
        }
    }

    /// Runs the rows as one bundle. The error is that of a bad argument, side input, tag or batch, or of a hook.
    ///
    /// Then the timers fire that are due already. A splittable DoFn is called until each restriction is finished or
    /// deferred.
    ///
    /// # Panics
    ///
    /// If the function is a [`CombineFn`](crate::CombineFn), `T` is not its input type, or a row lacks its key.
    #[track_caller]
    pub fn process<T: Data>(mut self, rows: impl IntoIterator<Item = T>) -> Result<Outcome> {
        assert!(self.signature.kind != Kind::Combine, "a CombineFn is tested with `combine`");
        let (rows, settings) = (self.inputs(rows), std::mem::take(&mut self.rows));
        if self.signature.key.is_some() || settings.keys.is_some() {
            let has_keys = settings.keys.as_ref().is_some_and(|keys| keys.row_count() == rows.len());
            assert!(has_keys, "the function takes a key, so the test must give one for each row");
        }
        let items = (0..rows.len()).map(|row| settings.item(row));
        if self.signature.abilities.contains(&Ability::Splittable) {
            assert!(settings.paged.is_empty(), "a test gives a splittable DoFn its lists whole, not in pages");
            let mut rows = items.zip(rows.chunks(1).map(|row| Part::column("rows", row)));
            return self.run(|session, backlog| rows.try_for_each(|(item, row)| backlog.add(session, item, row)));
        }
        let mut request = vec![Part::column("rows", &rows), Part::column("paged", &settings.paged)];
        request.extend(settings.keys.clone());
        self.run(|session, _| session.bundle("process", &Vec::from_iter(items), &request).map(drop))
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
        self.run(|session, _| combine::one_group(values, session))
    }

    #[track_caller]
    fn inputs<T: Data>(&self, values: impl IntoIterator<Item = T>) -> Vec<T> {
        assert_eq!(T::data_type(), self.signature.input, "the test's input is not of the function's type");
        values.into_iter().collect()
    }

    fn run(mut self, step: impl FnOnce(&mut Session, &mut Backlog) -> Result<()>) -> Result<Outcome> {
        let replies;
        (replies, self.host) = self.host.serve(|| {
            let mut session = Session::start(self.function, &self.config, &self.side_inputs)?;
            step(&mut session, &mut self.backlog)?;
            timers::fire_due(&mut session, &self.signature.timers, self.watermark)?;
            session.end()
        });
        let replies = replies?;
        self.signature.outputs = self.signature.bound_outputs(&self.config);
        for tag in replies.iter().flat_map(|reply| &reply.parts).filter_map(|part| part.label.strip_prefix("out:")) {
            let is_known = self.signature.outputs.iter().any(|output| output.tag == tag);
            ensure!(is_known || self.allow_unknown_tags, "the function emitted to the unknown tag `{tag}`");
        }
        Ok(Outcome::new(self, replies))
    }
}
