use super::bundle::Bundle;
use crate::abi::{Ability, Signature};
use crate::{Data, FromColumn, Param, Result, Row};

/// Which firing of its window a row came from.
///
/// The default is the pane of a row that no grouping has fired: the first and the last, at an unknown time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pane {
    /// Whether the window had not fired before.
    pub is_first: bool,
    /// Whether the window will not fire again.
    pub is_last: bool,
    /// When it fired.
    pub timing: Timing,
    /// How many firings came before.
    pub index: i64,
    /// How many firings that were not early came before, or -1 if this one is early.
    pub nonspeculative_index: i64,
}

impl Default for Pane {
    fn default() -> Self {
        Self { is_first: true, is_last: true, timing: Timing::Unknown, index: 0, nonspeculative_index: 0 }
    }
}

/// When a [`Pane`] fired, going by the watermark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timing {
    /// Before the watermark reached the window's end.
    Early,
    /// As it did.
    OnTime,
    /// After it did.
    Late,
    /// No trigger fired it.
    Unknown,
}

impl Timing {
    /// Beam's name for it: `EARLY`, `ON_TIME`, `LATE` or `UNKNOWN`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Early => "EARLY",
            Self::OnTime => "ON_TIME",
            Self::Late => "LATE",
            Self::Unknown => "UNKNOWN",
        }
    }

    #[inline]
    fn named(name: &str) -> Self {
        [Self::Early, Self::OnTime, Self::Late].into_iter().find(|known| known.name() == name).unwrap_or(Self::Unknown)
    }
}

/// A row of the `panes` part.
#[derive(Row)]
pub struct PaneRow<'a> {
    is_first: bool,
    is_last: bool,
    timing: &'a str,
    index: i64,
    nonspeculative_index: i64,
}

impl From<Pane> for PaneRow<'_> {
    fn from(Pane { is_first, is_last, timing, index, nonspeculative_index }: Pane) -> Self {
        Self { is_first, is_last, timing: timing.name(), index, nonspeculative_index }
    }
}

impl<'a> Param<'a> for Pane {
    type Source = <PaneRow<'a> as Data>::Reader<'a>;

    fn declare(signature: &mut Signature) {
        signature.require(Ability::Panes);
    }

    fn open(bundle: &Bundle<'a>) -> Result<Self::Source> {
        bundle.request.require("panes")?.open::<PaneRow<'_>>()
    }

    #[inline]
    fn get(panes: &Self::Source, row: usize) -> Result<Self> {
        let PaneRow { is_first, is_last, timing, index, nonspeculative_index } = PaneRow::read(panes, row);
        Ok(Self { is_first, is_last, timing: Timing::named(timing), index, nonspeculative_index })
    }
}
