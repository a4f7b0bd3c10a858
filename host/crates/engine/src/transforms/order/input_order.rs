//! Gives a writer its rows in an order that does not depend on threads or timing, where a later row can undo an earlier one.
//!
//! The best order is the input's own. Rows have it if one thread reads the source, and no step on the way lets a row overtake
//! another. That costs parallelism, and the steps are bound before the writer that needs it. So a step that lets rows overtake
//! *offers* another operator, and the writer takes up the offers between itself and its source.

use std::sync::Arc;

use cofferdam_data::base::Result;

use super::keys::{RowOrder, SortKey};
use super::sequence::is_ordered;
use super::sort::Sort;
use crate::operator::{Collection, Exchange, Operator, Port, StateSignature, Work};
use crate::transforms::Binder;
use crate::transforms::late::LateRows;

/// What a step would be if its rows had to stay in order.
pub struct OrderOffer {
    make: Arc<dyn Fn() -> Box<dyn Operator> + Send + Sync>,
    is_stateful: bool,
}

/// An operator that `is_stateful` saves its state under the step's signature.
pub fn offer_to_keep_order<O: Operator + 'static>(
    binder: &mut Binder<'_>,
    step: usize,
    is_stateful: bool,
    make: impl Fn() -> O + Send + Sync + 'static,
) {
    let offer = OrderOffer { make: Arc::new(move || Box::new(make())), is_stateful };
    binder.environment.order_offers.insert(step, offer);
}

/// Makes `rows` come on one thread, in the order of their Sort or their source. Returns false if they have neither.
pub fn keep_input_order(binder: &mut Binder<'_>, rows: &Collection) -> bool {
    if is_ordered(binder, rows) {
        return true;
    }
    let Some((source, between)) = way_from_source(binder, rows) else { return false };
    let environment = &mut *binder.environment;
    environment.plan.steps[source].is_read_in_order = true;
    for position in between {
        let Some(OrderOffer { make, is_stateful }) = environment.order_offers.get(&position) else { continue };
        let make = make.clone();
        let step = &mut environment.plan.steps[position];
        step.work = Work::Operator(Box::new(move || make()));
        if !is_stateful {
            step.signature = None;
        }
    }
    true
}

/// The source that `rows` come from and the steps between, if it has an order and they all can keep that.
fn way_from_source(binder: &Binder<'_>, rows: &Collection) -> Option<(usize, Vec<usize>)> {
    if binder.is_distributed() {
        return None;
    }
    let mut between = Vec::new();
    let mut outlet = rows.outlet;
    while matches!(outlet.port, Port::Rows(_)) {
        let step = &binder.environment.plan.steps[outlet.step];
        match &step.work {
            Work::Source(source) => return source.has_order().then_some((outlet.step, between)),
            // A stream's order is that of arrival, which a bounded job's result must not depend on.
            Work::Stream(_) => return rows.is_stream.then_some((outlet.step, between)),
            Work::Operator(_) => {}
        }
        let is_plain = step.inputs.len() == 1 && step.signature.is_none();
        let can_keep_order = is_plain || binder.environment.order_offers.contains_key(&outlet.step);
        let edge = step.inputs.first().filter(|edge| can_keep_order && edge.exchange == Exchange::Forward)?;
        between.push(outlet.step);
        outlet = edge.from;
    }
    None
}

/// Sorts bounded rows that have no order: by window, by `keys`, and then by all their fields. Unlike a Sort, it leaves their
/// times as they are. They all come in one round, so no checkpoint falls between two of them.
pub fn sort_by_keys(binder: &mut Binder<'_>, rows: &Collection, keys: Vec<SortKey>) -> Result<Collection> {
    let order = RowOrder::new(keys, true)?;
    let signature = StateSignature::of_rows(rows).and("order", &order);
    let late = LateRows::new(binder, rows);
    let memory = binder.job.memory.clone();
    let step = binder.stateful("sort", vec![rows.edge(Exchange::Gather)], signature, move || {
        Sort::new(order.clone(), late.clone(), &memory)
    });
    Ok(rows.derive(step, Port::MAIN, rows.schema.clone()))
}
