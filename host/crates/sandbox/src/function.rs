//! Binds a function to one use of it.
//!
//! A component only describes its functions in outline. In `bind`, a function sees its arguments and the type of the rows,
//! and replies with the exact types that it takes and gives. For a function with no SDK, an [`Adapter`] works those
//! out. The result is a [`Function`], which holds no instance.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Catch, Failure, FailureKind};
use cofferdam_data::row::{Batch, Type};
use cofferdam_data::window::Window;
use serde_json::json;

use crate::adapter::Adapter;
use crate::allowance::Allowance;
use crate::deadline::SoftDeadline;
use crate::descriptor::{ABILITIES, Binding, CellInfo, OutputInfo, SideInputInfo, TimerInfo};
use crate::guest::{Effects, Grants};
use crate::instance::{Instance, Phase};
use crate::lease::Prepared;
use crate::snapshot::Snapshot;
use crate::stop::Stop;
use crate::wire::{Declared, Outgoing};
use crate::{Component, DefaultHost, FunctionInfo, GrantedFiles, Host, Limits, Observer, SideSource};

static FUNCTIONS_BOUND: AtomicU64 = AtomicU64::new(0);

/// How a function is to be used. Start from [`Request::new`], and change what differs.
pub struct Request {
    /// The component that has the function.
    pub component: Arc<Component>,
    /// The function, from the component's descriptor.
    pub info: FunctionInfo,
    /// What messages call it. For inline code, the interpreter's own name would say nothing.
    pub name: String,
    /// The digest of its code, as failures give it.
    pub sha256: String,
    /// A JSON object, with its secrets filled in.
    pub args: String,
    /// A WASI command's arguments, after its name.
    pub argv: Vec<String>,
    /// The type of the results of a function with no SDK. By default, a command's are `any`, and a typed export's
    /// follow from its signature.
    pub output: Option<Declared>,
    /// The type of the rows that the caller has to offer.
    pub input: Type,
    /// The type of the one value that `inputs: {element: FIELD}` gives, for a function that declares no input.
    pub element: Option<Type>,
    /// How many partitions a partition function picks from.
    pub partitions: Option<usize>,
    /// The tagged outputs that the caller expects.
    pub tags: Tags,
    /// The type of the rows of each side input that the pipeline gives.
    pub side_inputs: Vec<(String, Type)>,
    /// The files that it may read.
    pub files: GrantedFiles,
    /// What it may use.
    pub limits: Limits,
    /// The failures to go on after. A [`Processor`](crate::Processor) stops at any other.
    pub catch: Catch,
    /// Keep what a row emitted before it returned an error.
    pub partial: bool,
    /// Whether its component has [sessions](crate::InstancePool), so that it may share an instance with others of its pool.
    pub shares_instance: bool,
    /// Whether an output's parent may be any row with the same time, window and pane. If not, a function that works on
    /// whole batches gets one row at a time.
    pub allows_batches: bool,
    /// The most rows in one call.
    pub batch_rows: usize,
    /// The job that it runs in.
    pub host: Arc<dyn Host>,
    /// What hears its logs and counters.
    pub observer: Arc<dyn Observer>,
    /// Where the time of its calls is added up.
    pub nanos: Arc<AtomicU64>,
}

impl Request {
    /// A request for the function called `name`, with no arguments, the default limits and the [`DefaultHost`].
    pub fn new(component: Arc<Component>, name: &str) -> Result<Self> {
        let info = component.descriptor.function(name)?.clone();
        Ok(Self::of(component, info))
    }

    /// The same for a file that is a WASI command.
    pub fn command(component: Arc<Component>, argv: Vec<String>) -> Result<Self> {
        let info = component.descriptor.command()?.clone();
        Ok(Self { argv, ..Self::of(component, info) })
    }

    fn of(component: Arc<Component>, info: FunctionInfo) -> Self {
        Self {
            name: info.name.clone(),
            sha256: component.sha256.clone(),
            args: "{}".to_owned(),
            argv: Vec::new(),
            output: None,
            // A typed export takes a field under either spelling, as long as the rows' own is not known.
            input: info.input.as_ref().filter(|_| info.has_sdk()).map_or(Type::Any, |input| input.ty.clone()),
            element: None,
            partitions: None,
            tags: Tags::default(),
            side_inputs: Vec::new(),
            files: GrantedFiles::default(),
            limits: Limits::default(),
            catch: Catch::Everything,
            partial: false,
            shares_instance: false,
            allows_batches: false,
            batch_rows: Batch::ROWS,
            host: Arc::new(DefaultHost),
            observer: Arc::new(DefaultHost),
            nanos: Arc::default(),
            component,
            info,
        }
    }

