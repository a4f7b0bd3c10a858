//! What a function can ask to know about a row, by taking a parameter of that type.

use crate::abi::{Ability, Part, Parts, Signature};
use crate::{Data, Error, FromColumn, Result, Row, Timestamp};

/// A parameter that a function may take after its row. The host sends only what some parameter asks for.
///
/// | Type | Gives |
/// |---|---|
/// | [`Timestamp`] | the row's event time; a row that has none fails |
/// | `Option<Timestamp>` | the row's event time, if it has one |
/// | [`Window`] | the row's window; a row in the global window fails |
/// | `Option<Window>` | the row's window, or none for the global one |
/// | [`Origin`] | a handle by which `finish_bundle` can name the row |
/// | [`Partitions`] | how many outputs a Partition transform has |
#[diagnostic::on_unimplemented(
    message = "the host cannot supply a parameter of type `{Self}`",
    note = "after its row, a function may take Timestamp, Window, an Option of either, Origin or Partitions",
    note = "a plain function takes its arguments as `&Args`, and a DoFn takes them in `setup`"
)]
pub trait Param: Sized {
    #[doc(hidden)]
    fn declare(signature: &mut Signature);

    #[doc(hidden)]
    fn get(row: RowContext<'_, '_>) -> Result<Self>;
}

/// A span of event time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Row)]
pub struct Window {
    /// The first instant in the window.
    pub start: Timestamp,
    /// The first instant after the window.
    pub end: Timestamp,
}

/// A row of the current bundle, whose timestamp and window an output of `finish_bundle` can inherit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub(super) bundle: u64,
    pub(super) row: i32,
}

/// How many outputs the Partition transform has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partitions(pub usize);

/// All that is known about a bundle's rows besides their values.
pub struct Surroundings<'a> {
    pub(super) serial: u64,
    partitions: Option<usize>,
    timestamps: Option<<Option<Timestamp> as Data>::Reader<'a>>,
    windows: Option<<Option<Window> as Data>::Reader<'a>>,
}

impl<'a> Surroundings<'a> {
    pub(super) fn open(request: Parts<'a>, serial: u64, partitions: Option<usize>) -> Result<Self> {
        let timestamps = request.find("timestamps").map(Part::open::<Option<Timestamp>>).transpose()?;
        let windows = request.find("windows").map(Part::open::<Option<Window>>).transpose()?;
        Ok(Self { serial, partitions, timestamps, windows })
    }
}

#[derive(Clone, Copy)]
pub struct RowContext<'b, 'a> {
    pub(super) index: usize,
    pub(super) bundle: &'b Surroundings<'a>,
}

/// Makes `$type` a parameter that is read from an optional part, both as an `Option` and bare.
macro_rules! column_param {
    ($type:ty, $column:ident, $ability:expr, $if_null:literal) => {
        impl Param for Option<$type> {
            fn declare(signature: &mut Signature) {
                signature.require($ability);
            }

            #[inline]
            fn get(row: RowContext<'_, '_>) -> Result<Self> {
                Ok(row.bundle.$column.as_ref().and_then(|column| Self::read(column, row.index)))
            }
        }

        impl Param for $type {
            fn declare(signature: &mut Signature) {
                signature.require($ability);
            }

            #[inline]
            #[track_caller]
            fn get(row: RowContext<'_, '_>) -> Result<Self> {
                match <Option<Self> as Param>::get(row)? {
                    Some(value) => Ok(value),
                    None => Err(Error::new($if_null)),
                }
            }
        }
    };
}

column_param!(Timestamp, timestamps, Ability::Timestamps, "the row has no timestamp");
column_param!(Window, windows, Ability::Windows, "the row is in the global window");

impl Param for Origin {
    fn declare(_: &mut Signature) {}

    #[inline]
    fn get(row: RowContext<'_, '_>) -> Result<Self> {
        Ok(Self { bundle: row.bundle.serial, row: row.index as i32 })
    }
}

impl Param for Partitions {
    fn declare(signature: &mut Signature) {
        signature.needs_partitions = true;
    }

    #[inline]
    fn get(row: RowContext<'_, '_>) -> Result<Self> {
        row.bundle.partitions.map(Self).ok_or_else(|| Error::new("the number of partitions is unknown"))
    }
}
