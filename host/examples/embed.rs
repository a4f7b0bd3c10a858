//! Runs a sandboxed function over Arrow data, inside another program.
//!
//! After `./x guests`: `cargo run --release --example embed`

use std::error::Error;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use cofferdam::{ArrowStream, Collected, Function, Options, Pipeline, Transform};
use serde_json::json;

const UDFS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/dist/udfs.wasm");

#[cfg_attr(test, expect(dead_code))]
fn main() -> Result<(), Box<dyn Error>> {
    summarize()?.iter().for_each(|line| println!("{line}"));
    Ok(())
}

/// The bytes that each site section served, and the clicks that could not be parsed.
pub fn summarize() -> Result<Vec<String>, Box<dyn Error>> {
    let clicks = RecordBatch::try_from_iter([
        ("ts", Arc::new(Int64Array::from(vec![1, 2, 3, 4])) as ArrayRef),
        ("user", Arc::new(StringArray::from(vec!["u1", "u1", "u2", "u2"]))),
        ("url", Arc::new(StringArray::from(vec!["/shop/1", "/news/2", "/shop/3", "shop"]))),
        ("bytes", Arc::new(Int64Array::from(vec![100, 20, 3, 4000]))),
    ])?;

    let mut pipeline = Pipeline::new();
    let clicks = pipeline.read_arrow(to_stream(clicks))?;
    let parse = Transform::new("ParDo").set("fn", Function::new(UDFS, "parse_click"));
    let parsed = pipeline.apply(parse.input(&clicks).set("error_handling", json!({"output": "bad"})));
    let sum = Transform::new("CombinePerKey").set("key", "section").set("value", "bytes").set("fn", "sum");
    let totals = pipeline.apply(sum.input(&parsed));
    let (totals, dead) = (pipeline.collect(&totals), pipeline.collect(&parsed.output("bad")));
    pipeline.run(&Options::new())?;

    let mut lines = Vec::new();
    for batch in batches(&totals)? {
        let (sections, bytes) = (batch["section"].as_string::<i32>(), batch["bytes"].as_primitive::<Int64Type>());
        lines.extend((0..batch.num_rows()).map(|row| format!("{}: {} bytes", sections.value(row), bytes.value(row))));
    }
    lines.sort();
    for batch in batches(&dead)? {
        lines.extend(
            batch["class"].as_string::<i32>().iter().flatten().map(|class| format!("a click failed with {class}")),
        );
    }
    Ok(lines)
}

/// This and [`batches`] are all that ties the program's version of Arrow to Cofferdam.
#[expect(unsafe_code)]
pub fn to_stream(batch: RecordBatch) -> ArrowStream {
    let schema = batch.schema();
    let mut stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema)));
    // SAFETY: the pointer is to a valid stream of our own.
    unsafe { ArrowStream::from_raw((&raw mut stream).cast()) }
}

/// The rows that a run left.
#[expect(unsafe_code)]
pub fn batches(rows: &Collected) -> Result<Vec<RecordBatch>, Box<dyn Error>> {
    let mut stream = FFI_ArrowArrayStream::empty();
    // SAFETY: the pointer is to an empty stream of our own, which has nothing to release.
    unsafe { rows.take().ok_or("the job left no rows")?.move_to((&raw mut stream).cast()) };
    Ok(RecordBatchStreamReader::try_new(stream)?.collect::<Result<_, _>>()?)
}
