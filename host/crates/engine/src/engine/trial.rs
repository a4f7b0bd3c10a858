//! One function by itself, in the same sandbox as in a pipeline, on lines of JSON.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failure, FailureKind, Failures};
use cofferdam_data::row::json::{self, ColumnWriter};
use cofferdam_data::row::{Batch, Type, Value, column};
use cofferdam_sandbox::{
    Combiner, Component, Function, FunctionKind, GrantedFiles, Limits, Observer, Processor, Refusal, Request, Tags,
};

use super::Options;
use crate::context::JobContext;
use crate::library::needs_pipeline;
use crate::monitor::Monitor;

pub struct Trial {
    pub component: PathBuf,
    /// A WASI command needs none.
    pub name: Option<String>,
    pub argv: Vec<String>,
    /// Whether a function with no SDK is called as a FlatMap would.
    pub is_flat_map: bool,
    pub args: Vec<(String, Value)>,
    pub files: Vec<(String, PathBuf)>,
    pub tags: Vec<String>,
    pub partitions: usize,
    pub limits: Limits,
}

pub enum Outcome {
    /// As JSON. One of a tagged output is under its tag.
    Row(String),
    /// Of the line with that number, or of a CombineFn's whole group.
    Failure(Option<usize>, Failure),
}

pub(super) type Tell<'a> = &'a dyn Fn(Outcome) -> Result<()>;

impl Trial {
    /// What its log lines go by.
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("command")
    }

    /// Returns what the function logged and counted. A CombineFn takes all lines as one group.
    pub fn run(
        &self,
        options: &Options,
        lines: impl Iterator<Item = Result<Vec<u8>>>,
        tell: Tell<'_>,
    ) -> Result<Arc<Monitor>> {
        let job = options.context();
        let monitor = Monitor::new(self.title(), job.clone());
        let function = self.bind(options, &job, monitor.clone()).map_err(Error::before_start)?;
        let read = |(number, line): (usize, Result<Vec<u8>>)| {
            let line = String::from_utf8(line?).map_err(|_| "the text is not UTF-8".to_owned());
            if line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()) {
                return Ok(None);
            }
            match line.and_then(|line| parse_input(line.trim_start_matches('\u{feff}'), &function)) {
                Ok(value) => Ok(Some((number, value))),
                Err(reason) => {
                    tell(Outcome::Failure(Some(number), Failure::new(FailureKind::Parse, reason))).map(|()| None)
                }
            }
        };
        let values = (1..).zip(lines).map(read).filter_map(Result::transpose);
        if function.info.kind == FunctionKind::Combine {
            let mut combiner = Combiner::new(function.clone());
            combine(&mut combiner, values.collect::<Result<_>>()?, tell)?;
            combiner.close()?;
        } else {
            process(&function, values, tell)?;
        }
        Ok(monitor)
    }

    pub(super) fn bind(
        &self,
        options: &Options,
        job: &Arc<JobContext>,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Function>> {
        let component = options.loader(job).load(&self.component, false, &self.limits, |_| Ok(()))?;
        let request = Request { host: job.clone(), observer, ..self.request(component)? };
        Self::bind_alone(request, |refusal| refusal.of_component(self.title()))
    }

    /// The request for its function, once its component has been loaded. It has the default host and observer.
    pub fn request(&self, component: Arc<Component>) -> Result<Request> {
        let mut defaults = match &self.name {
            Some(name) => Request::new(component, name)?,
            None => Request::command(component, Vec::new())?,
        };
        if self.is_flat_map {
            defaults.info = defaults.info.flattened()?;
        }
        let mut files = GrantedFiles::default();
        for (name, path) in &self.files {
            files.grant(name, path)?;
        }
        for (name, _) in &self.args {
            defaults.info.check_argument(name)?;
        }
        Ok(Request {
            args: json::to_string(&Value::record(self.args.iter().map(|(name, value)| (name.as_str(), value.clone())))),
            partitions: Some(self.partitions).filter(|_| defaults.info.kind == FunctionKind::Partition),
            tags: Tags { listed: self.tags.clone(), allow_unknown: false },
            argv: self.argv.clone(),
            limits: self.limits,
            files,
            ..defaults
        })
    }

    /// Binds a function that has no pipeline around it, and so refuses one that needs what only a pipeline has.
    pub fn bind_alone(request: Request, explain: impl FnOnce(Refusal) -> Error) -> Result<Arc<Function>> {
        let name = request.name.clone();
        let lack = |what: &str| needs_pipeline(&name, what).help("try it with `cofferdam test`");
        Function::bind_alone(request, lack, explain)
    }
}

/// The JSON `text` as an input of `function`, or why it is none.
pub(super) fn parse_input(text: &str, function: &Function) -> Result<Value, String> {
    let input = function.input();
    let value = parse(text, &input.ty)?;
    input.nulls.check(&input.ty, &value)?;
    Ok(value)
}

/// A function of one value also takes a row of one field.
fn parse(line: &str, ty: &Type) -> Result<Value, String> {
    json::parse(line, ty).or_else(|reason| {
        match (ty, json::parse(line, &Type::Map(Type::String.into(), ty.clone().into()))) {
            (Type::Struct(_), _) => Err(reason),
            (_, Ok(Value::Map(mut fields))) if fields.len() == 1 => Ok(fields.remove(0).1),
            _ => Err(reason),
        }
    })
}

fn process(
    function: &Arc<Function>,
    values: impl Iterator<Item = Result<(usize, Value)>>,
    tell: Tell<'_>,
) -> Result<()> {
    let mut processor = Processor::new(function.clone());
    for line in values {
        let (number, value) = line?;
        let processed = processor.process(&Batch::new(vec![column::from_values(&function.input().ty, [value])?], 1))?;
        for (_, failure) in processed.failures {
            tell(Outcome::Failure(Some(number), failure))?;
        }
        for (output, info) in processed.outputs.iter().zip(function.outputs()) {
            match info.tag.as_str() {
                "" => tell_rows(&output.values, tell),
                tag => tell_rows(&column::record([(tag, output.values.clone())], output.values.len(), None)?, tell),
            }?;
        }
    }
    processor.close()
}

pub(super) fn combine(combiner: &mut Combiner, mut lines: Vec<(usize, Value)>, tell: Tell<'_>) -> Result<()> {
    while !lines.is_empty() {
        let values =
            column::from_values(&combiner.function().input().ty, lines.iter().map(|(_, value)| value.clone()))?;
        let (accumulators, rejected) = combiner.add(&column::list(column::offsets([lines.len()])?, values, None)?)?;
        if rejected.is_empty() {
            let (merged, unmerged) = combiner.merge(&accumulators)?;
            let (result, unextracted) = combiner.extract(&merged)?;
            let failures: Failures = [unmerged, unextracted].concat();
            match failures.into_iter().next() {
                Some((_, failure)) => tell(Outcome::Failure(None, failure))?,
                None => tell_rows(&result, tell)?,
            }
            break;
        }
        let kept = Batch::rows_except(lines.len(), rejected.iter().map(|(index, _)| *index));
        for (index, failure) in rejected {
            tell(Outcome::Failure(Some(lines[index as usize].0), failure))?;
        }
        lines = kept.iter().map(|&index| std::mem::take(&mut lines[index as usize])).collect();
    }
    Ok(())
}

fn tell_rows(values: &ArrayRef, tell: Tell<'_>) -> Result<()> {
    let writer = ColumnWriter::new(values);
    (0..values.len()).try_for_each(|row| {
        let mut line = Vec::new();
        writer.write(row, &mut line);
        tell(Outcome::Row(String::from_utf8_lossy(&line).into_owned()))
    })
}
