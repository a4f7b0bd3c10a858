//! A function's answer to `bind`.

use serde::Serialize;

use super::signature::TaggedType;
use super::{Config, Part, Signature};
use crate::column::Type;
use crate::side_input::SideInput;
use crate::state::{BoundCell, CellSpec, TimerSpec};
use crate::{Result, ensure};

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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    state: Vec<BoundCell>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    timers: &'a [TimerSpec],
    #[serde(skip_serializing_if = "String::is_empty")]
    fingerprint: String,
}

impl Signature {
    pub(super) fn bind(&self, config: &Config) -> Result<Part> {
        (self.check_args)(config)?;
        ensure!(
            !self.needs_partitions || config.partitions.is_some(),
            "`{}` takes the number of partitions, which only a Partition transform has",
            self.name
        );
        ensure!(!self.keys_differ, "`{}` must take its `Key` as the same type in every method", self.name);
        let fingerprints: Vec<_> = self.fingerprints.iter().map(|fingerprint| fingerprint()).collect::<Result<_>>()?;
        let binding = Binding {
            input: &self.input,
            outputs: self.bound_outputs(config),
            key: self.key.as_ref(),
            side_inputs: &self.side_inputs,
            paged: &self.paged,
            state: self.cells.iter().map(CellSpec::bind).collect::<Result<_>>()?,
            timers: &self.timers,
            fingerprint: fingerprints.join("+"),
        };
        Ok(Part::json("binding", &binding))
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
}
