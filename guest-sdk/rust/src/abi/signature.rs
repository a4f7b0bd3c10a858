//! What a function takes, gives and needs. It serializes to its entry in the descriptor.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Config;
use super::config::arg_names;
use crate::column::Type;
use crate::function::TOKEN;
use crate::side_input::SideInput;
use crate::side_input::view::View;
use crate::state::{CellSpec, Domain, State, TimerSpec};
use crate::{BatchParam, CombineFn, Data, Emit, Param, Restriction, Result, Stored, accumulator, splittable};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Map,
    Filter,
    Partition,
    FlatMap,
    Do,
    Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ability {
    Timestamps,
    Windows,
    Panes,
    Keys,
    SetTimestamps,
    OneWindow,
    SideInputs,
    Pages,
    State,
    Splittable,
    Unbounded,
    Finalize,
}

#[derive(Debug, Serialize)]
pub struct Signature {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    #[serde(skip_serializing_if = "str::is_empty")]
    doc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Vec<Arg>>,
    pub(crate) input: Type,
    pub(crate) outputs: Vec<TaggedType>,
    pub(crate) abilities: BTreeSet<Ability>,
    /// A parameter or an output that the host ignored would change the results, so all but `pages` are required.
    requires: BTreeSet<Ability>,
    /// The type of the outputs whose tags the pipeline lists.
    #[serde(skip)]
    pub(super) tagged_output: Option<Type>,
    #[serde(skip)]
    pub(crate) key: Option<Type>,
    #[serde(skip)]
    pub(crate) keys_differ: bool,
    #[serde(skip)]
    pub(crate) side_inputs: Vec<SideInput>,
    #[serde(skip)]
    pub(crate) paged: Vec<&'static str>,
    #[serde(skip)]
    pub(crate) needs_partitions: bool,
    #[serde(skip)]
    pub(super) cells: Vec<CellSpec>,
    #[serde(skip)]
    pub(crate) timers: Vec<TimerSpec>,
    #[serde(skip)]
    pub(super) check_args: fn(&Config) -> Result<()>,
    /// Those of the accumulator, the restriction and the tokens, where there are any.
    #[serde(skip)]
    pub(super) fingerprints: Vec<fn() -> Result<String>>,
}

#[derive(Debug, Serialize)]
struct Arg {
    name: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaggedType {
    pub tag: String,
    #[serde(rename = "type")]
    pub data_type: Type,
}

impl Signature {
    pub fn new<Input: Data, Args: DeserializeOwned>(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        // Only `process` has pages.
        let paged = if kind == Kind::Combine { Vec::new() } else { Input::paged_fields() };
        Self {
            name,
            kind,
            doc,
            args: arg_names::<Args>().map(|names| names.iter().map(|name| Arg { name }).collect()),
            input: Input::data_type(),
            outputs: Vec::new(),
            abilities: (!paged.is_empty()).then_some(Ability::Pages).into_iter().collect(),
            requires: BTreeSet::new(),
            tagged_output: None,
            key: None,
            keys_differ: false,
            side_inputs: Vec::new(),
            paged,
            needs_partitions: false,
            cells: Vec::new(),
            timers: Vec::new(),
            check_args: |config| config.args::<Args>().map(drop),
            fingerprints: Vec::new(),
        }
    }

    pub fn of_combine_fn<C: CombineFn>(name: &'static str, doc: &'static str) -> Self {
        let signature = Self::new::<C::Input<'static>, C::Args>(name, Kind::Combine, doc).output::<C::Output>("");
        Self { fingerprints: vec![|| accumulator::fingerprint::<C::Accumulator>("the accumulator")], ..signature }
    }

    /// Adds an output. The main one must come first.
    pub fn output<T: Emit>(mut self, tag: &str) -> Self {
        let data_type = self.emitted::<T>();
        self.outputs.push(TaggedType { tag: tag.to_owned(), data_type });
        self
    }

    pub fn tagged_output<T: Emit>(mut self) -> Self {
        self.tagged_output = Some(self.emitted::<T>());
        self
    }

    pub fn param<'a, P: Param<'a>>(mut self) -> Self {
        P::declare(&mut self);
        self
    }

    pub fn batch_param<'a, P: BatchParam<'a>>(self) -> Self {
        self.param::<P>().one_window()
    }

    pub fn one_window(self) -> Self {
        self.requiring(Ability::OneWindow)
    }

    pub fn side_input(mut self, name: &'static str, begin: fn() -> Box<dyn View>) -> Self {
        self.side_inputs.push(SideInput { name, begin });
        self.requiring(Ability::SideInputs)
    }

    pub fn state<S: State>(mut self, name: &'static str) -> Self {
        self.cells.push(CellSpec::of::<S>(name));
        self.requiring(Ability::State)
    }

    pub fn timer<D: Domain>(mut self, name: &'static str) -> Self {
        self.timers.push(TimerSpec { name, domain: D::NAME });
        self.requiring(Ability::State)
    }

    pub fn splittable<R: Restriction>(mut self) -> Self {
        self.fingerprints.push(splittable::fingerprint::<R>);
        self.requiring(Ability::Splittable)
    }

    pub fn unbounded(self) -> Self {
        self.requiring(Ability::Unbounded)
    }

    pub fn finalizer<Token: Stored>(mut self) -> Self {
        self.fingerprints.push(|| accumulator::fingerprint::<Token>(TOKEN));
        self.requiring(Ability::Finalize)
    }

    fn requiring(mut self, ability: Ability) -> Self {
        self.require(ability);
        self
    }

    fn emitted<T: Emit>(&mut self) -> Type {
        if T::SETS_TIMESTAMP {
            self.require(Ability::SetTimestamps);
        }
        T::Value::data_type()
    }

    pub(crate) fn require(&mut self, ability: Ability) {
        self.abilities.insert(ability);
        self.requires.insert(ability);
    }
}
