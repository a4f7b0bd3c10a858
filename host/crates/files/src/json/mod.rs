//! `ReadFromJson` and `WriteToJson`: JSON Lines, an object on each line. An array of objects is read too.

mod fields;
pub mod read;
pub mod values;

use cofferdam_data::base::Result;
use cofferdam_data::row::json::ColumnWriter;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};

use super::write::{self, Encoding, Upfront};
use crate::storage::Storage;

pub const WRITE_TO_JSON: TransformType =
    TransformType { name: "WriteToJson", keys: &[write::KEYS, &Storage::KEYS, &["orient", "lines"]], bind: bind_write };

/// Beam's key for the layout, at its default.
fn check_orientation(settings: Settings<'_>) -> Result<()> {
    settings.read("orient", |node| node.choice("layout", &[("records", ())])).map(drop)
}

fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    check_orientation(settings)?;
    settings
        .read("lines", |node| if node.boolean()? { Ok(()) } else { Err(node.error("only JSON Lines is written")) })?;
    let start = |schema: &Schema| -> (Vec<u8>, write::Encode) {
        let schema = schema.clone();
        let encode = move |batch: &Batch, out: &mut Vec<u8>| {
            let rows = schema.rows(batch)?;
            let writer = ColumnWriter::new(&rows);
            for row in 0..batch.rows {
                writer.write(row, out);
                out.push(b'\n');
            }
            Ok(())
        };
        (Vec::new(), Box::new(encode))
    };
    write::bind(binder, settings, Encoding::of_lines(".json", Upfront::Nothing, start))
}
