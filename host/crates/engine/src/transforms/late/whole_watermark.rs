//! A row is late by the watermark of all the keys before it, wherever those are.
//!
//! A timer holds back the watermark of just the subtask that has its key. A step that is fused after it on a cluster would know
//! only that subtask's watermark, and so find rows late that are in time on one machine. A channel tells it everyone's.

use crate::operator::{Collection, Edge, Exchange, Outlet, Plan, Port};
use crate::transforms::Binder;

const ROLE: &str = "whole watermark";

/// `rows`, for a step that is fused with them and judges which are late. They stay in their subtask, and in order.
pub fn with_whole_watermark(binder: &mut Binder<'_>, rows: &Collection) -> Collection {
    let step = rows.outlet.step;
    if !binder.is_dataflow() || !rows.is_stream || !follows_timers(&binder.environment.plan, step) {
        return rows.clone();
    }
    let awaited = Edge { from: Outlet { step, port: Port::Nothing }, exchange: Exchange::Await };
    let step = binder.pass_through(ROLE, vec![rows.forward(), awaited]);
    rows.derive(step, Port::MAIN, rows.schema.clone())
}

/// Whether `last` has timers, or is fused after a step that has.
fn follows_timers(plan: &Plan, last: usize) -> bool {
    let mut follows = Vec::<bool>::new();
    for step in &plan.steps[..=last] {
        let is_inherited = step.inputs.iter().any(|edge| edge.exchange == Exchange::Forward && follows[edge.from.step]);
        follows.push(step.has_timers || is_inherited && step.role != ROLE);
    }
    follows[last]
}
