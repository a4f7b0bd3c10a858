//! The setting that names a function: one of a component, or inline code.

use std::sync::Arc;

use super::inline::{Code, Form};
use super::{Language, Usage};
use crate::base::{Error, Result, text};
use crate::graph::{Content, Node, Settings};
use crate::io::schema;
use crate::operator::{Catch, Secrets, UsedFunction};
use crate::row::{Nulls, Type, Value, json};
use crate::sandbox::wire::Declared;
use crate::sandbox::{self, Component, Function, FunctionInfo, GrantedFiles, Refusal, Request, SideInputInfo};
use crate::toolchain::Interpreter;
use crate::transforms::Binder;
use crate::transforms::errors::Policy;

const SHARED_KEYS: [&str; 4] = ["args", "sha256", "files", "deterministic"];

pub struct FunctionSpec<'a> {
    /// The setting that stands for the function in messages.
    pub name: &'a Node,
    origin: Origin<'a>,
    settings: Settings<'a>,
    args: Option<&'a Node>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Component(&'a Node),
    Inline(Interpreter, Form<'a>),
}

/// A function that has been found, and not yet bound.
struct Loaded<'a> {
    component: Arc<Component>,
    info: FunctionInfo,
    args: Value,
    used: UsedFunction,
    code: Option<Code<'a>>,
}

impl<'a> FunctionSpec<'a> {
    /// Whether a setting names a function of a component.
    pub fn is_component(node: &Node, language: Language) -> bool {
        let path = node.get("path").and_then(Node::spelling);
        let ends_in = |ending| path.is_some_and(|path| path.ends_with(ending));
        let has = |key| node.get(key).is_some();
        match language {
            Language::Generic => (has("path") || has("name")) && !ends_in(".py") && !ends_in(".js"),
            _ => ends_in(".wasm"),
        }
    }

    /// Whether a setting is a mapping that holds code or names a function.
    pub fn is_function(node: &Node) -> bool {
        Form::KEYS.iter().any(|key| node.get(key).is_some())
    }

