//! The steps that run each sort of DoFn.

use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, Field, Schema, Selector};
use cofferdam_sandbox::Processed;

use super::splittable::{Resume, Split};
use super::stateful::{StatefulParDo, StatefulSpec};
use super::{DoFn, TTL_KEY};
use crate::functions::state_signature;
use crate::graph::Node;
use crate::operator::{Collection, Edge, Emitter, Exchange, Inlet, Operator, Outlet, Port, StateSignature};
use crate::quarantine::Holder;
use crate::transforms::call::{Caller, key_fields};
use crate::transforms::late::LateRows;
use crate::transforms::{Binder, retiming, window_into};

pub struct Steps {
    /// Those that can fail rows. The last gives the outputs.
    pub fallible: Vec<usize>,
    pub late: Option<Collection>,
}

pub fn add(binder: &mut Binder<'_>, input: &Collection, do_fn: DoFn) -> Result<Steps> {
    let info = &do_fn.call.function.info;
    let has_gate = binder.late_outlets.iter().any(|outlet| outlet.side_input.is_none());
    if let Some(node) = binder.config.get(LateRows::KEY).filter(|_| !info.can("state") && !has_gate) {
        return Err(node.error(format!("`{}` has no state, so no row is late for it", info.name)));
    }
    if let Some(node) = binder.config.get(TTL_KEY).filter(|_| !info.can("state")) {
        return Err(node.error(format!("`{}` has no state to expire", info.name)));
    }
    if info.can("batches") {
        if let Some(need) = info.need_of_par_do() {
            return Err(Error::invalid(format!("`{}` takes rows in batches, so it cannot take {need}", info.name)));
        }
        if let Some(node) = binder.config.get("append").filter(|node| node.boolean().unwrap_or(false)) {
            let message =
                format!("`append` cannot be used with `{}`: a batch's outputs have no one input row", info.name);
            return Err(node.error(message).help("have the function give the whole row"));
        }
    }
    let fallible = match (info.can("state"), info.can("splittable")) {
        (true, true) => return Err(Error::invalid(format!("`{}` cannot be both stateful and splittable", info.name))),
        (true, false) => return add_stateful(binder, input, do_fn),
        (false, true) => add_splittable(binder, input, do_fn),
        (false, false) => {
            vec![
                binder.mapping("", input, true, move |pool| Plain {
                    caller: do_fn.call.caller(pool),
                    do_fn: do_fn.clone(),
                }),
            ]
        }
    };
    let late = if has_gate { LateRows::new(binder, input).collect(binder, input, &[]) } else { None };
    Ok(Steps { fallible, late })
}

fn edge(step: usize, exchange: Exchange) -> Vec<Edge> {
    vec![Edge { from: Outlet { step, port: Port::MAIN }, exchange }]
}

fn add_splittable(binder: &mut Binder<'_>, input: &Collection, do_fn: DoFn) -> Vec<usize> {
    let splitter = do_fn.clone();
    let memory = binder.job.memory.clone();
    let is_stream = input.is_stream || do_fn.call.function.info.can("unbounded");
    let split = binder.mapping("split", input, true, move |pool| Split::new(splitter.clone(), pool));
    let signature = StateSignature::of_rows(input).and("restriction's fingerprint", do_fn.call.function.fingerprint());
    let resume = move || Resume::new(do_fn.clone(), is_stream, memory.clone());
    vec![split, binder.stateful("", edge(split, Exchange::ByPartition), signature, resume)]
}

