//! Learned types let an `any` cross the boundary as a typed column, for one call.
//!
//! Reading and writing CBOR a value at a time is slow in an interpreter, and the values of one call mostly share a type.
//! So the sender may lay a part out in that type, and say so in a part whose label starts with `type:`.

use std::ops::Range;

use arrow_array::ArrayRef;
use cofferdam_data::base::{Result, text};
use cofferdam_data::row::Type;
use cofferdam_data::row::any::{self, WholeFloats};
use serde::Deserialize;

use super::{Declared, Outgoing};
use crate::{Function, Limits};

/// The type in which a guest has laid out one part of its reply.
pub struct Learned {
    pub ty: Type,
    pub whole_floats: WholeFloats,
}

impl Learned {
    pub fn parse(json: &[u8], declared: &Type) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Options {
            #[serde(default)]
            whole_as_integer: bool,
        }

        if json.len() > Limits::DOCUMENT_BYTES {
            return Err("the type is larger than 1 MiB".into());
        }
        let explain = |error: serde_json::Error| text::shorten(&error.to_string(), Limits::MESSAGE_BYTES).into_owned();
        let Declared { ty, .. } = serde_json::from_slice(json).map_err(explain)?;
        let Options { whole_as_integer } = serde_json::from_slice(json).map_err(explain)?;
        if !any::refines(&ty, declared) {
            return Err("the type differs from the binding's in more than its `any`s".into());
        }
        Ok(Self { ty, whole_floats: if whole_as_integer { WholeFloats::BecomeIntegers } else { WholeFloats::Stay } })
    }
}

/// The parts that send `rows` of `column`, which has type `ty`. `labels` has the column's label, and that of its type.
pub fn request_parts(
    function: &Function,
    [label, type_label]: [&'static str; 2],
    column: &ArrayRef,
    ty: &Type,
    rows: Range<usize>,
) -> Result<Vec<Outgoing>> {
    let learns = function.info.can("learned-types") && ty.has_any() && *column.data_type() == ty.to_arrow();
    if !learns {
        return Ok(vec![Outgoing::column(label, column, rows)]);
    }
    let (learned, column) = any::learn(&column.slice(rows.start, rows.len()), ty)?;
    let mut parts = vec![Outgoing::column(label, &column, 0..rows.len())];
    if learned != *ty {
        parts.push(Outgoing::document(type_label, &Declared::describe(&learned).to_string()));
    }
    Ok(parts)
}
