//! The part of a file sink that writes a [partitioned](crate::write::partitioned) table.

use std::sync::atomic::Ordering::Relaxed;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_data::window::Window;

use super::{FileSink, Settings};
use crate::parallel::in_parallel;
use crate::write::COMPRESSED_BLOCK_BYTES;
use crate::write::columns::Columns;
use crate::write::partitioned::{Piles, next_block};
use crate::write::ranges::Ranges;

impl FileSink {
    /// The first columns of `keyed` are the partition fields.
    pub fn write_partitioned(&self, keyed: &Batch) -> Result<()> {
        let Settings { encoding, schema, .. } = &self.settings;
        let piles = self.piles.as_ref().ok_or_else(|| Error::internal("a sink has no partitions"))?;
        if encoding.upfront.must_wait(schema) {
            sync::lock(&self.observed).observe(schema, &piles.without_keys(keyed))?;
        }
        piles.add(keyed)
    }

    /// Writes the files of all the rows that wait, and returns their endings.
    pub(super) fn finish_partitions(&self, piles: &Piles) -> Result<Vec<String>> {
        let Settings { encoding, schema, monitor, job, .. } = &self.settings;
        if piles.is_empty() {
            return Ok(Vec::new());
        }
        let mut learned = None;
        if encoding.upfront.must_wait(schema) {
            let mut observed = sync::lock(&self.observed);
            let columns = observed.columns(encoding.upfront, schema);
            if columns.schema.fields().is_empty() {
                return Err(Error::failed(
                    "the rows have only their partition fields, so their files would have no columns",
                ));
            }
            observed.announce(&columns, monitor);
            learned = Some(columns);
        }
        let written = in_parallel(piles.take(), job.memory.threads(), |pile| {
            let mut endings = Vec::new();
            piles.take_apart(pile, &mut |folder, batches| {
                endings.extend(self.write_partition(folder, batches, learned.as_ref())?);
                Ok(())
            })?;
            Ok::<_, Error>(endings)
        })?;
        Ok(written.into_iter().flatten().collect())
    }

    fn write_partition(
        &self,
        folder: &str,
        batches: &mut dyn Iterator<Item = Result<Batch>>,
        learned: Option<&Columns>,
    ) -> Result<Vec<String>> {
        let Settings { names, encoding, schema, job, .. } = &self.settings;
        let commit = self.is_continuous().then(|| self.commits.load(Relaxed) + 1);
        let endings =
            Vec::from_iter((0..names.shards).map(|shard| names.ending_in(folder, (Window::GLOBAL, shard), commit)));
        let mut encoders = Vec::new();
        for ending in &endings {
            let file = self.create(ending.clone())?;
            encoders.push(match file.encoder {
                Some(encoder) => encoder,
                None => (encoding.start)(learned.map_or(schema, |columns| &columns.schema), file.output)?,
            });
        }
        let block_bytes = encoding.block_bytes.max(COMPRESSED_BLOCK_BYTES).min(job.memory.work_bytes());
        let write = |shard: usize, batches: &mut dyn Iterator<Item = Result<Batch>>| {
            while let Some(mut block) = next_block(batches, block_bytes)? {
                job.check_running()?;
                if let Some(columns) = learned {
                    block = block.iter().map(|batch| columns.convert(batch)).collect::<Result<Vec<_>>>()?.concat();
                }
                encoders[shard].write(&block)?;
            }
            Ok::<_, Error>(())
        };
        if names.shards == 1 {
            write(0, batches)?;
        } else {
            let mut ranges = Ranges::new(&job.memory);
            while let Some(block) = next_block(batches, block_bytes)? {
                ranges.hold((), &Batch::concat(&block)?)?;
            }
            ranges.deal(names.shards, |(), shard, batch| write(shard, &mut std::iter::once(Ok(batch))))?;
        }
        for encoder in encoders {
            encoder.finish()?;
        }
        Ok(endings)
    }
}