fn add_stateful(binder: &mut Binder<'_>, input: &Collection, do_fn: DoFn) -> Result<Steps> {
    let function = do_fn.call.function.clone();
    let key = key_fields(binder)?;
    let name = &function.info.name;
    if key.is_empty() {
        return Err(Error::invalid(format!("`{name}` keeps state for each key, but these rows have none"))
            .help("name it with `key: FIELD`"));
    }
    if input.windowing.merges() {
        return Err(Error::invalid(format!("`{name}` keeps state for each window, which cannot be done in sessions"))
            .help("use the global window, and end a session with a timer"));
    }
    window_into::require_windows(binder, input)?;
    retiming::check_watermark(binder, input)?;
    let is_on = |node: &&Node| node.boolean().unwrap_or(false);
    if let Some(node) = binder.config.get("error_handling").and_then(|errors| errors.get("partial")).filter(is_on) {
        return Err(node.error(format!(
            "`partial` cannot be used with `{name}`: a failed row's state is rolled back, so its outputs are too"
        )));
    }
    if let Some(node) = binder.config.get("append").filter(is_on).filter(|_| function.has_timers()) {
        return Err(node.error(format!("`append` cannot be used with `{name}`: what a timer emits has no input row")));
    }
    let selectors = key.iter().map(|field| input.schema.select(field)).collect::<Result<Vec<_>>>()?;
    let key_fields = key.iter().zip(&selectors).map(|(name, selector)| Field::new(name, selector.ty.clone()));
    let key_schema = Schema::Fixed(key_fields.collect());
    let timers = do_fn.call.for_timers(&key, &key_schema)?;
    let key_types = key_schema.fields().iter().map(|field| field.ty.to_arrow()).collect();
    let signature =
        StateSignature::of_windows(input).and("key", key_schema).with(state_signature(&function)).holding(input);
    // Bounded rows come in no set order and at no set pace, so their state must not expire.
    let time_to_live = binder.settings()?.read(TTL_KEY, Node::positive_micros)?.filter(|_| input.is_stream);

    let late = LateRows::new(binder, input);
    let diverter = late.clone();
    let selectors = Arc::<[Selector]>::from(selectors);
    let keyed = binder
        .operator("key", vec![input.forward()], move || AddKey { late: diverter.clone(), key: selectors.clone() });
    let exchange = Exchange::ByKey(key.len());
    let spec = Arc::new(StatefulSpec {
        do_fn,
        timers,
        key,
        key_types,
        firing: input.firing.clone(),
        time_to_live,
        holder: Holder::new(binder),
    });
    let step = binder.stateful("", edge(keyed, exchange), signature, move || StatefulParDo::new(spec.clone()));
    Ok(Steps { fallible: vec![step], late: late.collect(binder, input, &[keyed]) })
}

/// Puts the key before each row that is in time.
struct AddKey {
    late: LateRows,
    key: Arc<[Selector]>,
}

impl Operator for AddKey {
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut batch = self.late.divert(batch, inlet, out)?;
        let key = self.key.iter().map(|field| field.get(&batch)).collect::<Result<Vec<_>>>()?;
        batch.columns.splice(0..0, key);
        out.emit(batch)
    }
}

struct Plain {
    do_fn: DoFn,
    caller: Caller,
}

impl Plain {
    /// A batch's outputs all have its first row as their parent. So if a sink cannot hold one, the rows must run alone.
    fn blames_wrong_row(&self, processed: &Processed) -> Result<bool> {
        let DoFn { call, results, .. } = &self.do_fn;
        Ok(call.function.info.can("batches") && processed.rows > 1 && results.rejects_any(&processed.outputs)?)
    }
}

impl Operator for Plain {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut rest = self.caller.arrange(batch)?;
        while rest.rows > 0 {
            let processed = self.caller.process(&rest)?;
            if self.blames_wrong_row(&processed)? {
                for (position, row) in (0..).zip(rest.slice(0..processed.rows).pieces(1)) {
                    let is_deferred =
                        processed.failures.iter().any(|(at, failure)| *at == position && failure.kind.is_deferral());
                    let alone = if is_deferred { self.caller.process(&row)? } else { self.caller.repeat(&row)? };
                    self.do_fn.emit_processed(&row, &alone, out)?;
                }
            } else {
                self.do_fn.emit_processed(&rest, &processed, out)?;
            }
            rest = rest.slice(processed.rows..rest.rows);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.caller.close()
    }

    fn flush(&mut self) -> Result<()> {
        self.caller.seal();
        Ok(())
    }

    fn finalize(&mut self) -> Result<()> {
        self.caller.finalize()
    }
}
