//! A function that is bound to rows of one schema, with the instances that no thread is using.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::{ArrayRef, BinaryArray, StructArray, new_null_array};
use arrow_schema::SchemaRef;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Field, Schema, Type, Value, column, convert_column, foreign};
use cofferdam_engine::library::{Library, Use};
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::transforms::call::{Call, Caller, fit};
use cofferdam_sandbox::{Combiner, Function, InstancePool, Output, process_in_parts};

use crate::input::Piece;

pub struct Binding {
    /// None for Python's values.
    arrow_schema: Option<SchemaRef>,
    schema: Schema,
    /// Whether the function reads each column. The others are not even converted.
    is_used: Vec<bool>,
    /// For each output, unless its rows are open.
    pub output_schemas: Vec<Option<SchemaRef>>,
    call: Call,
    /// The name that the caller knows it by, and its digest.
    label: Arc<str>,
    monitor: Arc<Monitor>,
    callers: Mutex<Vec<Caller>>,
    combiners: Mutex<Vec<Combiner>>,
}

/// What came of one piece. Positions are within the piece.
pub struct Processed {
    /// Each with its position among the function's outputs.
    pub outputs: Vec<(usize, Output)>,
    pub failures: Failures,
}

/// What a step of a CombineFn gave for its whole group, or why that failed.
pub type GroupResult<T> = std::result::Result<T, Failure>;

impl Binding {
    pub fn new(library: &Library, used: &Use, arrow_schema: Option<&SchemaRef>) -> Result<Self> {
        let columns = arrow_schema.map(|schema| &schema.fields()[..]).unwrap_or_default();
        let mut fields: Vec<Field> = Vec::new();
        for column in columns {
            if fields.iter().any(|known| known.name == *column.name()) {
                return Err(Error::invalid(format!("the data has two columns `{}`", column.name())));
            }
            // A type that has no counterpart matters only if the function reads the column.
            fields.push(Field::new(column.name(), foreign::type_of(column, false).unwrap_or(Type::Any)));
        }
        let schema = if arrow_schema.is_some() { Schema::Fixed(fields.into()) } else { Schema::Open };
        let call = library.bind(used, &schema)?;
        let mut output_schemas = Vec::new();
        for output in call.function.outputs() {
            if let Err(error) = FFI_ArrowSchema::try_from(output.declared.ty.to_arrow()) {
                return Err(Error::invalid(format!("Arrow cannot hold the function's results: {error}")));
            }
            let rows = Schema::of(&output.declared.ty);
            output_schemas.push((rows != Schema::Open).then(|| foreign::schema_of(&rows)));
        }
        let projection = call.projection(&schema);
        let is_used: Vec<bool> = schema.names().map(|name| projection.has(name)).collect();
        for (column, _) in columns.iter().zip(&is_used).filter(|(_, is_used)| **is_used) {
            foreign::type_of(column, false)?;
        }
        let digest = call.function.label.rsplit('@').next().unwrap_or_default();
        Ok(Self {
            label: format!("{}@{digest}", used.monitor.transform).into(),
            arrow_schema: arrow_schema.cloned(),
            schema,
            is_used,
            output_schemas,
            call,
            monitor: used.monitor.clone(),
            callers: Mutex::default(),
            combiners: Mutex::default(),
        })
    }

    pub fn takes(&self, schema: Option<&SchemaRef>) -> bool {
        self.arrow_schema.as_ref().map(|own| own.fields()) == schema.map(|schema| schema.fields())
    }

    pub fn function(&self) -> &Function {
        &self.call.function
    }

    pub fn process(&self, piece: &Piece) -> Result<Processed> {
        let (batch, positions, mut failures) = self.convert(piece)?;
        let mut outputs = Vec::new();
        let new_caller = || self.call.caller(&InstancePool::default());
        with_idle(&self.callers, new_caller, |caller| {
            for processed in process_in_parts(&batch, &positions, |rows| caller.process(rows)) {
                let processed = processed?;
                failures.extend(processed.failures);
                outputs.extend(processed.outputs.into_iter().enumerate());
            }
            Ok(())
        })?;
        Ok(Processed { outputs, failures: self.finish_failures(failures) })
    }

    /// Fails the rows for which a partition function has picked none of its partitions.
    pub fn check_indexes(&self, processed: &mut Processed, partitions: u64) -> Result<()> {
        let mut failures = Failures::new();
        for (_, output) in &mut processed.outputs {
            let mut kept = Vec::new();
            for (position, index) in (0..).zip(column::values(&output.values)) {
                if matches!(index, Value::Int(index) if (0..partitions).contains(&(index as u64))) {
                    kept.push(position);
                } else {
                    let failure = Failure::invalid(format!("the partition index {index} is outside [0, {partitions})"));
                    failures.push((output.parents[position as usize], failure));
                }
            }
            output.values = column::take_or_share(&output.values, &kept)?;
            output.parents = kept.iter().map(|&position| output.parents[position as usize]).collect();
        }
        merge_failures(&mut processed.failures, self.finish_failures(failures));
        Ok(())
    }

