//! Each transform takes only some kinds of function, and gives them only some things. A [`Usage`] says which.

use cofferdam_data::row::Type;
use cofferdam_sandbox::{FunctionKind, Tags};

/// What a transform needs a function for.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub kinds: &'a [FunctionKind],
    /// The kind that inline code is run as.
    pub inline_kind: FunctionKind,
    /// What inline code gives, where only one type will do.
    pub inline_result: Option<&'a Type>,
    pub partitions: Option<usize>,
    pub tags: Option<&'a Tags>,
    /// The row's fields are the function's in order, whatever their names.
    pub by_position: bool,
    /// A function of a bare timestamp gets the row's event time.
    pub takes_event_time: bool,
    /// An output need not be traced to its own row, but only to one with the same time, window and pane.
    pub allows_batches: bool,
}

impl<'a> Usage<'a> {
    pub const DO_FN: Self = Self::of(&[FunctionKind::Do, FunctionKind::Map, FunctionKind::FlatMap]);

    pub const fn of(kinds: &'a [FunctionKind]) -> Self {
        let inline_kind = kinds[0];
        Self {
            kinds,
            inline_kind,
            inline_result: None,
            partitions: None,
            tags: None,
            by_position: false,
            takes_event_time: false,
            allows_batches: false,
        }
    }
}
