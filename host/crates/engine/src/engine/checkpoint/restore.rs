//! Puts a job back as its last checkpoint has it.

use cofferdam_data::base::Result;
use cofferdam_data::window::NO_TIME;

use super::Checkpointer;
use super::manifest::Part;
use super::parts::Owner;
use crate::engine::shared::Shared;
use crate::engine::worker_pool::WorkerPool;
use crate::operator::Exchange;
use crate::state::Share;

impl Checkpointer<'_> {
    /// Gives the operators their state, and all steps their watermarks.
    pub fn restore(&self, shared: &Shared<'_>, worker_pool: &WorkerPool<'_>) -> Result<()> {
        let manifest = &self.folder.manifest;
        if manifest.is_draining {
            shared.job.own_switch.drain();
        }
        for transform in shared.statistics.transforms.iter().filter(|_| self.is_resumed) {
            transform.monitor.health().has_passed_a_row = !manifest.unproven.contains(&transform.name);
        }
        restore_watermarks(shared, |step| self.part(Owner::Step(step)));
        worker_pool.run(|subtask| {
            subtask.each_stateful(|step, share, operator| {
                let Some(Part { signature, saved_signature: Some(saved), .. }) = self.part(Owner::Step(step)) else {
                    return Ok(());
                };
                operator.resume(saved, signature)?;
                for (position, record) in self.records_of_step(step).enumerate() {
                    operator.restore(&record?, Share { record: position, ..share })?;
                }
                Ok(())
            })
        })
    }
}

/// Gives all steps their watermarks. `part` finds that of a step, if it has one.
pub fn restore_watermarks<'a>(shared: &Shared<'_>, part: impl Fn(usize) -> Option<&'a Part>) {
    let steps = &shared.plan.steps;
    let saved = |step: usize| part(step).filter(|part| part.saved_signature.is_some());
    // The step that finds a transform's late rows comes before the one that keeps its state, and must agree with it.
    let mut floors = vec![(NO_TIME, NO_TIME); steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        let (watermark, expired_until) =
            saved(index).map_or((NO_TIME, NO_TIME), |part| (part.input_watermark, part.expired_until));
        let own = (floors[index].0.max(watermark), floors[index].1.max(expired_until));
        shared.restore_input(index, own.0, own.1);
        let feeding = step.inputs.iter().filter(|edge| edge.exchange != Exchange::Await).map(|edge| edge.from.step);
        for earlier in feeding.filter(|&earlier| steps[earlier].transform == step.transform) {
            floors[earlier] = (floors[earlier].0.max(own.0), floors[earlier].1.max(own.1));
        }
    }
    for index in 0..steps.len() {
        shared.restore_watermark(
            index,
            saved(index).map_or_else(|| shared.input_watermark(index), |part| part.watermark),
        );
    }
}
