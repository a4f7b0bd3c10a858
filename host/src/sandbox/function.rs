use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use serde_json::json;

use super::descriptor::{Binding, OutputInfo};
use super::guest::{Effects, Grants};
use super::instance::{Instance, Phase};
use super::wire::{Declared, Outgoing};
use super::{Component, FunctionInfo, GrantedFiles, Limits};
use crate::base::{Error, Result};
use crate::operator::{Catch, Monitor};
use crate::row::Type;

/// How a transform wants to use a function.
pub struct Request {
    pub component: Arc<Component>,
    pub info: FunctionInfo,
    /// A JSON object, with its secrets filled in.
    pub args: String,
    /// What the pipeline has to offer.
    pub input: Type,
    pub partitions: Option<usize>,
    pub files: GrantedFiles,
    pub limits: Limits,
    pub catch: Catch,
    /// Keep what a row emitted before it returned an error.
    pub partial: bool,
    /// The most rows in one call.
    pub batch_rows: usize,
    pub monitor: Arc<Monitor>,
}

/// A function bound to one transform. All threads share it, and each starts instances of its own.
pub struct Function {
    pub info: FunctionInfo,
    /// The name and the component's digest, as dead letters give them.
    pub label: Arc<str>,
    pub(super) binding: Binding,
    pub(super) limits: Limits,
    pub(super) catch: Catch,
    pub(super) partial: bool,
    pub(super) batch_rows: usize,
    pub(super) monitor: Arc<Monitor>,
    component: Arc<Component>,
    config: String,
    grants: Grants,
    log_room: AtomicUsize,
}

impl Function {
    pub fn bind(request: Request) -> Result<Arc<Self>> {
        let Request { component, info, args, input, partitions, files, limits, catch, partial, batch_rows, monitor } =
            request;
        let mut config = json!({"function": info.name, "input": Declared::describe(&input)});
        if let Some(partitions) = partitions {
            config["partitions"] = partitions.into();
        }
        // The arguments are spliced in as text, so that their numbers keep every digit.
        let config = format!("{{\"args\":{args},{}", &config.to_string()[1..]);
        let grants = Grants { files: Arc::new(files) };
        let context = format!("`{}` failed in bind", info.name);
        let (mut reply, _) = Instance::start(&component.code, &limits, &grants, &monitor.job)
            .and_then(|mut instance| {
                instance.call("bind", &[Outgoing::document("config", &config)], &limits, Phase::Setup)
            })
            .map_err(|stop| stop.into_error(&context))?;
        let binding = reply.document("binding").ok_or_else(|| Error::invalid("its reply has no `binding`"));
        let binding =
            binding.and_then(|json| Binding::parse(&json, info.kind)).map_err(|error| error.prefixed(&context))?;
        Ok(Arc::new(Self {
            label: format!("{}@sha256:{}", info.name, component.sha256).into(),
            log_room: AtomicUsize::new(limits.logs),
            info,
            binding,
            limits,
            catch,
            partial,
            batch_rows,
            monitor,
            component,
            config,
            grants,
        }))
    }

    /// The type that the function wants.
    pub fn input(&self) -> &Declared {
        &self.binding.input
    }

    /// The main output, then the tagged ones.
    pub fn outputs(&self) -> &[OutputInfo] {
        &self.binding.outputs
    }

    pub fn result_type(&self) -> &Type {
        &self.binding.outputs[0].declared.ty
    }

    /// A new instance that has been set up.
    pub(super) fn start(&self) -> Result<Instance> {
        let mut instance = Instance::start(&self.component.code, &self.limits, &self.grants, &self.monitor.job)
            .map_err(|stop| stop.into_error(&format!("`{}` failed to start", self.info.name)))?;
        self.run_hook(&mut instance, "setup", &[Outgoing::document("config", &self.config)])?;
        Ok(instance)
    }

    /// Runs an operation that no row causes, so that its failure is the job's.
    pub(super) fn run_hook(&self, instance: &mut Instance, hook: &str, parts: &[Outgoing]) -> Result<()> {
        let result = instance.call(hook, parts, &self.limits, Phase::Setup);
        self.publish(instance.take_effects());
        result.map(drop).map_err(|stop| stop.into_error(&format!("`{}` failed in {hook}", self.info.name)))
    }

    pub(super) fn publish(&self, effects: Effects) {
        effects.publish(&self.monitor, &self.log_room);
    }
}
