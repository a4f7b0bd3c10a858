//! The JSON in which a component describes itself and its functions. For code with no SDK, the host writes the description.

use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::row::{Field, Type};
use cofferdam_data::timer::TimeDomain;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Limits;
use crate::adapter::Form;
use crate::wire::Declared;

const ABI: u32 = 1;
pub const ABILITIES: [&str; 14] = [
    "timestamps",
    "windows",
    "panes",
    "keys",
    "set-timestamps",
    "one-window",
    "side-inputs",
    "pages",
    "state",
    "splittable",
    "unbounded",
    "finalize",
    "learned-types",
    "batches",
];

/// What a component says of itself. All of its text is untrusted.
#[derive(Debug, Deserialize)]
pub struct Descriptor {
    abi: u32,
    /// The name of the component's project.
    pub name: Option<String>,
    /// That project's version.
    pub version: Option<String>,
    /// That project's licence.
    pub license: Option<String>,
    /// The SDK that built it.
    pub sdk: Option<String>,
    /// The functions that it exports.
    pub functions: Vec<FunctionInfo>,
}

/// What a component says of one function, before that is bound.
#[derive(Clone, Debug, Deserialize)]
pub struct FunctionInfo {
    /// The name by which it is asked for.
    pub name: String,
    /// How it is called.
    pub kind: FunctionKind,
    /// Its author's description.
    pub doc: Option<String>,
    /// The arguments that it takes. With none listed, it takes any.
    pub args: Option<Vec<Argument>>,
    /// The type that it takes, unless that depends on how it is bound.
    pub input: Option<Declared>,
    /// Its outputs, as far as they are known before it is bound.
    #[serde(default)]
    pub outputs: Vec<OutputInfo>,
    #[serde(default)]
    pub(super) abilities: Vec<String>,
    #[serde(default)]
    requires: Vec<String>,
    #[serde(skip)]
    pub(super) form: Form,
}

/// What a function gives for its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FunctionKind {
    /// One result for each row.
    Map,
    /// Any number of results for each row.
    FlatMap,
    /// Whether to keep each row.
    Filter,
    /// The number of each row's partition.
    Partition,
    /// Beam's DoFn, which may also have bundle hooks, state, timers or restrictions.
    Do,
    /// Beam's CombineFn, which gives one result for each group.
    Combine,
    /// A kind from a later release. The component's other functions still work.
    #[serde(other)]
    Unknown,
}

/// An argument that a function takes.
#[derive(Clone, Debug, Deserialize)]
pub struct Argument {
    /// Its key in [`Request::args`](crate::Request::args).
    pub name: String,
}

/// One output of a function.
#[derive(Clone, Debug, Deserialize)]
pub struct OutputInfo {
    /// Its tag, which is empty for the main output.
    pub tag: String,
    /// The type of its values.
    #[serde(rename = "type")]
    pub declared: Declared,
}

/// A function's reply to `bind`.
#[derive(Debug, Deserialize)]
pub struct Binding {
    pub input: Declared,
    pub outputs: Vec<OutputInfo>,
    pub key: Option<Declared>,
    #[serde(default)]
    pub side_inputs: Vec<SideInputInfo>,
    #[serde(default)]
    paged: Vec<String>,
    #[serde(default)]
    pub state: Vec<CellInfo>,
    #[serde(default)]
    pub timers: Vec<TimerInfo>,
    pub fingerprint: Option<String>,
    /// They replace those of the descriptor, for a function whose code comes with its arguments.
    pub abilities: Option<Vec<String>>,
}

/// A state cell, of which each key and window has its own.
#[derive(Debug, Deserialize)]
pub struct CellInfo {
    /// What the function calls it.
    #[serde(default)]
    pub name: String,
    /// Changes when the encoding of its entries does.
    #[serde(default)]
    pub fingerprint: String,
}

/// A family of timers, whose members differ by tag.
#[derive(Debug, Deserialize)]
pub struct TimerInfo {
    /// What the function calls it.
    #[serde(default)]
    pub name: String,
    /// The time by which they fire.
    pub domain: TimeDomain,
}

/// A side input that a function asks for.
#[derive(Debug, Deserialize)]
pub struct SideInputInfo {
    /// What the function calls it.
    pub name: String,
    /// How the function sees its rows.
    pub view: View,
    /// The type in which the function wants each row.
    #[serde(rename = "type")]
    pub declared: Declared,
    /// Whether a dict or a multimap that is too large for the function may stay in the host.
    #[serde(default)]
    pub can_look_up: bool,
}

/// How a function sees the rows of a side input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum View {
    /// As their one value.
    Singleton,
    /// As a list.
    List,
    /// As a map with one value for each key.
    Dict,
    /// As a map with a list of values for each key.
    Multimap,
    /// As a multimap that stays in the host, where the function looks keys up.
    Lookup,
}

