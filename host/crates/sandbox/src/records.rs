//! Calls a function on Arrow record batches, for a program that has no windows, keys or state.
//!
//! A [`Processor`] takes columns that already have the function's types, and may stop partway through them. This module
//! converts the caller's columns, goes on until every row is done, and makes record batches of the results.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StructArray};
use arrow_schema::DataType;
use cofferdam_data::base::sync::on_guest_thread;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Field, Schema, Type, check_fit, column, convert_column, foreign};

use crate::wire::Declared;
use crate::{Function, FunctionKind, Output, Processor, Request, process_in_parts};

/// A function that is bound to record batches of one schema, with its own instance.
///
/// Each method blocks while the guest runs on a thread of its own, so the caller's thread may have any stack or runtime.
pub struct RecordFunction {
    function: Arc<Function>,
    processor: Processor,
    /// The Arrow type of a whole row of the caller's.
    row_type: DataType,
    /// The type of what the function is offered, which is a row or the value of its only column.
    offered: Type,
    takes_value: bool,
}

/// What a function made of one record batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct Called {
    /// The main output. A struct has a column for each field, and a value of any other type is the column `element`.
    /// So a filter gives its verdicts there.
    pub rows: RecordBatch,
    /// For each of `rows`, the position of the input row that it came from.
    pub parents: Vec<u32>,
    /// The other outputs, by tag.
    pub tagged: BTreeMap<String, RecordBatch>,
    /// The input rows that failed, by position.
    pub failures: Failures,
}

impl RecordFunction {
    /// Binds a function to rows of `schema`, which takes the place of [`Request::input`].
    ///
    /// A function's fields are filled from the columns of the same names. A function of one plain value takes a schema
    /// of one column. A CombineFn is refused, and so is a function that needs keys, state, side inputs, a restriction or
    /// a finalizer.
    pub fn bind(mut request: Request, schema: &arrow_schema::Schema) -> Result<Self> {
        let name = request.name.clone();
        let needs_engine = |what: &str| Error::invalid(format!("`{name}` needs {what}, which a record batch lacks"));
        if request.info.kind == FunctionKind::Combine {
            return Err(needs_engine("groups").help("use a `Combiner`"));
        }
        let mut fields = Vec::new();
        for field in schema.fields() {
            fields.push(Field::new(field.name(), foreign::type_of(field, false)?));
        }
        let wanted = request.info.input.as_ref().map(|input| &input.ty);
        let takes_row = matches!(wanted, None | Some(Type::Struct(_) | Type::Map(..) | Type::Any));
        let takes_value = !takes_row && fields.len() == 1;
        let offered = if takes_value { fields.remove(0).ty } else { Type::Struct(fields.into()) };
        request.input = offered.clone();
        let lack = |what: &str| needs_engine(what).help("use a `Processor`");
        let function = on_guest_thread(|| Function::bind_alone(request, lack, |refusal| refusal.of_component(&name)))?;
        check_input(&offered, function.input())
            .map_err(|reason| Error::invalid(format!("the rows do not suit `{name}`: {reason}")))?;
        let processor = Processor::new(function.clone());
        Ok(Self { function, processor, row_type: DataType::Struct(schema.fields().clone()), offered, takes_value })
    }

    /// Calls the function on every row. A row that does not fit the function's types fails, and is not sent.
    ///
    /// The results are all held in memory. [`Limits::output`](crate::Limits::output) bounds those of each row, so the
    /// size of `batch` bounds their sum.
    pub fn call(&mut self, batch: &RecordBatch) -> Result<Called> {
        on_guest_thread(|| self.call_here(batch))
    }

    /// Runs the function's teardown. Dropping it skips that.
    pub fn close(mut self) -> Result<()> {
        on_guest_thread(|| self.processor.close())
    }

    fn call_here(&mut self, batch: &RecordBatch) -> Result<Called> {
        let (values, mut failures) = self.convert(batch)?;
        let fitting = Batch::rows_except(batch.num_rows(), failures.iter().map(|(row, _)| *row));
        let input = Batch::new(vec![column::take_or_share(&values, &fitting)?], fitting.len());
        let mut pieces: Vec<Vec<Output>> = self.function.outputs().iter().map(|_| Vec::new()).collect();
        for processed in process_in_parts(&input, &fitting, |rows| self.processor.process(rows)) {
            let processed = processed?;
            failures.extend(processed.failures);
            for (pieces, output) in pieces.iter_mut().zip(processed.outputs) {
                pieces.push(output);
            }
        }
        failures.sort_by_key(|(row, _)| *row);

        let main_type = self.function.result_type();
        let main = Output::concat(main_type, pieces.remove(0))?;
        let mut tagged = BTreeMap::new();
        for (info, pieces) in self.function.outputs()[1..].iter().zip(pieces) {
            let output = Output::concat(&info.declared.ty, pieces)?;
            tagged.insert(info.tag.clone(), to_record_batch(&info.declared.ty, output.values)?);
        }
        Ok(Called { rows: to_record_batch(main_type, main.values)?, parents: main.parents, tagged, failures })
    }

    /// The rows as one column of the type that the function takes, and those of them that do not fit it.
    fn convert(&self, batch: &RecordBatch) -> Result<(ArrayRef, Failures)> {
        let rows: ArrayRef = Arc::new(StructArray::from(batch.clone()));
        if *rows.data_type() != self.row_type {
            let name = &self.function.info.name;
            return Err(Error::invalid(format!("the batch has other columns than those that `{name}` was bound to")));
        }
        let Declared { ty, nulls } = self.function.input();
        let offered = if self.takes_value { batch.column(0) } else { &rows };
        let (adopted, unadopted) = foreign::adopt_each(offered, &self.offered)?;
        let (converted, unconverted) = convert_column(&adopted, ty)?;
        let mut failures = Failure::of_conversion_errors(unadopted);
        merge_failures(&mut failures, Failure::of_conversion_errors(unconverted));
        merge_failures(&mut failures, Failure::of_conversion_errors(nulls.check_column(ty, &converted)));
        Ok((converted, failures))
    }
}

/// Finds the mistakes that would make every row fail.
fn check_input(offered: &Type, wanted: &Declared) -> Result<(), String> {
    if let (Type::Struct(columns), Type::Struct(fields)) = (offered, &wanted.ty) {
        for (field, nulls) in fields.iter().zip(&wanted.nulls.children) {
            if nulls.forbidden && !columns.iter().any(|column| column.name == field.name) {
                return Err(format!("they have no column `{}`", field.name));
            }
        }
    }
    check_fit(offered, &wanted.ty)
}

fn to_record_batch(ty: &Type, values: ArrayRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(values.len()));
    let (fields, columns) = match ty {
        Type::Struct(fields) => (fields.clone(), Schema::columns_of(&values)?),
        _ => ([Field::new("element", ty.clone())].into(), vec![values]),
    };
    Ok(RecordBatch::try_new_with_options(foreign::schema_of(&Schema::Fixed(fields)), columns, &options)?)
}
