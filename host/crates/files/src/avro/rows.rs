//! Batches from a container file's blocks.

use std::io;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, SchemaStore};
use arrow_schema::{ArrowError, SchemaRef};
use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::Batch;

use super::blocks::{Block, damage};
use super::extent::Measure;
use crate::read::tables::Batches;
use crate::storage::InputFile;

/// Decodes the blocks of one file, on any number of threads.
pub struct Decoders {
    pub file: InputFile,
    pub batch_rows: usize,
    /// That of the batches.
    pub schema: SchemaRef,
    written: AvroSchema,
    columns: Option<Vec<usize>>,
    measure: Measure,
    /// For a wide schema, building a decoder takes longer than decoding a block.
    idle: Mutex<Vec<Decoder>>,
}

impl Decoders {
    /// With no `columns`, it decodes all.
    pub fn new(file: &InputFile, written: AvroSchema, columns: Option<Vec<usize>>, batch_rows: usize) -> Result<Self> {
        let unusable = |cause: String| file.fault(format!("its schema cannot be used ({cause})"));
        let measure = Measure::new(&written.json_string).map_err(unusable)?;
        let first =
            row_decoder(written.clone(), columns.clone(), batch_rows).map_err(|error| unusable(error.to_string()))?;
        let schema = first.schema();
        Ok(Self { file: file.clone(), batch_rows, schema, written, columns, measure, idle: Mutex::new(vec![first]) })
    }

    /// The work is done as the batches are asked for.
    pub fn decode(self: &Arc<Self>, blocks: impl Iterator<Item = io::Result<Block>> + Send + 'static) -> Batches {
        let decoders = self.clone();
        let mut rows = Rows { blocks, data: Vec::new(), position: 0, left: 0 };
        Box::new(std::iter::from_fn(move || {
            decoders.next_batch(&mut rows).map_err(|error| decoders.file.failure(&error)).transpose()
        }))
    }

    fn next_batch(&self, rows: &mut Rows<impl Iterator<Item = io::Result<Block>>>) -> io::Result<Option<RecordBatch>> {
        let idle = sync::lock(&self.idle).pop();
        let mut decoder = match idle {
            Some(decoder) => decoder,
            None => row_decoder(self.written.clone(), self.columns.clone(), self.batch_rows).map_err(damage)?,
        };
        // One that fails is not used again, since its columns are left uneven.
        let batch = rows.next_batch(&mut decoder, &self.measure)?;
        sync::lock(&self.idle).push(decoder);
        Ok(batch)
    }
}

struct Rows<B> {
    blocks: B,
    /// The current block, which has so many rows `left` from `position` on.
    data: Vec<u8>,
    position: usize,
    left: u64,
}

impl<B: Iterator<Item = io::Result<Block>>> Rows<B> {
    fn next_batch(&mut self, decoder: &mut Decoder, measure: &Measure) -> io::Result<Option<RecordBatch>> {
        let mut batch_bytes = 0;
        while !decoder.batch_is_full() && batch_bytes < Batch::BYTES {
            let rest = &self.data[self.position..];
            if self.left > 0 {
                let values = measure.values(rest).map_err(io::Error::other)?;
                let length = decoder.decode(rest).map_err(damage)?;
                batch_bytes += length + values as usize * size_of::<u64>();
                self.position += length;
                self.left -= 1;
            } else if !rest.is_empty() {
                return Err(damage("a block has bytes after its last row"));
            } else if let Some(block) = self.blocks.next().transpose()? {
                self.left = block.rows;
                self.data = block.unpack()?;
                self.position = 0;
            } else {
                break;
            }
        }
        decoder.flush().map_err(damage)
    }
}

/// A decoder that takes one row at each call.
fn row_decoder(schema: AvroSchema, columns: Option<Vec<usize>>, batch_rows: usize) -> Result<Decoder, ArrowError> {
    let widened = with_nulls_in_unions(&schema);
    let mut schemas = SchemaStore::new();
    // Rows in a file do not name their schema, so any fingerprint will do.
    schemas.set(Fingerprint::Rabin(0), schema)?;
    let builder = || {
        widened
            .iter()
            .cloned()
            .fold(ReaderBuilder::new(), ReaderBuilder::with_reader_schema)
            .with_batch_size(batch_rows)
            .with_writer_schema_store(schemas.clone())
            .with_decoder_mode(DecoderMode::UnframedDatum)
    };
    // A column may use a named type that one left out defines. Then all are decoded.
    let narrow = columns.and_then(|columns| builder().with_projection(columns).build_decoder().ok());
    narrow.map_or_else(|| builder().build_decoder(), Ok)
}

/// The decoder cannot build an array or a map of `null`, but can one of a union, which is `any` just the same.
fn with_nulls_in_unions(schema: &AvroSchema) -> Option<AvroSchema> {
    let compact = schema.json_string.parse::<serde_json::Value>().ok()?.to_string();
    let mut widened = compact.clone();
    for key in ["items", "values"] {
        for null in [r#""null""#, r#"{"type":"null"}"#] {
            widened = widened.replace(&format!(r#""{key}":{null}"#), &format!(r#""{key}":["null","boolean","long"]"#));
        }
    }
    (widened != compact).then(|| AvroSchema::new(widened))
}
