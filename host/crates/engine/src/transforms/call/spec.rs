//! The setting that names a function: one of a component, or inline code.

use std::sync::Arc;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::row::{Type, json};
use cofferdam_sandbox::{
    Component, Function, FunctionInfo, FunctionKind, GrantedFiles, Refusal, Request, SideInputInfo,
};
use cofferdam_toolchain::Interpreter;

use super::inline::Form;
use super::load::Loaded;
use super::{Language, Usage};
use crate::functions::Fetcher;
use crate::graph::{Node, Settings};
use crate::monitor::UsedFunction;
use crate::schema;
use crate::tenancy::SourceLanguage;
use crate::transforms::Binder;
use crate::transforms::errors::Policy;

const SHARED_KEYS: [&str; 4] = ["args", "sha256", "files", "deterministic"];
const COMPONENT_KEYS: [&str; 8] =
    ["path", "ref", "name", "argv", "output_type", "signed_by", "storage_options", "connection"];

pub struct FunctionSpec<'a> {
    /// The setting that stands for the function in messages.
    pub name: &'a Node,
    origin: Origin<'a>,
    pub(super) settings: Settings<'a>,
    pub(super) args: Option<&'a Node>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Component(&'a Node),
    Inline(Interpreter, Form<'a>),
}

impl<'a> FunctionSpec<'a> {
    /// Whether a setting names a function of a component.
    pub fn is_component(node: &Node, language: Language) -> bool {
        let path = node.get("path").and_then(Node::spelling);
        let ends_in = |ending| path.is_some_and(|path| path.ends_with(ending));
        let has = |key| node.get(key).is_some();
        match language {
            _ if has("ref") || has("argv") || node.get("path").is_some_and(Node::is_map) => true,
            _ if path.is_some_and(Fetcher::is_url) && !ends_in(".py") && !ends_in(".js") => true,
            Language::Generic => (has("path") || has("name")) && !ends_in(".py") && !ends_in(".js"),
            _ => ends_in(".wasm"),
        }
    }

    /// Whether a setting is a mapping that holds code or names a function.
    pub fn is_function(node: &Node) -> bool {
        Form::KEYS.iter().chain(&["ref"]).any(|key| node.get(key).is_some())
    }

    /// Under a language, text is an expression.
    pub fn parse(node: &'a Node, language: Language, more_keys: &[&str]) -> Result<Self> {
        if language == Language::Generic && !node.is_map() {
            return Err(Language::suggest(node.expected("a function, such as `{path: udfs.wasm, name: parse}`")));
        }
        if Self::is_component(node, language) || (language == Language::Generic && !Self::is_function(node)) {
            let settings = node.settings("a function", &[&COMPONENT_KEYS[..], &SHARED_KEYS, more_keys].concat())?;
            if let Some((reference, _)) = settings.get("ref").zip(settings.get("path")) {
                return Err(reference.error("give either `ref` or `path`"));
            }
            let place = settings.get("ref").map_or_else(|| settings.require("path"), Ok)?;
            let origin = Origin::Component(place);
            let name = settings.get("name").unwrap_or(place);
            return Ok(Self { name, origin, settings, args: settings.get("args") });
        }
        let interpreter = language.interpreter(node)?;
        if !node.is_map() {
            return Ok(Self::inline(interpreter, Form::Expression(node), Settings::NONE, None));
        }
        let keys = [&Form::KEYS[..], &["output_type"], &SHARED_KEYS, more_keys].concat();
        let settings = node.settings("a function", &keys)?;
        Ok(Self::inline(interpreter, Form::parse(node, settings)?, settings, settings.get("args")))
    }

    /// Beam's way to name a CombineFn: `type` is a callable, and `config` its arguments.
    pub fn of_type(code: &'a Node, settings: Settings<'a>, interpreter: Interpreter) -> Self {
        Self::inline(interpreter, Form::Callable(code), settings, settings.get("config").or(settings.get("args")))
    }

    fn inline(interpreter: Interpreter, form: Form<'a>, settings: Settings<'a>, args: Option<&'a Node>) -> Self {
        Self { name: form.node(), origin: Origin::Inline(interpreter, form), settings, args }
    }

    pub fn is_expression(&self) -> bool {
        matches!(self.origin, Origin::Inline(_, Form::Expression(_)))
    }

    /// Whether it is code for an interpreter, be that in the pipeline, in a script or on a server.
    pub fn is_inline(&self, binder: &Binder<'_>) -> Result<bool> {
        Ok(matches!(self.resolve(binder)?, Origin::Inline(..)))
    }