fn parse<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    if json.len() > Limits::DOCUMENT_BYTES {
        return Err(Error::invalid(format!("its {what} is larger than 1 MiB")));
    }
    serde_json::from_slice(json).map_err(|error| {
        Error::invalid(format!("its {what} is invalid: {}", text::shorten(&error.to_string(), Limits::MESSAGE_BYTES)))
    })
}

impl Descriptor {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let descriptor: Self = parse("descriptor", json.as_bytes())?;
        if descriptor.abi != ABI {
            return Err(Error::invalid(format!("it is built for ABI {}, and this host has {ABI}", descriptor.abi)));
        }
        Ok(descriptor)
    }

    pub(super) fn without_sdk(functions: Vec<FunctionInfo>) -> Self {
        Self { abi: ABI, name: None, version: None, license: None, sdk: None, functions }
    }

    /// The WASI command that the file is, which needs no name.
    pub fn command(&self) -> Result<&FunctionInfo> {
        self.functions.iter().find(|function| function.is_command()).ok_or_else(|| {
            let names: Vec<_> = self.names().collect();
            Error::invalid("the component is not a WASI command, so it needs the `name` of a function")
                .help(format!("it has {}", text::quoted_list(&names)))
        })
    }

    fn names(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.functions.iter().map(|function| text::shorten(&function.name, Limits::NAME_BYTES))
    }

    fn find(&self, name: &str) -> Result<&FunctionInfo> {
        if let Some(function) = self.functions.iter().find(|function| function.name == name) {
            return Ok(function);
        }
        let fitting: Vec<_> = self.functions.iter().filter(|function| function.is_short_for(name)).collect();
        match fitting[..] {
            [function] => Ok(function),
            [] => {
                // A name with no interface is compared with the like.
                let names = self.names().map(|known| match known.split_once('#') {
                    Some((_, function)) if !name.contains('#') => function.to_owned(),
                    _ => known.to_string(),
                });
                Err(Error::invalid(format!("the component has no function `{name}`")).suggest(name, names))
            }
            _ => {
                let names: Vec<_> = fitting.iter().map(|one| text::shorten(&one.name, Limits::NAME_BYTES)).collect();
                Err(Error::invalid(format!("the component has more than one function `{name}`"))
                    .help(format!("name one of {}", text::quoted_list(&names))))
            }
        }
    }

    /// The function called `name`. It fails if there is none, or if that needs a later release.
    ///
    /// A typed export's full name is `acme:risk/scoring@1.0.0#score`. The version, the package or the whole interface
    /// may be left out, as long as only one function fits.
    pub fn function(&self, name: &str) -> Result<&FunctionInfo> {
        let function = self.find(name)?;
        function.check_usable()?;
        let lacking = function.requires.iter().find(|ability| !ABILITIES.contains(&ability.as_str()));
        let needs = match lacking {
            Some(ability) => format!("requires `{}`", text::shorten(ability, Limits::NAME_BYTES)),
            None if function.kind == FunctionKind::Unknown => "is of a new kind".to_owned(),
            None => return Ok(function),
        };
        Err(Error::invalid(format!("`{name}` {needs}, which this host does not have")).help("upgrade Cofferdam"))
    }
}

impl FunctionInfo {
    /// A map that takes no arguments. `types` are those of its input and its output, if it declares them.
    pub(super) fn without_sdk(name: String, form: Form, types: Option<(Declared, Declared)>) -> Self {
        let (input, output) = types.unzip();
        let doc = match &form {
            Form::Unusable(reason) => Some(format!("cannot be called: its signature {reason}")),
            Form::Command => {
                Some("a WASI command: rows go to its stdin as JSON Lines, and come from its stdout".into())
            }
            Form::Sdk | Form::Export(_) => None,
        };
        Self {
            name,
            kind: FunctionKind::Map,
            doc,
            args: Some(Vec::new()),
            input,
            outputs: output.map(|declared| OutputInfo { tag: String::new(), declared }).into_iter().collect(),
            abilities: Vec::new(),
            requires: Vec::new(),
            form,
        }
    }

    pub(super) fn of_command() -> Self {
        Self::without_sdk("command".to_owned(), Form::Command, None)
    }

    /// Whether an SDK describes and runs it. If not, it is a typed export or a WASI command.
    pub fn has_sdk(&self) -> bool {
        matches!(self.form, Form::Sdk)
    }

    /// Whether it is a WASI command.
    pub fn is_command(&self) -> bool {
        matches!(self.form, Form::Command)
    }

    /// The same function, to be used as a flat map. A typed export then gives the items of its `list` or `option`, and
    /// a command runs once for each row and gives all its lines. A function with an SDK keeps its own kind.
    pub fn flattened(self) -> Result<Self> {
        match &self.form {
            Form::Sdk => Ok(self),
            Form::Export(export) if !export.gives_items() => {
                let name = text::shorten(&self.name, Limits::NAME_BYTES);
                Err(Error::invalid(format!("`{name}` returns neither a `list` nor an `option`, as a flat map must"))
                    .help("use it in a Map"))
            }
            _ => Ok(Self { kind: FunctionKind::FlatMap, ..self }),
        }
    }