    /// The JSON that an SDK is given in `bind` and in `setup`.
    fn config(&self) -> String {
        let Self { info, args, input, element, partitions, tags, side_inputs, .. } = self;
        let side_inputs: serde_json::Map<_, _> =
            side_inputs.iter().map(|(name, ty)| (name.clone(), Declared::describe(ty))).collect();
        let mut config = json!({"function": info.name, "input": Declared::describe(input), "tags": tags.listed, "side_inputs": side_inputs});
        config["abilities"] = json!(ABILITIES);
        if let Some(element) = element {
            config["element"] = Declared::describe(element);
        }
        if let Some(partitions) = partitions {
            config["partitions"] = (*partitions).into();
        }
        // The arguments are spliced in as text, so that their numbers keep every digit.
        format!("{{\"args\":{args},{}", &config.to_string()[1..])
    }

    fn bind_in_guest(&self, config: &str, grants: &Grants, explain: impl FnOnce(Refusal) -> Error) -> Result<Binding> {
        let Self { component, limits, host, .. } = self;
        let context = format!("`{}` failed in bind", self.name);
        let (mut reply, _) = Instance::start(&component.code, limits, grants, host)
            .and_then(|mut instance| {
                instance.call("bind", &[Outgoing::document("config", config)], limits, Phase::Setup)
            })
            .map_err(|stop| match stop {
                Stop::Failed { failure: Failure { kind: FailureKind::Error, message, .. }, hint } => {
                    explain(Refusal { message, line: hint })
                }
                other => other.into_error(&context),
            })?;
        let binding = reply.document("binding").ok_or_else(|| Error::invalid("its reply has no `binding`"));
        binding.and_then(|json| Binding::parse(&json, self.info.kind)).map_err(|error| error.prefixed(&context))
    }
}

/// An error that `bind` returned. It is about the pipeline, so its place in the SDK would only distract.
pub struct Refusal {
    /// The function's own words, with secrets masked.
    pub message: String,
    /// The line of inline code that caused it.
    pub line: Option<usize>,
}

impl Refusal {
    /// The error for a function of a component, which has no line to point at.
    pub fn of_component(self, function: &str) -> Error {
        Error::failed(format!("`{function}` failed in bind: {}", self.message))
    }
}

/// What a pipeline says of a function's tagged outputs.
#[derive(Clone, Default)]
pub struct Tags {
    /// The tags that the function may give rows for.
    pub listed: Vec<String>,
    /// Drop rows for any other tag, instead of failing them.
    pub allow_unknown: bool,
}

/// A function bound to one transform. All threads share it, and each starts instances of its own.
pub struct Function {
    /// What the descriptor says of it, under the name that the request gave it.
    pub info: FunctionInfo,
    /// The name and the component's digest, as dead letters give them.
    pub label: Arc<str>,
    pub(super) binding: Binding,
    pub(super) limits: Limits,
    pub(super) catch: Catch,
    pub(super) partial: bool,
    pub(super) allows_unknown_tags: bool,
    pub(super) side_inputs: Vec<(String, Box<dyn SideSource>)>,
    pub(super) paged_fields: Vec<usize>,
    pub(super) batch_rows: usize,
    pub(super) host: Arc<dyn Host>,
    pub(super) observer: Arc<dyn Observer>,
    pub(super) component: Arc<Component>,
    /// Tells it from all other functions of the process.
    pub(super) id: u64,
    pub(super) shares_instance: bool,
    pub(super) deadline: SoftDeadline,
    /// Whether a side input has been found too large to load.
    looks_up: AtomicBool,
    pub(super) prepared: Mutex<Option<Arc<Prepared>>>,
    /// What calls it, if it has no SDK.
    pub(super) adapter: Option<Adapter>,
    config: String,
    pub(super) grants: Grants,
    log_room: Allowance,
    pub(super) time_to_lose: Option<Allowance>,
    pub(super) nanos: Arc<AtomicU64>,
}

