//! A checked job's stages and schemas, for people.

use cofferdam_data::base::text::printable;
use cofferdam_data::window::{Firing, Windowing};

use super::Job;
use super::bind::Read;
use crate::operator::Exchange;

impl Job {
    /// Each transform's outputs with their schemas and windows, then the steps that each stage fuses.
    pub fn explain(&self) -> String {
        let mut lines = Vec::new();
        for transform in &self.bound.statistics.transforms {
            let inputs: Vec<_> =
                transform.inputs.iter().map(|input| self.output_name(input.transform, &input.tag)).collect();
            let reads = if inputs.is_empty() { String::new() } else { format!(" <- {}", inputs.join(", ")) };
            lines.push(format!("{} ({}){reads}", transform.name, transform.kind));
            for (tag, collection) in transform.data_outputs().chain(transform.error_output()) {
                let tag = if tag.is_empty() { String::new() } else { format!(".{tag}: ") };
                let mut line = format!("    {tag}{}", collection.schema);
                line.extend(collection.is_stream.then_some(" as a stream"));
                line.extend(
                    (collection.windowing != Windowing::Global).then(|| format!(" in {}", collection.windowing)),
                );
                line.extend((collection.firing != Firing::default()).then(|| format!(" with {}", collection.firing)));
                lines.push(line);
            }
            lines.extend(transform.outputs.details.lines().map(|line| format!("    | {line}")));
        }
        lines.push(String::new());
        for (position, stage) in self.bound.statistics.schedule.graph.stages.iter().enumerate() {
            lines.push(format!("stage {}", position + 1));
            lines.extend(stage.steps.iter().map(|&step| format!("    {}", self.step_name(step))));
        }
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }

    /// The graph as a Mermaid flowchart. Dead letters flow along dotted lines.
    pub fn mermaid(&self) -> String {
        let escape = |text: &str| {
            let is_plain = |c: char| c.is_alphanumeric() || " _-/.".contains(c);
            text.chars()
                .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
                .collect::<String>()
        };
        let mut chart = "flowchart TD\n".to_owned();
        for (index, transform) in self.bound.statistics.transforms.iter().enumerate() {
            chart += &format!("    t{index}[\"{}<br>{}\"]\n", escape(&transform.name), transform.kind);
            for Read { transform: from, tag, outlet, .. } in &transform.inputs {
                let errors = self.bound.statistics.transforms[*from].error_output();
                let arrow = if errors.is_some_and(|(_, errors)| errors.outlet == *outlet) { "-.->" } else { "-->" };
                let label = if tag.is_empty() { String::new() } else { format!("|\"{}\"|", escape(tag)) };
                chart += &format!("    t{from} {arrow}{label} t{index}\n");
            }
        }
        chart
    }

    fn output_name(&self, transform: usize, tag: &str) -> String {
        format!("{}{}{tag}", self.bound.statistics.transforms[transform].name, if tag.is_empty() { "" } else { "." })
    }

    fn step_name(&self, step: usize) -> String {
        let step = &self.bound.plan.steps[step];
        let role = if step.role.is_empty() { String::new() } else { format!(" [{}]", step.role) };
        let arrival = step.inputs.iter().find_map(|edge| match edge.exchange {
            Exchange::Forward => None,
            Exchange::ByKey(_) => Some(", after a shuffle by key"),
            Exchange::ByPartition => Some(", after a shuffle by partition"),
            Exchange::Spread | Exchange::Among(_) => Some(", after a shuffle to all threads"),
            Exchange::Await => Some(", by the watermarks of other steps"),
            Exchange::Gather | Exchange::Broadcast => Some(", on one thread"),
        });
        format!("{}{role}{}", self.bound.statistics.transforms[step.transform].name, arrival.unwrap_or_default())
    }
}
