//! `error_handling` and `limits`, which every transform that can fail on a row shares.

mod callback;
mod catcher;
mod sink_checks;
mod threshold;

use std::sync::Arc;

pub use catcher::Catcher;
pub use sink_checks::{RowCheck, SinkChecks};

use cofferdam_data::base::Result;
use cofferdam_data::failure::{Catch, Failures};
use cofferdam_data::row::Type;
use cofferdam_sandbox::Limits;

use self::threshold::Threshold;
use super::{Binder, ErrorOutput, Outputs};
use crate::graph::{Node, Settings};
use crate::operator::{Collection, Edge, Emitter, Exchange, Outlet, Port};

pub const KEYS: [&str; 10] = [
    "output",
    "error_handler",
    "main_tag",
    "exc_class",
    "partial",
    "threshold",
    "threshold_windowing",
    "timeout",
    "on_failure_callback",
    "use_subprocess",
];

/// What a transform's functions may use, and what becomes of their failures.
#[derive(Clone)]
pub struct Policy {
    pub limits: Limits,
    pub catch: Catch,
    pub partial: bool,
}

pub struct ErrorHandling<'a> {
    pub policy: Policy,
    pub catcher: Arc<Catcher>,
    settings: Option<Settings<'a>>,
    threshold: Option<Threshold>,
}

impl<'a> ErrorHandling<'a> {
    /// `rows` are those that may fail, and `element` is their type in a dead letter.
    pub fn new(binder: &Binder<'_>, config: Settings<'a>, rows: &Collection, element: Type) -> Result<Self> {
        let limits = binder.limits(rows, config.get("limits"))?;
        let mut policy = Policy { limits, catch: Catch::Nothing, partial: false };
        let settings = config.read("error_handling", |node| node.settings("`error_handling`", &KEYS))?;
        let mut threshold = None;
        if let Some(settings) = settings {
            if settings.get("error_handler").is_none() {
                settings.require("output")?;
            }
            settings.flag("use_subprocess")?;
            policy.partial = settings.flag("partial")?;
            policy.catch = settings.read("exc_class", read_classes)?.unwrap_or(Catch::Everything);
            threshold = Threshold::parse(settings, rows)?;
            if let Some(timeout) = settings.get("timeout") {
                if config.get("limits").is_some_and(|limits| limits.get("timeout").is_some()) {
                    return Err(
                        timeout.error("`error_handling.timeout` and `limits.timeout` are one setting; keep one")
                    );
                }
                policy.limits =
                    binder.resolver.check_limits(Limits { timeout: timeout.duration()?, ..policy.limits }, timeout)?;
            }
        }
        let catcher = Catcher::new(binder, &policy, rows.schema.clone(), element, threshold.clone());
        Ok(Self { policy, catcher: Arc::new(catcher), settings, threshold })
    }

    /// For a transform whose dead letters hold its input rows.
    pub fn of_rows(binder: &Binder<'_>, config: Settings<'a>, input: &Collection) -> Result<Self> {
        Self::new(binder, config, input, input.schema.row_type())
    }

    /// For a step in the middle of a transform, whose dead letters hold `rows` as `any`. The step must be among those that
    /// the transform's own [`attach`](Self::attach) gets.
    pub fn for_part(&self, binder: &Binder<'_>, rows: &Collection) -> Self {
        let threshold = self.threshold.clone().map(Threshold::counting_only_failures);
        let catcher = Catcher::new(binder, &self.policy, rows.schema.clone(), Type::Any, threshold);
        Self { policy: self.policy.clone(), catcher: Arc::new(catcher), settings: None, threshold: None }
    }

    /// A row may pass several [parts](Self::for_part), and must count once toward a threshold. So this adds the steps that
    /// count the transform's inputs, if there is a threshold. They must be among those that [`attach`](Self::attach) gets.
    pub fn count_inputs(&self, binder: &mut Binder<'_>) -> Vec<usize> {
        let Some(threshold) = &self.threshold else { return Vec::new() };
        let mut steps = Vec::new();
        for (_, rows) in binder.inputs.clone() {
            let threshold = threshold.clone();
            let count = move |batch, out: &mut dyn Emitter| threshold.count(&batch, &Failures::new(), true, out);
            steps.push(binder.stateless("count", &rows, rows.schema.clone(), count).outlet.step);
        }
        steps
    }

    /// Adds the dead letters of `steps` to `outputs`, with the steps that watch them.
    pub fn attach(
        self,
        binder: &mut Binder<'_>,
        rows: &Collection,
        steps: &[usize],
        outputs: Outputs,
    ) -> Result<Outputs> {
        let Some(settings) = self.settings else { return Ok(outputs) };
        let edges = |port, exchange| steps.iter().map(|&step| Edge { from: Outlet { step, port }, exchange }).collect();
        let collection = match steps {
            [step] => rows.derive(*step, Port::Errors, self.catcher.schema()),
            _ => rows.derive(
                binder.pass_through("errors", edges(Port::Errors, Exchange::Forward)),
                Port::MAIN,
                self.catcher.schema(),
            ),
        };
        if let Some(threshold) = self.threshold {
            threshold.add_step(binder, edges(Port::Counts, Exchange::Gather));
        }
        if let Some(node) = settings.get("on_failure_callback") {
            callback::add_step(binder, node, &collection)?;
        }
        let tag = settings.read("output", Node::text)?;
        let main_tag = settings.read("main_tag", Node::text)?.unwrap_or("good");
        let taken = |name: &str| outputs.tagged.iter().any(|(known, _)| known == name);
        for (key, is_clash) in
            [("output", tag.is_some_and(|tag| taken(tag) || tag == main_tag)), ("main_tag", taken(main_tag))]
        {
            if let Some(node) = settings.get(key).filter(|_| is_clash) {
                return Err(node.error(format!("another output is already called `{}`", node.text()?)));
            }
        }
        let span = settings.get("output").map_or_else(|| settings.require("error_handler"), Ok)?.span;
        let errors = ErrorOutput { tag: tag.map(str::to_owned), main_tag: main_tag.to_owned(), collection, span };
        Ok(Outputs { errors: Some(errors), ..outputs })
    }
}

fn read_classes(node: &Node) -> Result<Catch> {
    let names = node.one_or_many().iter().map(|name| name.text().map(str::to_owned)).collect::<Result<Vec<_>>>()?;
    // These are the roots of Python's classes, so in a Beam pipeline they mean everything.
    let is_root = |name: &String| name == "Exception" || name == "BaseException";
    Ok(if names.iter().any(is_root) { Catch::Everything } else { Catch::Only(names) })
}
