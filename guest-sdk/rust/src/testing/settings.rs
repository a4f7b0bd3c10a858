//! What a pipeline would give the function besides its rows.

use serde::Serialize;

use super::Test;
use crate::abi::{Ability, PageAddress, PagedList, Part};
use crate::host::imports::state::Item;
use crate::{Data, Pane, Timestamp, Window};

/// The settings that go row by row, and so serve one step.
#[derive(Debug, Default)]
pub struct RowSettings {
    timestamps: Vec<Timestamp>,
    windows: Vec<Window>,
    panes: Vec<Pane>,
    pub keys: Option<Part>,
    /// Each key as a column of its own.
    each_key: Vec<Part>,
    pub paged: Vec<PagedList>,
}

impl RowSettings {
    pub fn item(&self, row: usize) -> Item {
        Item {
            row,
            key: self.each_key.get(row).cloned(),
            window: self.windows.get(row).copied(),
            timestamp: self.timestamps.get(row).copied(),
            pane: self.panes.get(row).copied().unwrap_or_default(),
        }
    }
}

impl Test {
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
        self.rows.timestamps = timestamps.into_iter().collect();
        self
    }

    /// Puts the first rows in these windows. Any others are in the global window.
    pub fn windows(mut self, windows: impl IntoIterator<Item = Window>) -> Self {
        self.rows.windows = windows.into_iter().collect();
        self
    }

    /// Puts the first rows in these panes. Any others are in the default one.
    pub fn panes(mut self, panes: impl IntoIterator<Item = Pane>) -> Self {
        self.rows.panes = panes.into_iter().collect();
        self
    }

    /// Gives each row its key. Without this, all the rows of a stateful DoFn share one.
    ///
    /// # Panics
    ///
    /// If the function takes a [`Key`](crate::Key) of another type, or has neither a key nor state.
    #[track_caller]
    pub fn keys<K: Data>(mut self, keys: impl IntoIterator<Item = K>) -> Self {
        if self.signature.key.is_some() || !self.signature.abilities.contains(&Ability::State) {
            assert_eq!(Some(K::data_type()), self.signature.key, "the test's keys are not of the function's type");
        }
        let keys = Vec::from_iter(keys);
        self.rows.keys = Some(Part::column("keys", &keys));
        self.rows.each_key = keys.chunks(1).map(|key| Part::column("keys", key)).collect();
        self
    }

    /// Sets the time that [`now`](crate::now) gives, which is otherwise the time at which the test was made.
    pub fn clock(mut self, time: Timestamp) -> Self {
        self.host.clock = Some(time);
        self
    }

    /// Sets how many claims a [`Tracker`](crate::Tracker) grants in one call, which is otherwise 100.
    pub fn claims(mut self, most: u64) -> Self {
        self.backlog.claims = most;
        self
    }

    /// Gives a side input its rows, for all windows. Those of a dict or a multimap are `(key, value)` pairs.
    ///
    /// # Panics
    ///
    /// If the function has no such side input, or `T` is not the type of its rows.
    #[track_caller]
    pub fn side_input<T: Data>(mut self, name: &str, rows: impl IntoIterator<Item = T>) -> Self {
        let Some(input) = self.signature.side_inputs.iter().find(|input| input.name == name) else {
            panic!("`{}` has no side input `{name}`", self.signature.name);
        };
        assert_eq!(T::data_type(), (input.begin)().row_type(), "the test's side input is not of the function's type");
        self.side_inputs.insert(name.to_owned(), Part::column("rows", &Vec::from_iter(rows)));
        self
    }

    /// Lists the tags of a [`TaggedOutput`](crate::TaggedOutput), as the pipeline's `outputs` does.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.config.tags = Some(tags.into_iter().map(Into::into).collect());
        self
    }

    /// Drops what is emitted to a tag that is not listed, which would otherwise be an error.
    pub fn allow_unknown_tags(mut self) -> Self {
        self.allow_unknown_tags = true;
        self
    }

    /// Serves one row's [`Paged`](crate::Paged) field in these pages, in place of what the row holds.
    ///
    /// # Panics
    ///
    /// If the input has no such field, or `T` is not the type of its elements.
    #[track_caller]
    pub fn pages<T: Data>(mut self, row: usize, field: &str, pages: impl IntoIterator<Item = Vec<T>>) -> Self {
        assert!(self.signature.paged.contains(&field), "`{}` has no paged field `{field}`", self.signature.name);
        let position = self.signature.input.position_of_list(field, T::data_type());
        let (row, field) = (row as i32, position.expect("the test's pages are not of the field's type") as i32);
        let mut offset = 0;
        for page in pages {
            self.host.pages.insert(PageAddress { row, field, offset }, Part::column("values", &page));
            offset += page.len() as u64;
        }
        self.rows.paged.push(PagedList { row, field, length: offset as i64 });
        self
    }
}
