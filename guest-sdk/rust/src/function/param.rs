//! What a function can ask to know about a row, by taking a parameter of that type.

use serde::{Deserialize, Serialize};

use super::bundle::Bundle;
use crate::abi::{Ability, Part, Signature};
use crate::{Data, Error, FromColumn, Result, Row, Timestamp};

/// A parameter that a function may take after its row. The host sends only what some parameter asks for.
///
/// | Type | Gives |
/// |---|---|
/// | [`Timestamp`] | the row's event time; a row that has none fails |
/// | `Option<Timestamp>` | the row's event time, if it has one |
/// | [`Window`] | the row's window; a row in the global window fails |
/// | `Option<Window>` | the row's window, or none for the global one |
/// | [`Pane`](crate::Pane) | the firing of its window that the row came from |
/// | [`Key<K>`] | the row's key |
/// | [`Origin`] | a handle by which `finish_bundle` can name the row |
/// | [`Partitions`] | how many outputs a Partition transform has |
#[diagnostic::on_unimplemented(
    message = "the host cannot supply a parameter of type `{Self}`",
    note = "after its row, a function may take Timestamp, Window, an Option of either, Pane, Key, Origin or Partitions",
    note = "a side input needs `#[side_input(…)]`, and a context `#[setup_context]` or `#[bundle_context]`",
    note = "a plain function takes its arguments as `&Args`, and a DoFn takes them in `setup`"
)]
pub trait Param<'a>: Sized {
    /// What a bundle's values of this parameter are read from.
    #[doc(hidden)]
    type Source;

    #[doc(hidden)]
    fn declare(signature: &mut Signature);

    #[doc(hidden)]
    fn open(bundle: &Bundle<'a>) -> Result<Self::Source>;

    #[doc(hidden)]
    fn get(source: &Self::Source, row: usize) -> Result<Self>;
}

/// A [`Param`] that `process_batch` may take: the window that all its rows share, or the first row's [`Origin`].
#[diagnostic::on_unimplemented(
    message = "a batch has no one `{Self}`",
    note = "`process_batch` may take Window, Option<Window> or Origin"
)]
pub trait BatchParam<'a>: Param<'a> {}

impl BatchParam<'_> for Window {}
impl BatchParam<'_> for Option<Window> {}
impl BatchParam<'_> for Origin {}

/// A span of event time. A `map` or a `flat_map` that gives these is a [window function](crate#window-functions).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Row, Serialize, Deserialize)]
pub struct Window {
    /// The first instant in the window.
    pub start: Timestamp,
    /// The first instant after the window.
    pub end: Timestamp,
}

/// A row of the current bundle, whose timestamp and window an output of `finish_bundle` can inherit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    bundle: u64,
    row: i32,
}

impl Origin {
    /// How an output of that bundle's `finish_bundle` names this row.
    #[track_caller]
    pub(super) fn parent_at_end_of(self, bundle: u64) -> i32 {
        assert!(self.bundle == bundle, "an `Origin` is only good in the bundle that it came from");
        -1 - self.row
    }
}

/// A row's key: what the ParDo's `key` names, or else the key of the grouping before it.
///
/// `K` is a struct of the key's fields, or the one field's own type. It may borrow, as `Key<&str>` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key<K>(pub K);

/// How many outputs the Partition transform has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partitions(pub usize);

/// Makes `$type` a parameter that is read from an optional part, both as an `Option` and bare.
macro_rules! column_param {
    ($type:ty, $label:literal, $ability:expr, $if_null:literal) => {
        impl<'a> Param<'a> for Option<$type> {
            type Source = Option<<Self as Data>::Reader<'a>>;

            fn declare(signature: &mut Signature) {
                signature.require($ability);
            }

            fn open(bundle: &Bundle<'a>) -> Result<Self::Source> {
                bundle.request.find($label).map(Part::open::<Self>).transpose()
            }

            #[inline]
            fn get(column: &Self::Source, row: usize) -> Result<Self> {
                Ok(column.as_ref().and_then(|column| Self::read(column, row)))
            }
        }

        impl<'a> Param<'a> for $type {
            type Source = <Option<Self> as Param<'a>>::Source;

            fn declare(signature: &mut Signature) {
                signature.require($ability);
            }

            fn open(bundle: &Bundle<'a>) -> Result<Self::Source> {
                <Option<Self> as Param>::open(bundle)
            }

            #[inline]
            #[track_caller]
            fn get(column: &Self::Source, row: usize) -> Result<Self> {
                match <Option<Self> as Param>::get(column, row)? {
                    Some(value) => Ok(value),
                    None => Err(Error::new($if_null)),
                }
            }
        }
    };
}

column_param!(Timestamp, "timestamps", Ability::Timestamps, "the row has no timestamp");
column_param!(Window, "windows", Ability::Windows, "the row is in the global window");

impl<'a, K: FromColumn<'a>> Param<'a> for Key<K> {
    type Source = K::Reader<'a>;

    fn declare(signature: &mut Signature) {
        signature.require(Ability::Keys);
        signature.keys_differ |= signature.key.replace(K::data_type()).is_some_and(|other| other != K::data_type());
    }

    fn open(bundle: &Bundle<'a>) -> Result<Self::Source> {
        bundle.request.require("keys")?.open::<K>()
    }

    #[inline(always)]
    fn get(keys: &Self::Source, row: usize) -> Result<Self> {
        Ok(Self(K::read(keys, row)))
    }
}

impl Param<'_> for Origin {
    type Source = u64;

    fn declare(_: &mut Signature) {}

    fn open(bundle: &Bundle<'_>) -> Result<u64> {
        Ok(bundle.serial)
    }

    #[inline]
    fn get(bundle: &u64, row: usize) -> Result<Self> {
        Ok(Self { bundle: *bundle, row: row as i32 })
    }
}

impl Param<'_> for Partitions {
    type Source = Self;

    fn declare(signature: &mut Signature) {
        signature.needs_partitions = true;
    }

    fn open(bundle: &Bundle<'_>) -> Result<Self> {
        bundle.partitions.map(Self).ok_or_else(|| Error::new("the number of partitions is unknown"))
    }

    #[inline]
    fn get(partitions: &Self, _: usize) -> Result<Self> {
        Ok(*partitions)
    }
}
