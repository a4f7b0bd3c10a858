//! What a function takes, gives and needs: its entry in the descriptor, and its answer to `bind`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::arg_names;
use super::{Config, Part};
use crate::column::Type;
use crate::{CombineFn, Data, Emit, Param, Result, accumulator, ensure};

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
    SetTimestamps,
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
    /// A parameter or an output that the host ignored would change the results, so every ability is required.
    requires: BTreeSet<Ability>,
    #[serde(skip)]
    pub(crate) needs_partitions: bool,
    #[serde(skip)]
    check_args: fn(&Config) -> Result<()>,
    #[serde(skip)]
    fingerprint: Option<fn() -> Result<String>>,
}

#[derive(Debug, Serialize)]
struct Arg {
    name: &'static str,
}

#[derive(Debug, Serialize)]
pub struct TaggedType {
    pub tag: &'static str,
    #[serde(rename = "type")]
    pub data_type: Type,
}

#[derive(Serialize)]
struct Binding<'a> {
    input: &'a Type,
    outputs: &'a [TaggedType],
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
}

impl Signature {
    pub fn new<Input: Data, Args: DeserializeOwned>(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self {
            name,
            kind,
            doc,
            args: arg_names::<Args>().map(|names| names.iter().map(|name| Arg { name }).collect()),
            input: Input::data_type(),
            outputs: Vec::new(),
            abilities: BTreeSet::new(),
            requires: BTreeSet::new(),
            needs_partitions: false,
            check_args: |config| config.args::<Args>().map(drop),
            fingerprint: None,
        }
    }

    pub fn of_combine_fn<C: CombineFn>(name: &'static str, doc: &'static str) -> Self {
        let signature = Self::new::<C::Input<'static>, C::Args>(name, Kind::Combine, doc).output::<C::Output>("");
        Self { fingerprint: Some(accumulator::fingerprint::<C::Accumulator>), ..signature }
    }

    /// Adds an output. The main one must come first.
    pub fn output<T: Emit>(mut self, tag: &'static str) -> Self {
        self.outputs.push(TaggedType { tag, data_type: T::Value::data_type() });
        if T::SETS_TIMESTAMP {
            self.require(Ability::SetTimestamps);
        }
        self
    }

    pub fn param<P: Param>(mut self) -> Self {
        P::declare(&mut self);
        self
    }

    pub(crate) fn require(&mut self, ability: Ability) {
        self.abilities.insert(ability);
        self.requires.insert(ability);
    }

    pub(super) fn bind(&self, config: &Config) -> Result<Part> {
        (self.check_args)(config)?;
        ensure!(
            !self.needs_partitions || config.partitions.is_some(),
            "`{}` takes the number of partitions, which only a Partition transform has",
            self.name
        );
        let fingerprint = self.fingerprint.map(|fingerprint| fingerprint()).transpose()?;
        Ok(Part::json("binding", &Binding { input: &self.input, outputs: &self.outputs, fingerprint }))
    }
}
