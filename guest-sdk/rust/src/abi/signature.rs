//! What a function takes, gives and needs: its entry in the descriptor, and its answer to `bind`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::arg_names;
use super::{Config, Part};
use crate::column::Type;
use crate::side_input::SideInput;
use crate::side_input::view::View;
use crate::{BatchParam, CombineFn, Data, Emit, Param, Result, accumulator, ensure};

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
    tagged_output: Option<Type>,
    #[serde(skip)]
    pub(crate) key: Option<Type>,
    #[serde(skip)]
    pub(crate) side_inputs: Vec<SideInput>,
    #[serde(skip)]
    pub(crate) paged: Vec<&'static str>,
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

#[derive(Clone, Debug, Serialize)]
pub struct TaggedType {
    pub tag: String,
    #[serde(rename = "type")]
    pub data_type: Type,
}

#[derive(Serialize)]
struct Binding<'a> {
    input: &'a Type,
    outputs: Vec<TaggedType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a Type>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    side_inputs: &'a [SideInput],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    paged: &'a [&'static str],
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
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
            side_inputs: Vec::new(),
            paged,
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

    pub fn one_window(mut self) -> Self {
        self.require(Ability::OneWindow);
        self
    }

    pub fn side_input(mut self, name: &'static str, begin: fn() -> Box<dyn View>) -> Self {
        self.side_inputs.push(SideInput { name, begin });
        self.require(Ability::SideInputs);
        self
    }

    fn emitted<T: Emit>(&mut self) -> Type {
        if T::SETS_TIMESTAMP {
            self.require(Ability::SetTimestamps);
        }
        T::Value::data_type()
    }

    /// The function's own outputs, then one for each other tag of the pipeline's if it picks tags at run time.
    pub(crate) fn bound_outputs(&self, config: &Config) -> Vec<TaggedType> {
        let mut outputs = self.outputs.clone();
        let Some(data_type) = &self.tagged_output else { return outputs };
        for tag in config.tags.iter().flatten() {
            if outputs.iter().all(|output| output.tag != *tag) {
                outputs.push(TaggedType { tag: tag.clone(), data_type: data_type.clone() });
            }
        }
        outputs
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
        let binding = Binding {
            input: &self.input,
            outputs: self.bound_outputs(config),
            key: self.key.as_ref(),
            side_inputs: &self.side_inputs,
            paged: &self.paged,
            fingerprint,
        };
        Ok(Part::json("binding", &binding))
    }
}