    /// The function of `component` that is meant. With no `name` it is the command, which goes by its `file`.
    pub(super) fn choose(&self, component: &Component, file: &str, usage: Usage<'_>) -> Result<FunctionInfo> {
        let mut info = match self.settings.get("name") {
            Some(name) => component.descriptor.function(name.text()?)?.clone(),
            None => component.descriptor.command()?.clone(),
        };
        if info.is_command() {
            file.rsplit('/').next().unwrap_or(file).clone_into(&mut info.name);
        }
        if let Some(argv) = self.settings.get("argv").filter(|_| !info.is_command()) {
            return Err(argv.error(format!("`{}` is not a WASI command, so it takes no `argv`", info.name)));
        }
        if let Some(output) = self.settings.get("output_type").filter(|_| info.has_sdk()) {
            return Err(output.error(format!("`{}` declares its own output, so it takes no `output_type`", info.name)));
        }
        if let Some(args) = self.args.filter(|_| !info.has_sdk()) {
            let instead = if info.is_command() { "use `argv`" } else { "its parameters take the row's fields" };
            return Err(args.error(format!("`{}` has no SDK, so it takes no `args`", info.name)).help(instead));
        }
        if usage.inline_kind == FunctionKind::FlatMap { info.flattened() } else { Ok(info) }
    }

    /// Where its code is. Only the server knows whether a `ref` names a component or source.
    fn resolve(&self, binder: &Binder<'_>) -> Result<Origin<'a>> {
        let Some(reference) = self.settings.get("ref") else { return Ok(self.origin) };
        let place = reference.text()?;
        let file = binder.resolver.function(place).map_err(|error| error.at(reference.span))?;
        let Some(language) = SourceLanguage::of_file(&file) else { return Ok(self.origin) };
        for key in ["argv", "signed_by", "storage_options", "connection"] {
            if let Some(setting) = self.settings.declared(key) {
                return Err(setting.error(format!("`{place}` was uploaded as source, so it takes no `{key}`")));
            }
        }
        let name = self.settings.require("name")?;
        Ok(Origin::Inline(language.interpreter(), Form::Uploaded { reference, name, language }))
    }

    /// Loads the function, and binds it to values of type `input`.
    pub fn bind(
        &self,
        binder: &mut Binder<'_>,
        input: Type,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Arc<Function>> {
        self.bind_with_element(binder, input, None, policy, usage)
    }

    /// As [`bind`](Self::bind), where a function that declares no input should take a value of type `element`.
    pub(super) fn bind_with_element(
        &self,
        binder: &mut Binder<'_>,
        input: Type,
        element: Option<Type>,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Arc<Function>> {
        let Loaded { component, info, args, used, code } = match self.resolve(binder)? {
            Origin::Component(path) => self.load_component(binder, path, policy, usage),
            Origin::Inline(interpreter, form) => self.load_inline(binder, interpreter, form, policy, usage),
        }?;
        let mut files = GrantedFiles::default();
        for (name, path) in self.settings.entries("files")? {
            files.grant(name.text()?, &binder.path(path)?).map_err(|error| error.at(path.span))?;
        }
        binder.monitor.metrics().functions.push(UsedFunction { files: files.digests(), ..used.clone() });
        let argv = self.settings.get("argv").map(Node::items).transpose()?.unwrap_or_default();
        let argument =
            |item: &Node| item.spelling().map_or_else(|| binder.text_or_secret(item), |text| Ok(text.into()));
        let request = Request {
            argv: argv.iter().map(argument).collect::<Result<_>>()?,
            output: if info.has_sdk() { None } else { self.settings.read("output_type", schema::parse_value)? },
            name: used.name.clone(),
            sha256: used.sha256,
            args: json::to_string(&args),
            partitions: usage.partitions,
            tags: usage.tags.cloned().unwrap_or_default(),
            side_inputs: binder
                .side_inputs
                .iter()
                .map(|side| Ok((side.name.text()?.to_owned(), side.row_type())))
                .collect::<Result<_>>()?,
            limits: policy.limits,
            catch: policy.catch.clone(),
            partial: policy.partial,
            shares_instance: code.is_some(),
            allows_batches: usage.allows_batches,
            batch_rows: binder.environment.batch_rows,
            host: binder.job.clone(),
            observer: binder.monitor.clone(),
            nanos: used.nanos,
            component,
            info,
            input,
            element,
            files,
        };
        let function = &used.name;
        let side_source =
            |wanted: &SideInputInfo| match binder.side_inputs.iter().find(|side| side.is_called(&wanted.name)) {
                Some(side) => side.view(function, wanted),
                None => {
                    let name = text::shorten(&wanted.name, 200);
                    let error = self.name.error(format!("`{function}` takes the side input `{name}`"));
                    if binder.keys.contains(&"side_inputs") {
                        Err(error.help(format!("add `side_inputs: {{{name}: TRANSFORM}}` to the config")))
                    } else {
                        Err(error.help("only some of a pipeline's transforms can give one"))
                    }
                }
            };
        let explain = |refusal: Refusal| match &code {
            Some(code) => code.blame(Error::invalid(refusal.message), refusal.line, &binder.environment.files),
            None => refusal.of_component(function),
        };
        Function::bind(request, side_source, explain).map_err(|error| error.at(self.args.unwrap_or(self.name).span))
    }
}
