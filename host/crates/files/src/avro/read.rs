//! `ReadFromAvro`: a container file's schema, and where its blocks start.

use std::io::BufReader;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow_avro::reader::read_header_info;
use arrow_schema::SchemaRef;
use cofferdam_data::base::Result;
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};

use super::blocks::Blocks;
use super::pieces::Runs;
use super::rows::Decoders;
use crate::read::tables::{self, Batches, Pieces, Table};
use crate::storage::{InputFile, Reader, Storage};

pub const READ_FROM_AVRO: TransformType =
    TransformType { name: "ReadFromAvro", keys: &[crate::read::KEYS, &Storage::KEYS], bind: bind_read };

const BUFFER_BYTES: usize = 64 << 10;

fn bind_read(binder: &mut Binder<'_>) -> Result<Outputs> {
    tables::bind::<Header>(binder)
}

struct Header(SchemaRef);

impl Table for Header {
    fn examine(file: &InputFile) -> Result<Self> {
        open(file, None, 1, Arc::default()).map(|(_, decoders)| Self(decoders.schema.clone()))
    }

    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn read(
        &self,
        file: &InputFile,
        _: usize,
        columns: Vec<usize>,
        batch_rows: usize,
        progress: &Arc<AtomicU64>,
    ) -> Result<Batches> {
        let (blocks, decoders) = open(file, self.projection(columns), batch_rows, progress.clone())?;
        Ok(decoders.decode(blocks))
    }

    fn pieces(
        &self,
        file: &InputFile,
        _: usize,
        columns: Vec<usize>,
        batch_rows: usize,
        progress: &Arc<AtomicU64>,
    ) -> Result<Pieces> {
        let (blocks, decoders) = open(file, self.projection(columns), batch_rows, progress.clone())?;
        Ok(Box::new(Runs::new(blocks, decoders)))
    }
}

impl Header {
    /// None if `columns` are all.
    fn projection(&self, columns: Vec<usize>) -> Option<Vec<usize>> {
        Some(columns).filter(|columns| columns.len() < self.0.fields().len())
    }
}

fn open(
    file: &InputFile,
    columns: Option<Vec<usize>>,
    batch_rows: usize,
    progress: Arc<AtomicU64>,
) -> Result<(Blocks<BufReader<Reader>>, Arc<Decoders>)> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file.open(progress)?);
    let header = read_header_info(&mut reader)
        .and_then(|header| Ok((header.writer_schema()?, header.compression()?, header.sync())));
    let (schema, codec, sync) =
        header.map_err(|error| file.fault(format!("it is not an Avro container file ({error})")))?;
    Ok((Blocks { reader, codec, sync }, Arc::new(Decoders::new(file, schema, columns, batch_rows)?)))
}
