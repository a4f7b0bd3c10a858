//! Functions that a program calls on its own rows, with no pipeline around them.
//!
//! They are named by the same settings as a transform's `fn`, and are bound by the same code. So inline code, `inputs`,
//! `args` and limits mean here what they mean in a pipeline.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::Catch;
use cofferdam_data::row::Schema;
use cofferdam_sandbox::{Component, FunctionKind, Limits, Tags};

use crate::context::{JobContext, Secrets};
use crate::engine::Options;
use crate::graph::Node;
use crate::monitor::Monitor;
use crate::operator::Collection;
use crate::resolver;
use crate::transforms::call::{Call, CodeSource, Usage};
use crate::transforms::errors::Policy;
use crate::transforms::{Binder, Environment};

const KINDS: [FunctionKind; 6] = [
    FunctionKind::Map,
    FunctionKind::FlatMap,
    FunctionKind::Do,
    FunctionKind::Filter,
    FunctionKind::Partition,
    FunctionKind::Combine,
];

/// Loads components and interpreters, each once, and binds their functions.
pub struct Library {
    environment: Mutex<Environment>,
}

/// One use of a function: its settings, and where its logs and counters go.
pub struct Use {
    /// `fn`, and perhaps `language`, `kind`, `limits`, `outputs` and `partitions`.
    config: Node,
    context: Arc<JobContext>,
    pub monitor: Arc<Monitor>,
}

impl Use {
    /// `{secret: NAME}` finds only `secrets`. It does not read the environment, since arguments may be a stranger's too.
    pub fn new(name: &str, config: Node, secrets: HashMap<String, String>, options: &Options) -> Result<Self> {
        let context = Arc::into_inner(options.context()).ok_or_else(|| Error::internal("a new context is shared"))?;
        let context = Arc::new(JobContext { secrets: Secrets::new(secrets, false), ..context });
        Ok(Self { monitor: Monitor::new(name, context.clone()), config, context })
    }
}

impl Library {
    pub fn new(options: &Options) -> Result<Self> {
        let mut environment = options.empty_environment()?;
        // A program may call a function for months, so its room for logs must come back.
        environment.limits = Limits { are_renewed: true, ..environment.limits };
        Ok(Self { environment: Mutex::new(environment) })
    }

    /// Compiles the component that `fn.path` names. Returns it, and its file on this machine.
    pub fn load(&self, used: &Use) -> Result<(Arc<Component>, PathBuf)> {
        self.with_binder(used, &Schema::Open, |binder, policy| {
            let setting = binder.config.unchecked_settings("a function").require("fn")?;
            let settings = setting.unchecked_settings("a function");
            let (component, file) = CodeSource { settings }.open(binder, settings.require("path")?, &policy.limits)?;
            Ok((component, file.path))
        })
    }

    /// Finds the mistakes in a use of one of `component`'s functions that do not depend on its rows.
    pub fn check(&self, used: &Use, component: &Component) -> Result<()> {
        let setting = |key| used.config.get("fn").and_then(|function| function.get(key));
        let info = match setting("name") {
            Some(name) => component.descriptor.function(name.text()?)?,
            None => component.descriptor.command()?,
        };
        let args = setting("args");
        for (name, _) in args.map(Node::entries).transpose()?.unwrap_or_default() {
            info.check_argument(name.text()?)?;
        }
        refuse_needs(info)?;
        self.with_binder(used, &Schema::Open, |_, _| Ok(()))
    }

    /// Binds the function to rows of `schema`.
    pub fn bind(&self, used: &Use, schema: &Schema) -> Result<Call> {
        self.with_binder(used, schema, |binder, policy| {
            let settings = binder.config.unchecked_settings("a function");
            let listed = settings.get("outputs").map(Node::one_or_many).unwrap_or_default();
            let listed = listed.iter().map(|tag| tag.text().map(str::to_owned)).collect::<Result<_>>()?;
            let tags = Tags { listed, allow_unknown: false };
            let names = KINDS.map(|kind| (kind.name(), kind));
            let usage = Usage {
                inline_kind: settings.read("kind", |kind| kind.choice("kind", &names))?.unwrap_or(FunctionKind::Map),
                partitions: settings.read("partitions", Node::positive_count)?.map(|count| count as usize),
                tags: Some(&tags),
                ..Usage::of(&KINDS)
            };
            let call = Call::bind(binder, settings.require("fn")?, schema, policy, usage)?;
            refuse_needs(&call.function.info)?;
            Ok(call)
        })
    }

    fn with_binder<T>(
        &self,
        used: &Use,
        schema: &Schema,
        work: impl FnOnce(&mut Binder<'_>, &Policy) -> Result<T>,
    ) -> Result<T> {
        let input = Collection::untimed(0, schema.clone());
        let mut environment = sync::lock(&self.environment);
        let mut binder = Binder {
            environment: &mut environment,
            transform: 0,
            kind: "a call",
            config: &used.config,
            keys: Vec::new(),
            inputs: vec![("input".to_owned(), input.clone())],
            side_inputs: Vec::new(),
            late_outlets: Vec::new(),
            reads: None,
            rows_wanted: None,
            audits: Vec::new(),
            row_check: None,
            sink_checks: None,
            monitor: used.monitor.clone(),
            job: &used.context,
            resolver: resolver::of_job(&used.context, "".as_ref()),
        };
        let limits = binder.limits(&input, used.config.get("limits"))?;
        let result = work(&mut binder, &Policy { limits, catch: Catch::Everything, partial: false });
        // Only a job's report and its checks read these, and here they would pile up.
        environment.used_files.clear();
        used.monitor.metrics().functions.clear();
        result
    }
}

fn refuse_needs(function: &cofferdam_sandbox::FunctionInfo) -> Result<()> {
    match function.need_of_par_do().or(function.can("keys").then_some("a key")) {
        Some(need) => Err(needs_pipeline(&function.name, need)),
        None => Ok(()),
    }
}

pub(crate) fn needs_pipeline(function: &str, need: &str) -> Error {
    Error::invalid(format!("`{function}` takes {need}, which only a pipeline can give"))
}
