//! The three ways to fail: an item, a call, the instance.

use std::cell::Cell;
use std::panic::Location;

use serde::Serialize;

use super::{ColumnWriter, Part};
use crate::{Data, Error, Result, Row};

thread_local! {
    static CURRENT_ITEM: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Says which row, value or group a panic would be about, so that the host finds it sooner.
#[inline(always)]
pub fn set_current_item(index: Option<usize>) {
    CURRENT_ITEM.set(index);
}

/// Why a call or an instance failed.
#[derive(Serialize)]
pub struct Failure<'a> {
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

impl<'a> Failure<'a> {
    pub fn of_error(error: &'a Error) -> Self {
        Self { message: error.message(), class: error.class(), stack: Some(error.stack()), index: None }
    }

    #[cfg_attr(not(any(test, target_arch = "wasm32")), expect(dead_code, reason = "a native panic just unwinds"))]
    pub fn of_panic(payload: &'a (dyn std::any::Any + Send), location: Option<&Location<'_>>) -> Self {
        let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref().map(String::as_str));
        Self {
            message: text.unwrap_or("the function panicked"),
            class: Some("panic"),
            stack: location.map(Location::to_string),
            index: CURRENT_ITEM.get(),
        }
    }
}

/// A row of the `errors` part.
#[derive(Row)]
pub struct ItemError<'a> {
    pub index: i32,
    pub message: &'a str,
    pub class: Option<&'a str>,
    pub stack: Option<&'a str>,
}

/// The items of a call that have failed so far.
#[derive(Default)]
pub struct ItemErrors {
    column: Option<ColumnWriter<<ItemError<'static> as Data>::Writer>>,
    last: Option<usize>,
}

impl ItemErrors {
    /// Items must come in order. Only an item's first error is kept.
    #[cold]
    pub fn push(&mut self, index: usize, error: Error) {
        if self.last.replace(index) == Some(index) {
            return;
        }
        let stack = error.stack();
        let row =
            ItemError { index: index as i32, message: error.message(), class: error.class(), stack: Some(&stack) };
        self.column.get_or_insert_with(|| ColumnWriter::with_capacity(0)).push(&row);
    }

    pub fn finish(self) -> Option<Part> {
        self.column.map(|column| column.finish("errors"))
    }
}

/// Runs items `0..count` in order, going on past those that fail.
#[inline(always)]
pub fn each_item(count: usize, mut run: impl FnMut(usize) -> Result<()>) -> ItemErrors {
    let mut errors = ItemErrors::default();
    for index in 0..count {
        set_current_item(Some(index));
        if let Err(error) = run(index) {
            errors.push(index, error);
        }
    }
    set_current_item(None);
    errors
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use serde_json::json;

    use super::*;
    use crate::testing::Test;
    use crate::{DoFn, FinishOutput, Origin};

    #[derive(Default)]
    struct Fragile;

    #[crate::do_fn]
    impl DoFn for Fragile {
        fn process(&mut self, number: i64, _origin: Origin) {
            assert!(number > 0, "{number} is too small");
        }

        fn finish_bundle(&mut self, _out: &mut FinishOutput<i64>) {
            panic!("at the end");
        }
    }

    fn failure(rows: [i64; 3], location: Option<&Location<'_>>) -> serde_json::Value {
        let payload = catch_unwind(|| Test::of::<Fragile>().process(rows).map(drop)).unwrap_err();
        serde_json::to_value(Failure::of_panic(&*payload, location)).unwrap()
    }

    #[test]
    fn a_panic_names_its_row_and_place() {
        let here = Location::caller();
        let stack = format!("{}:{}:{}", here.file(), here.line(), here.column());
        let expected = json!({"message": "0 is too small", "class": "panic", "stack": stack, "index": 1});
        assert_eq!(failure([1, 0, 2], Some(here)), expected);
    }

    #[test]
    fn a_panic_outside_a_row_names_none() {
        assert_eq!(failure([1, 2, 3], None), json!({"message": "at the end", "class": "panic"}));
    }
}
