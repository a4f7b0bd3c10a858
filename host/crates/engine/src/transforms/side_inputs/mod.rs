//! Side inputs: whole collections that a transform's functions can look into.
//!
//! One step gathers each into a table that all threads read. A gate holds each main row until the windows that it will
//! see are complete.

mod gate;
mod index;
mod refresh;
mod table;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::{ArrayRef, new_empty_array};

use self::gate::Gate;
use self::index::Index;
use self::refresh::Refresh;
pub use self::refresh::Rerun;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::{Batch, Type, Value, column};
use cofferdam_data::window::{Window, Windowing};
use cofferdam_sandbox::wire::Declared;
use cofferdam_sandbox::{SideIndex, SideInputInfo, SideSource, View};

use self::table::{DivertLate, Fill, Free, SharedSideTable, SideTable};
use super::audit::FieldAudit;
use super::call::{InputMap, fit};
use super::late::{LateOutlet, LateRows};
use super::{Binder, window_into};
use crate::graph::Node;
use crate::operator::{Collection, DefaultRow, Edge, Exchange, Outlet, Plan, Port, StateSignature};

pub struct SideInput {
    pub name: Node,
    /// `inputs` and `default`, when the side input is given in its long form.
    options: Node,
    rows: Collection,
    table: SharedSideTable,
    /// How many functions have asked for it.
    views: AtomicUsize,
}

/// Gathers `sides`, and puts the gate before the binder's main input.
/// `rerun` gives the means to refresh the one of some name.
pub fn attach(
    binder: &mut Binder<'_>,
    sides: &[(String, Collection)],
    rerun: impl Fn(&Plan, &str) -> Result<Rerun>,
) -> Result<()> {
    let entries = binder.config.get("side_inputs").map(Node::entries).transpose()?.unwrap_or_default();
    if entries.is_empty() {
        return Ok(());
    }
    let main = binder.input()?;
    let mut edges = Vec::new();
    let mut awaited = Vec::new();
    let mut lookups = Vec::new();
    for (name, options) in entries {
        let found = sides.iter().find(|(side, _)| name.spelling() == Some(side));
        let (_, rows) = found.cloned().ok_or_else(|| name.error("this side input has no rows to read"))?;
        if options.is_map() {
            options.settings("a side input", &["input", "inputs", "default", "refresh"])?;
        }
        match (main.windowing, rows.windowing) {
            (_, Windowing::Global) => {}
            (_, Windowing::Sessions { .. } | Windowing::MergedSessions { .. }) => {
                return Err(name
                    .error("a side input cannot be in sessions")
                    .help("give it other windows with WindowInto"));
            }
            (main, Windowing::Custom(_)) if main != rows.windowing => {
                return Err(name.error("a side input in custom windows needs a main input in the same ones"));
            }
            (Windowing::Global, side) => {
                return Err(name.error(format!(
                    "the main input is in the global window, so it cannot pick from a side input in {side}"
                )));
            }
            _ => {}
        }
        if rows.is_stream && rows.firing.accumulates && !rows.firing.fires_once() {
            return Err(name
                .error("a side input has all the panes of a window, so accumulating ones would repeat its rows")
                .help("give it the default trigger and no lateness, or `accumulation_mode: discarding`"));
        }
        if rows.windowing != Windowing::Global {
            for windowed in [&main, &rows] {
                window_into::require_windows(binder, windowed).map_err(|error| error.at(name.span))?;
            }
        }
        for (_, field) in InputMap::sources(options.get("inputs"), &rows.schema)? {
            let audit = field.and_then(|field| FieldAudit::of(&field, &rows.schema));
            binder.audit_fields(&rows, audit.map(|audit| audit.in_input(name.spelling().unwrap_or_default())));
        }
        let table = SideTable::shared(&binder.job.memory);
        let shared = table.clone();
        let refresh = options.get("refresh").map(|node| {
            if rows.is_stream || rows.windowing != Windowing::Global {
                return Err(node.error("only a bounded side input in the global window can be refreshed"));
            }
            Ok(refresh::RefreshPlan {
                job: binder.job.clone(),
                name: name.text()?.to_owned(),
                interval: node.positive_micros()?,
                schema: rows.schema.clone(),
                rerun: rerun(&binder.environment.plan, name.text()?).map_err(|error| error.at(node.span))?,
                monitor: binder.monitor.clone(),
            })
        });
        // All attempts at a wave's tasks must see the same rows.
        let refresh = refresh.transpose()?.filter(|_| !binder.is_distributed() || binder.is_dataflow());
        let signature = StateSignature::of_rows(&rows).and("name", name.text()?);
        let fill = move || Fill::new(shared.clone(), refresh.clone().map(Refresh::new));
        let in_time = divert_late_rows(binder, &rows, name.text()?);
        let step = binder.stateful("side input", vec![in_time.edge(Exchange::Broadcast)], signature, fill);
        lookups.push(step);
        // A Combine's default is made by that Combine's function, in the process that needs it.
        if rows.default.is_some() {
            lookups.extend(binder.environment.plan.tables_of(rows.outlet.step));
        }
        edges.push(Edge { from: Outlet { step, port: Port::Nothing }, exchange: Exchange::Await });
        binder.environment.plan.side_inputs.extend((!rows.is_stream).then_some(step));
        awaited.push((rows.windowing, rows.firing.clone()));
        binder.side_inputs.push(SideInput {
            name: name.clone(),
            options: options.clone(),
            rows,
            table,
            views: AtomicUsize::new(0),
        });
    }
    let memory = binder.job.memory.clone();
    let is_stream = main.is_stream;
    let late = binder.side_inputs.iter().any(SideInput::keeps_coming).then(|| LateRows::new(binder, &main));
    let diverts_late_rows = late.is_some();
    binder.inputs[0].1 = super::order::keep_order_through(binder, &main, |binder, main, is_ordered| {
        edges.insert(0, main.forward());
        let new_gate = move || Gate::new(awaited.clone(), is_stream, late.clone(), &memory);
        let ordered = new_gate.clone();
        let signature = StateSignature::of_rows(main);
        let gate = binder.stateful("wait", edges, signature, move || new_gate().keeping_order(is_ordered));
        super::order::offer_to_keep_order(binder, gate, true, move || ordered().keeping_order(true));
        binder.environment.plan.steps[gate].lookups = lookups;
        if diverts_late_rows {
            let rows = main.derive(gate, Port::Late, main.schema.clone());
            binder.late_outlets.push(LateOutlet { rows, side_input: None });
        }
        gate
    })?;
    Ok(())
}

