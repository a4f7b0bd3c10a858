use crate::base::{Result, text};
use crate::graph::{Content, Node, Settings};
use crate::operator::{Secrets, UsedFunction};
use crate::row::{Type, Value, json};
use crate::sandbox::{Function, FunctionInfo, FunctionKind, GrantedFiles, Request, SideInputInfo, Tags};
use crate::transforms::Binder;
use crate::transforms::errors::Policy;

/// What a transform needs a function for.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub kinds: &'a [FunctionKind],
    pub partitions: Option<usize>,
    pub tags: Option<&'a Tags>,
    /// The row's fields are the function's in order, whatever their names.
    pub by_position: bool,
    /// A function of a bare timestamp gets the row's event time.
    pub takes_event_time: bool,
}

impl<'a> Usage<'a> {
    pub const DO_FN: Self = Self::of(&[FunctionKind::Do, FunctionKind::Map, FunctionKind::FlatMap]);

    pub const fn of(kinds: &'a [FunctionKind]) -> Self {
        Self { kinds, partitions: None, tags: None, by_position: false, takes_event_time: false }
    }
}

/// The mapping that names a function: `{path, name, args, …}`.
pub struct FunctionSpec<'a> {
    pub name: &'a Node,
    path: &'a Node,
    settings: Settings<'a>,
}

impl<'a> FunctionSpec<'a> {
    pub fn parse(node: &'a Node, more_keys: &[&str]) -> Result<Self> {
        if !node.is_map() {
            return Err(node.expected("a function, such as `{path: udfs.wasm, name: parse}`"));
        }
        let keys = [&["path", "name", "args", "sha256", "files", "deterministic"], more_keys].concat();
        let settings = node.settings("a function", &keys)?;
        Ok(Self { path: settings.require("path")?, name: settings.require("name")?, settings })
    }

    /// Loads the component, and binds the function to values of type `input`.
    pub fn bind(
        &self,
        binder: &mut Binder<'_>,
        input: Type,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<std::sync::Arc<Function>> {
        let (path, deterministic) = (binder.path(self.path)?, self.settings.flag("deterministic")?);
        let component =
            binder.environment.loader.load(&path, deterministic, &policy.limits, |found| self.check_digest(found));
        let component = component.map_err(|error| error.at(self.path.span))?;
        let info = component.descriptor.function(self.name.text()?).map_err(|error| error.at(self.name.span))?.clone();
        if !usage.kinds.contains(&info.kind) {
            let kinds: Vec<_> = usage.kinds.iter().map(|kind| kind.name()).collect();
            let (name, found) = (&info.name, info.kind.name());
            let message =
                format!("`{name}` is a `{found}` function, and {} takes {}", binder.kind, text::quoted_list(&kinds));
            return Err(self.name.error(message));
        }
        let mut files = GrantedFiles::default();
        for (name, path) in self.settings.entries("files")? {
            files.grant(name.text()?, &binder.path(path)?).map_err(|error| error.at(path.span))?;
        }
        let (name, sha256) = (info.name.clone(), component.sha256.clone());
        let used = UsedFunction { name, sha256, path: self.path.text()?.to_owned(), files: files.digests() };
        binder.monitor.tally().functions.push(used);
        let request = Request {
            args: self.args(&info, &binder.monitor.job.secrets)?,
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
        let function = self.name.text()?;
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
        Function::bind(request, side_source)
            .map_err(|error| error.at(self.settings.get("args").unwrap_or(self.name).span))
    }

    fn check_digest(&self, found: &str) -> Result<()> {
        let Some(pinned) = self.settings.declared("sha256") else { return Ok(()) };
        let wanted = pinned.text()?.trim_start_matches("sha256:");
        if wanted.len() != found.len() || !wanted.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(pinned.expected("64 hexadecimal digits").help("`cofferdam inspect` prints a file's digest"));
        }
        match wanted.eq_ignore_ascii_case(found) {
            true => Ok(()),
            false => Err(pinned.error(format!("{} is not the pinned file: its sha256 is {found}", self.path.text()?))),
        }
    }

    fn args(&self, info: &FunctionInfo, secrets: &Secrets) -> Result<String> {
        let entries = self.settings.entries("args")?.iter().map(|(key, value)| {
            let name = key.text()?;
            info.check_argument(name).map_err(|error| error.at(key.span))?;
            Ok((name.into(), with_secrets(value, secrets)?))
        });
        Ok(json::to_string(&Value::Map(entries.collect::<Result<_>>()?)))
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