impl Function {
    /// Asks the function what it takes and gives. `side_source` gives each side input that it asks for, and `explain`
    /// makes an error of its refusal.
    pub fn bind(
        mut request: Request,
        side_source: impl Fn(&SideInputInfo) -> Result<Box<dyn SideSource>>,
        explain: impl FnOnce(Refusal) -> Error,
    ) -> Result<Arc<Self>> {
        let grants = Grants { files: Arc::new(std::mem::take(&mut request.files)), invocation: None };
        let config = request.config();
        let (adapter, mut binding) = match Adapter::bind(&request)? {
            Some((adapter, binding)) => (Some(adapter), binding),
            None => (None, request.bind_in_guest(&config, &grants, explain)?),
        };
        let Request {
            component,
            mut info,
            name,
            sha256,
            tags,
            limits,
            catch,
            partial,
            shares_instance,
            allows_batches,
            batch_rows,
            host,
            observer,
            nanos,
            ..
        } = request;
        // Granted files belong to an instance.
        let shares_instance = shares_instance && grants.files.folder().is_none();
        info.name = name;
        info.abilities = binding.abilities.take().unwrap_or(info.abilities);
        // Neither a command's lines nor a batch's outputs say which row they are for.
        let hides_parents =
            (info.is_command() && !info.kind.is_one_to_one()) || (info.can("batches") && !allows_batches);
        let batch_rows = if hides_parents { 1 } else { batch_rows };
        let side_inputs = binding.side_inputs.iter().map(|side| Ok((side.name.clone(), side_source(side)?)));
        let function = Self {
            side_inputs: side_inputs.collect::<Result<_>>()?,
            paged_fields: binding.paged_fields(),
            allows_unknown_tags: tags.allow_unknown,
            label: format!("{}@sha256:{sha256}", info.name).into(),
            log_room: Allowance::new(limits.logs as u128, limits.are_renewed.then_some(Duration::from_secs(60))),
            time_to_lose: limits
                .lost_time
                .map(|time| Allowance::new(time.as_nanos(), limits.are_renewed.then_some(Duration::from_secs(3600)))),
            id: FUNCTIONS_BOUND.fetch_add(1, Relaxed),
            shares_instance,
            deadline: SoftDeadline::new(&limits),
            prepared: Mutex::default(),
            looks_up: false.into(),
            nanos,
            info,
            binding,
            limits,
            catch,
            partial,
            batch_rows,
            host,
            observer,
            component,
            adapter,
            config,
            grants,
        };
        if let Some(adapter) = &function.adapter {
            adapter.check_start(&function)?;
        }
        Ok(Arc::new(function))
    }

    /// The type that the function wants.
    pub fn input(&self) -> &Declared {
        &self.binding.input
    }

    /// The type in which the function wants each row's key, if it does.
    pub fn key(&self) -> Option<&Declared> {
        self.binding.key.as_ref()
    }

    /// As [`bind`](Self::bind), for a caller that has nothing to give but rows. `lack` makes the error for anything else
    /// that the function takes.
    pub fn bind_alone(
        request: Request,
        lack: impl Fn(&str) -> Error,
        explain: impl FnOnce(Refusal) -> Error,
    ) -> Result<Arc<Self>> {
        let function = Self::bind(request, |side| Err(lack(&format!("the side input `{}`", side.name))), explain)?;
        match function.need_beyond_rows() {
            Some(need) => Err(lack(need)),
            None => Ok(function),
        }
    }