    pub(super) fn check_usable(&self) -> Result<()> {
        let Form::Unusable(reason) = &self.form else { return Ok(()) };
        let name = text::shorten(&self.name, Limits::NAME_BYTES);
        Err(Error::invalid(format!("`{name}` cannot be called: its signature {reason}")))
    }

    /// Whether `short` is a typed export's name with some of its interface left out, or with `_` for `-`.
    fn is_short_for(&self, short: &str) -> bool {
        let short = short.replace('_', "-");
        let (wanted_interface, wanted) = short.rsplit_once('#').unwrap_or(("", &short));
        let (interface, function) = self.name.rsplit_once('#').unwrap_or(("", &self.name));
        let unversioned = interface.split('@').next().unwrap_or_default();
        let bare = unversioned.rsplit('/').next().unwrap_or_default();
        !self.has_sdk() && function == wanted && ["", bare, unversioned, interface].contains(&wanted_interface)
    }

    /// Fails if the function lists its arguments, and `name` is not among them.
    pub fn check_argument(&self, name: &str) -> Result<()> {
        match &self.args {
            Some(known) if !known.iter().any(|arg| arg.name == name) => {
                let error = Error::invalid(format!("`{}` has no argument `{name}`", self.name));
                Err(error.suggest(name, known.iter().map(|arg| &arg.name)))
            }
            _ => Ok(()),
        }
    }

    /// What it takes that no transform but ParDo can give, if anything.
    pub fn need_of_par_do(&self) -> Option<&'static str> {
        let needs = [("state", "state or timers"), ("splittable", "a restriction"), ("finalize", "a bundle finalizer")];
        needs.into_iter().find(|(ability, _)| self.can(ability)).map(|(_, need)| need)
    }

    /// Whether it has one of the abilities of `docs/abi.md`, such as `state`.
    pub fn can(&self, ability: &str) -> bool {
        self.abilities.iter().any(|known| known == ability)
    }
}

impl FunctionKind {
    /// The kind as a descriptor spells it.
    pub fn name(self) -> &'static str {
        ["map", "flat-map", "filter", "partition", "do", "combine", "unknown"][self as usize]
    }

    /// Whether each row that does not fail has exactly one result.
    pub fn is_one_to_one(self) -> bool {
        matches!(self, Self::Map | Self::Filter | Self::Partition)
    }
}

impl Binding {
    const MAX_OUTPUTS: usize = 256;

    /// That of a function which only takes rows, and has one output.
    pub(super) fn plain(input: Declared, output: Declared) -> Self {
        Self {
            input,
            outputs: vec![OutputInfo { tag: String::new(), declared: output }],
            key: None,
            side_inputs: Vec::new(),
            paged: Vec::new(),
            state: Vec::new(),
            timers: Vec::new(),
            fingerprint: None,
            abilities: None,
        }
    }

    /// The positions of the input's lists that may be sent in pages.
    pub(super) fn paged_fields(&self) -> Vec<usize> {
        let Type::Struct(fields) = &self.input.ty else { return Vec::new() };
        let is_paged = |field: &Field| matches!(field.ty, Type::List(_)) && self.paged.contains(&field.name);
        (0..fields.len()).filter(|&index| is_paged(&fields[index])).collect()
    }

    pub(super) fn parse(json: &[u8], kind: FunctionKind) -> Result<Self> {
        let binding: Self = parse("binding", json)?;
        let tags: Vec<&str> = binding.outputs.iter().map(|output| output.tag.as_str()).collect();
        let most = if matches!(kind, FunctionKind::Do | FunctionKind::FlatMap) { Self::MAX_OUTPUTS } else { 1 };
        let flaw = match tags.first() {
            Some(&"") if tags.len() > most => {
                format!("a {} may have at most {}", kind.name(), text::count(most as u64, "output"))
            }
            Some(&"") if (1..tags.len()).any(|index| tags[..index].contains(&tags[index])) => {
                "a tag is repeated".into()
            }
            Some(&"") if tags.iter().any(|tag| tag.len() > Limits::NAME_BYTES) => "a tag is too long".into(),
            Some(&"") if binding.side_inputs.len() > Self::MAX_OUTPUTS => "it has too many side inputs".into(),
            Some(&"") if binding.state.len().max(binding.timers.len()) > Self::MAX_OUTPUTS => {
                "it has more than 256 state cells or timer families".into()
            }
            Some(&"") => return Ok(binding),
            _ => "the first output must have the tag \"\"".into(),
        };
        Err(Error::invalid(format!("its binding is invalid: {flaw}")))
    }
}