/// The rows of a side input, less those whose window has expired, since a function may have loaded that already. They are
/// judged before the table's step, of which a cluster has many copies.
fn divert_late_rows(binder: &mut Binder<'_>, rows: &Collection, name: &str) -> Collection {
    if !rows.is_stream || rows.windowing == Windowing::Global {
        return rows.clone();
    }
    let late = LateRows::new(binder, rows);
    let step = binder.operator("late side rows", vec![rows.forward()], move || DivertLate(late.clone()));
    let late_rows = rows.derive(step, Port::Late, rows.schema.clone());
    binder.late_outlets.push(LateOutlet { rows: late_rows, side_input: Some(name.to_owned()) });
    rows.derive(step, Port::MAIN, rows.schema.clone())
}

/// Lets each step of the transform that gets rows which have passed the gate look into the gate's tables.
fn pass_on_lookups(binder: &mut Binder<'_>) {
    let steps = &mut binder.environment.plan.steps;
    let first = steps.partition_point(|step| step.transform < binder.transform);
    for step in first..steps.len() {
        let mut earlier = steps[step].inputs.iter().filter(|edge| matches!(edge.from.port, Port::Rows(_)));
        if let Some(edge) = earlier.find(|edge| edge.from.step >= first && !steps[edge.from.step].lookups.is_empty()) {
            steps[step].lookups = steps[edge.from.step].lookups.clone();
        }
    }
}

/// Adds the step that frees the windows of streaming side inputs, after all the steps that may look into them.
pub fn release(binder: &mut Binder<'_>) {
    pass_on_lookups(binder);
    let tables: Vec<_> =
        binder.side_inputs.iter().filter(|side| side.keeps_coming()).map(|side| side.table.clone()).collect();
    let steps = binder.environment.plan.steps.iter().enumerate().filter(|(_, step)| step.transform == binder.transform);
    // A splittable function may move the watermark past the window of a row that it still works on.
    if !tables.is_empty() && steps.clone().all(|(_, step)| step.role != "split") {
        let edges =
            steps.map(|(step, _)| Edge { from: Outlet { step, port: Port::Nothing }, exchange: Exchange::Await });
        let edges = edges.collect();
        let firing = binder.inputs[0].1.firing.clone();
        binder.operator("free side inputs", edges, move || Free(tables.clone(), firing.clone()));
    }
}

impl SideInput {
    fn keeps_coming(&self) -> bool {
        self.rows.is_stream && self.rows.windowing != Windowing::Global
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name.spelling() == Some(name)
    }