    /// What it takes that no other transform can give, if anything.
    pub fn need_of_par_do(&self) -> Option<&'static str> {
        self.info.need_of_par_do()
    }

    /// What it takes besides rows and side inputs, if anything. That is a key, or what only a ParDo gives.
    pub fn need_beyond_rows(&self) -> Option<&'static str> {
        self.need_of_par_do().or(self.key().map(|_| "a key"))
    }

    /// Whether it declared any timer family.
    pub fn has_timers(&self) -> bool {
        !self.binding.timers.is_empty()
    }

    /// Changes when the encoding of its accumulators or restrictions does.
    pub fn fingerprint(&self) -> &str {
        self.binding.fingerprint.as_deref().filter(|text| !text.is_empty()).unwrap_or("none")
    }

    /// Its state cells. A [`StateStore`](crate::StateStore) knows them by position.
    pub fn cells(&self) -> &[CellInfo] {
        &self.binding.state
    }

    /// Its timer families, which are known by position too.
    pub fn timers(&self) -> &[TimerInfo] {
        &self.binding.timers
    }

    /// The limits that it runs under.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Gives back all that it has used of [`Limits::logs`] and [`Limits::lost_time`], for work that is unrelated to the last.
    pub fn renew_allowances(&self) {
        self.log_room.renew();
        if let Some(allowance) = &self.time_to_lose {
            allowance.renew();
        }
    }

    /// Whether rows in different windows may need different calls.
    pub fn depends_on_window(&self) -> bool {
        self.info.can("one-window") || self.side_inputs.iter().any(|(_, source)| source.is_windowed())
    }

    /// How many of the first rows, which are in `windows`, can go in one call.
    pub fn rows_that_share_a_call(&self, mut windows: impl ExactSizeIterator<Item = Window>) -> usize {
        let count = windows.len();
        let Some(first) = windows.next().filter(|_| self.depends_on_window()) else { return count };
        let sees_the_same =
            |window| self.side_inputs.iter().all(|(_, side)| side.window_for(window) == side.window_for(first));
        1 + windows
            .take_while(|&window| window == first || (!self.info.can("one-window") && sees_the_same(window)))
            .count()
    }

    /// The main output, then the tagged ones.
    pub fn outputs(&self) -> &[OutputInfo] {
        &self.binding.outputs
    }

    /// The type of the main output.
    pub fn result_type(&self) -> &Type {
        &self.binding.outputs[0].declared.ty
    }

    pub(super) fn instantiate(&self) -> Result<Instance> {
        // Each call of a command starts it anew.
        if self.info.is_command() {
            return Instance::empty(&self.component.code, &self.limits, &self.grants, &self.host);
        }
        Instance::start(&self.component.code, &self.limits, &self.grants, &self.host)
            .map_err(|stop| self.failed_to_start(stop))
    }

    pub(super) fn set_up(&self, instance: &mut Instance) -> Result<()> {
        self.run_hook(instance, "setup", vec![Outgoing::document("config", &self.config)])
    }

    pub(super) fn snapshot(&self, instance: &mut Instance) -> Result<Option<Snapshot>> {
        instance.snapshot(&self.limits).map_err(|stop| self.failed_to_start(stop))
    }

    pub(super) fn restore(&self, instance: &mut Instance, snapshot: &Snapshot) -> Result<()> {
        instance.restore(snapshot, &self.limits).map_err(|stop| self.failed_to_start(stop))
    }

    pub(super) fn looks_up(&self) -> bool {
        self.looks_up.load(Relaxed)
    }

    /// From now on, leaves in the host each side input that can stay there. Returns whether there is any.
    pub(super) fn turn_to_lookups(&self) -> bool {
        self.looks_up.store(true, Relaxed);
        self.binding.side_inputs.iter().any(|side| side.can_look_up)
    }

    pub(super) fn failed_to_start(&self, stop: Stop) -> Error {
        stop.into_error(&format!("`{}` failed to start", self.info.name))
    }

    /// The part that tells a shared instance which of its functions a call is for.
    pub(super) fn session(&self) -> Option<Outgoing> {
        self.shares_instance.then(|| Outgoing::document("session", &self.id.to_string()))
    }

    /// Runs an operation that no row causes, so that its failure is the job's.
    pub(super) fn run_hook(&self, instance: &mut Instance, hook: &str, mut parts: Vec<Outgoing>) -> Result<()> {
        if !self.info.has_sdk() {
            return Ok(());
        }
        parts.extend(self.session());
        let result = instance.call(hook, &parts, &self.limits, Phase::Setup);
        self.publish(instance.take_effects());
        result.map(drop).map_err(|stop| stop.into_error(&format!("`{}` failed in {hook}", self.info.name)))
    }

    pub(super) fn publish(&self, effects: Effects) {
        effects.publish(&*self.host, &*self.observer, &self.log_room);
    }
}