    /// The accumulators of a piece's rows, and the rows that joined none.
    pub fn add(&self, piece: &Piece) -> Result<(Vec<Vec<u8>>, Failures)> {
        let (batch, mut positions, mut failures) = self.convert(piece)?;
        let input = self.call.inputs().next().ok_or_else(|| Error::internal("a function has no input"))?;
        let (mut values, mut rejected) = fit(&input.gather(&batch)?, self.function().input())?;
        // An accumulator that met a bad value means nothing, so the others are added again.
        let accumulators = loop {
            let kept = Batch::rows_except(values.len(), rejected.iter().map(|(row, _)| *row));
            failures.extend(rejected.into_iter().map(|(row, failure)| (positions[row as usize], failure)));
            values = column::take_or_share(&values, &kept)?;
            positions = kept.iter().map(|&row| positions[row as usize]).collect();
            if values.is_empty() {
                break Vec::new();
            }
            let accumulators;
            (accumulators, rejected) = self.with_combiner(|combiner| combiner.add(&one_group(values.clone())?))?;
            if rejected.is_empty() {
                break accumulators_of(&accumulators);
            }
        };
        Ok((accumulators, self.finish_failures(failures)))
    }

    pub fn merge(&self, accumulators: &[Vec<u8>]) -> Result<GroupResult<Vec<u8>>> {
        let (merged, failures) = self.with_combiner(|combiner| match accumulators {
            [] => Ok((combiner.create()?, Failures::new())),
            _ => combiner.merge(&group_of(accumulators)?),
        })?;
        match self.finish_failures(failures).pop() {
            Some((_, failure)) => Ok(Err(failure)),
            None => accumulators_of(&merged).pop().map(Ok).ok_or_else(|| Error::internal("a merge gave nothing")),
        }
    }

    pub fn extract(&self, accumulator: &[u8]) -> Result<GroupResult<ArrayRef>> {
        let (result, failures) = self.with_combiner(|combiner| combiner.extract(&group_of(&[accumulator])?))?;
        Ok(self.finish_failures(failures).pop().map_or(Ok(result), |(_, failure)| Err(failure)))
    }

    /// Runs the teardown of each idle instance.
    pub fn close(&self) -> Result<()> {
        let callers = std::mem::take(&mut *sync::lock(&self.callers));
        for mut caller in callers {
            caller.close()?;
        }
        let combiners = std::mem::take(&mut *sync::lock(&self.combiners));
        for mut combiner in combiners {
            combiner.close()?;
        }
        Ok(())
    }

    fn with_combiner<T>(&self, work: impl FnOnce(&mut Combiner) -> Result<T>) -> Result<T> {
        with_idle(&self.combiners, || Combiner::new(self.call.function.clone()), work)
    }

    /// The rows that have a counterpart in the engine's types, the position of each, and the other rows.
    fn convert(&self, piece: &Piece) -> Result<(Batch, Vec<u32>, Failures)> {
        let rows = piece.rows.num_rows();
        let mut failures = piece.unreadable.clone();
        let mut adopt = |values: &ArrayRef, ty: &Type| -> Result<ArrayRef> {
            let (adopted, errors) = foreign::adopt_each(values, ty)?;
            merge_failures(&mut failures, Failure::of_conversion_errors(errors));
            Ok(adopted)
        };
        let mut columns = Vec::new();
        if piece.are_values {
            columns.push(piece.rows.column(0).clone());
        } else if self.schema == Schema::Open {
            let whole: ArrayRef = Arc::new(StructArray::from(piece.rows.clone()));
            let ty = foreign::type_of(&arrow_schema::Field::new("row", whole.data_type().clone(), true), false)?;
            columns.push(convert_column(&adopt(&whole, &ty)?, &Type::Any)?.0);
        } else {
            for ((field, values), is_used) in self.schema.fields().iter().zip(piece.rows.columns()).zip(&self.is_used) {
                columns.push(if *is_used {
                    adopt(values, &field.ty)?
                } else {
                    new_null_array(&field.ty.to_arrow(), rows)
                });
            }
        }
        let positions = Batch::rows_except(rows, failures.iter().map(|(row, _)| *row));
        let batch = match &piece.contexts {
            Some(contexts) => contexts.with_columns(columns),
            None => Batch::new(columns, rows),
        };
        Ok((if failures.is_empty() { batch } else { batch.take(&positions)? }, positions, failures))
    }

    /// The host's own messages quote values, and are not yet masked.
    fn finish_failures(&self, mut failures: Failures) -> Failures {
        failures.sort_by_key(|(row, _)| *row);
        for (_, failure) in &mut failures {
            failure.message = self.monitor.mask(&failure.message);
            failure.function = Some(self.label.clone());
        }
        failures
    }
}

/// Lends `work` an idle worker, or a new one. One whose work has failed is not kept.
fn with_idle<W, T>(idle: &Mutex<Vec<W>>, new: impl FnOnce() -> W, work: impl FnOnce(&mut W) -> Result<T>) -> Result<T> {
    let taken = sync::lock(idle).pop();
    let mut worker = taken.unwrap_or_else(new);
    let result = work(&mut worker)?;
    sync::lock(idle).push(worker);
    Ok(result)
}

fn one_group(values: ArrayRef) -> Result<ArrayRef> {
    Ok(column::list(column::offsets([values.len()])?, values, None)?)
}

fn group_of(accumulators: &[impl AsRef<[u8]>]) -> Result<ArrayRef> {
    // The array would panic past 2 GiB, where this gives an error.
    column::offsets(accumulators.iter().map(|accumulator| accumulator.as_ref().len()))?;
    one_group(Arc::new(BinaryArray::from_iter_values(accumulators)))
}

fn accumulators_of(group: &ArrayRef) -> Vec<Vec<u8>> {
    group.as_list::<i32>().value(0).as_binary::<i32>().iter().flatten().map(<[u8]>::to_vec).collect()
}