    /// Under a language, text is an expression.
    pub fn parse(node: &'a Node, language: Language, more_keys: &[&str]) -> Result<Self> {
        if language == Language::Generic && !node.is_map() {
            return Err(Language::suggest(node.expected("a function, such as `{path: udfs.wasm, name: parse}`")));
        }
        if Self::is_component(node, language) || (language == Language::Generic && !Self::is_function(node)) {
            let settings = node.settings("a function", &[&["path", "name"], &SHARED_KEYS[..], more_keys].concat())?;
            let (origin, name) = (Origin::Component(settings.require("path")?), settings.require("name")?);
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

    /// Loads the function, and binds it to values of type `input`.
    pub fn bind(
        &self,
        binder: &mut Binder<'_>,
        input: Type,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Arc<Function>> {
        let Loaded { component, info, args, used, code } = match self.origin {
            Origin::Component(path) => self.load_component(binder, path, policy, usage),
            Origin::Inline(interpreter, form) => self.load_inline(binder, interpreter, form, policy, usage),
        }?;
        let mut files = GrantedFiles::default();
        for (name, path) in self.settings.entries("files")? {
            files.grant(name.text()?, &binder.path(path)?).map_err(|error| error.at(path.span))?;
        }
        binder.monitor.tally().functions.push(UsedFunction { files: files.digests(), ..used.clone() });
        let request = Request {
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
            batch_rows: binder.environment.batch_rows,
            monitor: binder.monitor.clone(),
            component,
            info,
            input,
            files,
        };
        let function = &used.name;
        let side_source =
            |wanted: &SideInputInfo| match binder.side_inputs.iter().find(|side| side.is_called(&wanted.name)) {
                Some(side) => side.view(function, wanted),
                None => {
                    let name = text::shorten(&wanted.name, 200);
                    Err(self
                        .name
                        .error(format!("`{function}` takes the side input `{name}`"))
                        .help(format!("add `side_inputs: {{{name}: TRANSFORM}}` to the config")))
                }
            };
        let explain = |refusal: Refusal| match &code {
            Some(code) => code.blame(Error::invalid(refusal.message), refusal.line, &binder.environment.files),
            None => refusal.of_component(function),
        };
        Function::bind(request, side_source, explain).map_err(|error| error.at(self.args.unwrap_or(self.name).span))
    }

    fn load_component(
        &self,
        binder: &mut Binder<'_>,
        node: &Node,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Loaded<'a>> {
        let (path, shown, deterministic) = (binder.path(node)?, node.text()?, self.settings.flag("deterministic")?);
        let component = binder
            .environment
            .loader
            .load(&path, deterministic, &policy.limits, |found| self.check_digest(shown, found));
        let component = component.map_err(|error| error.at(node.span))?;
        let info = component.descriptor.function(self.name.text()?).map_err(|error| error.at(self.name.span))?.clone();
        if !usage.kinds.contains(&info.kind) {
            let kinds: Vec<_> = usage.kinds.iter().map(|kind| kind.name()).collect();
            let (name, found) = (&info.name, info.kind.name());
            let message =
                format!("`{name}` is a `{found}` function, and {} takes {}", binder.kind, text::quoted_list(&kinds));
            return Err(self.name.error(message));
        }
        let args = self.args(&binder.monitor.job.secrets, |name| info.check_argument(name))?;
        let (name, sha256) = (info.name.clone(), component.sha256.clone());
        let used = UsedFunction { name, sha256, path: shown.to_owned(), files: Default::default() };
        Ok(Loaded { component, info, args, used, code: None })
    }

    fn load_inline(
        &self,
        binder: &mut Binder<'_>,
        interpreter: Interpreter,
        form: Form<'a>,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Loaded<'a>> {
        let code = Code::read(binder, form, interpreter)?;
        let sha256 = sandbox::sha256(code.text.as_bytes()).map_err(Error::internal)?;
        self.check_digest(&code.filename, &sha256)?;
        let fixed = usage.inline_result.map(|ty| Declared { ty: ty.clone(), nulls: Nulls::default() });
        let output = self.settings.read("output_type", schema::parse_value)?.or(fixed);
        let output = output.map_or(Ok(Value::Null), |output| json::parse(&output.to_json().to_string(), &Type::Any));
        let mut args = code.arguments()?;
        args.extend([
            ("output_type", output.map_err(Error::internal)?),
            ("spread", Value::Bool(usage.by_position)),
            // Beam makes a dead letter of each row that meets an unknown name. With none to make, it is a mistake.
            ("check_names", Value::Bool(matches!(policy.catch, Catch::Nothing))),
            ("args", self.args(&binder.monitor.job.secrets, |_| Ok(()))?),
        ]);

        let deterministic = self.settings.flag("deterministic")?;
        let component = binder.environment.loader.interpreter(interpreter, deterministic, &binder.monitor.transform);
        let component = component.map_err(|error| error.at(self.name.span))?;
        let info = component.descriptor.function(usage.inline_kind.name())?.clone();
        let used = UsedFunction { name: code.name(), sha256, path: code.filename.clone(), files: Default::default() };
        Ok(Loaded { component, info, args: Value::record(args), used, code: Some(code) })
    }

    fn check_digest(&self, file: &str, found: &str) -> Result<()> {
        let Some(pinned) = self.settings.declared("sha256") else { return Ok(()) };
        let wanted = pinned.text()?.trim_start_matches("sha256:");
        if wanted.len() != found.len() || !wanted.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(pinned.expected("64 hexadecimal digits").help("`cofferdam inspect` prints a file's digest"));
        }
        match wanted.eq_ignore_ascii_case(found) {
            true => Ok(()),
            false => Err(pinned.error(format!("{file} is not the pinned file: its sha256 is {found}"))),
        }
    }

    fn args(&self, secrets: &Secrets, check: impl Fn(&str) -> Result<()>) -> Result<Value> {
        let entries = self.args.map(Node::entries).transpose()?.unwrap_or_default().iter().map(|(key, value)| {
            let name = key.text()?;
            check(name).map_err(|error| error.at(key.span))?;
            Ok((name.into(), with_secrets(value, secrets)?))
        });
        entries.collect::<Result<_>>().map(Value::Map)
    }
}

/// A setting's value, with each `{secret: NAME}` in it replaced.
fn with_secrets(node: &Node, secrets: &Secrets) -> Result<Value> {
    match (&node.content, node.get("secret")) {
        (Content::Map(entries), Some(name)) if entries.len() == 1 => {
            secrets.resolve(name.text()?).map(Value::String).map_err(|error| error.at(name.span))
        }
        (Content::Map(entries), _) => {
            let entries = entries.iter().map(|(key, value)| Ok((key.text()?.into(), with_secrets(value, secrets)?)));
            entries.collect::<Result<_>>().map(Value::Map)
        }
        (Content::List(items), _) => {
            items.iter().map(|item| with_secrets(item, secrets)).collect::<Result<_>>().map(Value::List)
        }
        _ => Ok(node.to_value()),
    }
}
