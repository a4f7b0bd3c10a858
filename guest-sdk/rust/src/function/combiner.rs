//! The `add`, `merge` and `extract` operations.

use crate::abi::{ColumnWriter, Config, Instance, ItemErrors, Part, Parts, each_item, set_current_item};
use crate::column::{BytesWriter, ListReader, Writer};
use crate::{CombineFn, Error, FromColumn, Inputs, Result, accumulator};

const ACCUMULATOR: &str = "an accumulator";

#[doc(hidden)]
pub fn start_combine_fn<C: CombineFn>(config: &Config) -> Result<Box<dyn Instance>> {
    Ok(Box::new(Combiner(C::setup(config.args()?)?)))
}

struct Combiner<C>(C);

impl<C: CombineFn> Instance for Combiner<C> {
    fn run(&mut self, operation: &str, request: Parts<'_>) -> Option<Result<Vec<Part>>> {
        match operation {
            "add" => Some(self.add(request)),
            "merge" => Some(self.merge(request)),
            "extract" => Some(self.extract(request)),
            _ => None,
        }
    }

    fn teardown(&mut self) -> Result<()> {
        self.0.teardown()
    }
}

impl<C: CombineFn> Combiner<C> {
    fn add<'a>(&self, request: Parts<'a>) -> Result<Vec<Part>> {
        let groups = request.require("groups")?;
        let ListReader { offsets, elements } = groups.open::<Vec<C::Input<'a>>>()?;
        let mut inputs = Inputs::new(elements);
        let mut accumulators = ColumnWriter::with_capacity(groups.row_count());
        for group in 0..groups.row_count() {
            let mut accumulator = self.0.create();
            self.0.add_inputs(&mut accumulator, inputs.for_group(offsets.range(group)));
            set_current_item(None);
            self.store(accumulator, accumulators.next_slot())?;
        }
        Ok(reply(accumulators.finish("accumulators"), inputs.into_errors()))
    }

    fn merge(&self, request: Parts<'_>) -> Result<Vec<Part>> {
        let groups = request.require("groups")?;
        let ListReader { offsets, elements } = groups.open::<Vec<&[u8]>>()?;
        let mut accumulators = ColumnWriter::<BytesWriter>::with_capacity(groups.row_count());
        let errors = each_item(groups.row_count(), |group| {
            let slot = accumulators.next_slot();
            let encoded = offsets.range(group).map(|index| <&[u8]>::read(&elements, index));
            self.store(self.merge_all(encoded).inspect_err(|_| slot.push_filler())?, slot)
        });
        Ok(reply(accumulators.finish("accumulators"), errors))
    }

    fn extract(&self, request: Parts<'_>) -> Result<Vec<Part>> {
        let accumulators = request.require("accumulators")?;
        let encoded = accumulators.open::<&[u8]>()?;
        let mut results = ColumnWriter::with_capacity(accumulators.row_count());
        let errors = each_item(accumulators.row_count(), |index| {
            results.push(&self.0.extract(accumulator::decode(ACCUMULATOR, <&[u8]>::read(&encoded, index))?)?);
            Ok(())
        });
        Ok(reply(results.finish("out:"), errors))
    }

    /// Decodes one accumulator at a time, so that no more than two are in memory.
    fn merge_all<'a>(&self, mut encoded: impl Iterator<Item = &'a [u8]>) -> Result<C::Accumulator> {
        let first = encoded.next().ok_or_else(|| Error::new("there is nothing to merge"))?;
        let mut merged = accumulator::decode(ACCUMULATOR, first)?;
        for other in encoded {
            self.0.merge(&mut merged, accumulator::decode(ACCUMULATOR, other)?)?;
        }
        Ok(merged)
    }

    /// Fills the slot, even if encoding fails.
    fn store(&self, mut accumulator: C::Accumulator, slot: &mut BytesWriter) -> Result<()> {
        self.0.compact(&mut accumulator);
        slot.push_with(|bytes| accumulator::encode(ACCUMULATOR, &accumulator, bytes))
    }
}

fn reply(column: Part, errors: ItemErrors) -> Vec<Part> {
    std::iter::once(column).chain(errors.finish()).collect()
}