    pub fn is_used(&self) -> bool {
        self.views.load(Relaxed) > 0
    }

    pub fn row_type(&self) -> Type {
        self.rows.schema.row_type()
    }

    /// This side input as `function` asked for it.
    pub fn view(&self, function: &str, wanted: &SideInputInfo) -> Result<Box<dyn SideSource>> {
        let number = self.views.fetch_add(1, Relaxed);
        let schema = &self.rows.schema;
        let declared = wanted.declared.clone();
        let sources = InputMap::sources(self.options.get("inputs"), schema)?;
        // Any two fields make a key and a value, as any pair does in Beam.
        let is_pair = matches!(wanted.view, View::Dict | View::Multimap | View::Lookup)
            && sources.is_empty()
            && schema.fields().len() == 2;
        let input = if is_pair && !schema.names().any(|name| name == "key" || name == "value") {
            InputMap::by_position(function, &declared, schema).map_err(|error| {
                error.help("the first field was taken as the key; `inputs: {key: FIELD, value: FIELD}` names them")
            })
        } else {
            InputMap::new(function, &declared, sources, schema)
        };
        let input = input
            .map_err(|error| error.prefixed(&format!("in the side input `{}`", wanted.name)).at(self.name.span))?;
        let default = match (self.options.get("default"), wanted.view) {
            (Some(node), View::Singleton) => {
                let value = node
                    .to_value()
                    .convert(&declared.ty)
                    .and_then(|value| declared.nulls.check(&declared.ty, &value).map(|()| value));
                Some(Fallback::Given(value.map_err(|reason| node.error(reason))?))
            }
            (Some(node), _) => {
                return Err(node.error(format!("only a singleton has a default, and `{function}` wants another view")));
            }
            (None, View::Singleton) => self.rows.default.clone().map(Fallback::OfCombine),
            (None, _) => None,
        };
        Ok(Box::new(SideView {
            table: self.table.clone(),
            windowing: self.rows.windowing,
            input,
            declared,
            default,
            number,
            view: wanted.view,
        }))
    }
}

/// What a singleton is in a window that has no row.
enum Fallback {
    Given(Value),
    OfCombine(DefaultRow),
}

struct SideView {
    table: SharedSideTable,
    windowing: Windowing,
    input: InputMap,
    declared: Declared,
    default: Option<Fallback>,
    /// Tells it from the other views of the same table.
    number: usize,
    view: View,
}

impl SideSource for SideView {
    fn window_for(&self, main: Window) -> Window {
        self.windowing.side_window(main)
    }

    fn is_windowed(&self) -> bool {
        self.windowing != Windowing::Global
    }

    fn version(&self) -> u64 {
        sync::lock(&self.table).version
    }

    fn rows(&self, window: Window) -> Box<dyn Iterator<Item = Result<ArrayRef>> + '_> {
        let Some(batches) = sync::lock(&self.table).rows(window) else {
            return Box::new(std::iter::once(match &self.default {
                Some(Fallback::OfCombine(default)) => default.0(window).and_then(|row| self.convert(&row)),
                Some(Fallback::Given(value)) => column::from_values(&self.declared.ty, [value.clone()]),
                None => Ok(new_empty_array(&self.declared.ty.to_arrow())),
            }));
        };
        Box::new(
            batches
                .into_iter()
                .flat_map(|stored| match stored.load() {
                    Ok(batch) => batch.pieces(self.declared.ty.rows_at_once()).map(Ok).collect(),
                    Err(error) => vec![Err(error)],
                })
                .map(|piece| self.convert(&piece?)),
        )
    }

    fn bytes(&self, window: Window) -> usize {
        sync::lock(&self.table).bytes(window)
    }

    fn index(&self, window: Window) -> Result<Arc<dyn SideIndex>> {
        let mut table = sync::lock(&self.table);
        let cell = table.index(window, self.number);
        let budget = table.budget.clone();
        drop(table);
        let mut cell = sync::lock(&cell);
        if let Some(index) = &*cell {
            return Ok(index.clone());
        }
        let index = Index::build(self.rows(window), &self.declared.ty, self.view == View::Dict, &budget)?;
        Ok(cell.insert(Arc::new(index)).clone())
    }
}

impl SideView {
    fn convert(&self, batch: &Batch) -> Result<ArrayRef> {
        let (values, conversion_errors) = fit(&self.input.gather(batch)?, &self.declared)?;
        match conversion_errors.first() {
            Some((_, failure)) => Err(Error::failed(format!("a row does not fit the function: {}", failure.message))),
            None => Ok(values),
        }
    }
}
