//! Puts a hash join together from its steps, and holds what they share.
//!
//! To the rest of the engine its table is a side input. So the sources of the probing side wait until it is complete,
//! unless they feed it too, and each task of a cluster gets a copy.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::{Batch, Field, PerRow, Schema, Selector, Type};
use cofferdam_data::window::{Pane, Windowing};

use super::build::Build;
use super::equi_join::{Joined, Keyed, lookup_table};
use super::keys::Matching;
use super::kind::JoinSide;
use super::pairs::Pairing;
use super::probe::{LoneRows, Probe};
use super::table::Table;
use crate::operator::{Collection, Edge, Exchange, Outlet, Passage, Port, Predicate, StateSignature};
use crate::state::MemoryBudget;
use crate::transforms::audit::KeyAudit;
use crate::transforms::group::{SideKey, first_present};
use crate::transforms::{Binder, origins, window_into};

/// What all the steps of one hash join share, on all threads.
pub struct HashJoin {
    pub built: JoinSide,
    pub matching: Matching,
    /// For each column of the key, which values the table has. Readers of the probing side wait for these.
    pub known_keys: Vec<Arc<OnceLock<Predicate>>>,
    pub memory: Arc<MemoryBudget>,
    /// For each side and each column of the key, the fields of which it is the first that is not null.
    keys: [Vec<Vec<Selector>>; 2],
    key_types: Vec<Type>,
    is_lookup: bool,
    /// As it was bound, on the inputs' columns.
    whole: Pairing,
    unused: Arc<OnceLock<BTreeSet<usize>>>,
    layout: OnceLock<Layout>,
    table: Mutex<Option<Arc<Table>>>,
    /// How many operators may yet look into the table.
    users: AtomicUsize,
}

/// The rows that a hash join works on have the key, and then only the columns that it uses.
struct Layout {
    carried: [Vec<usize>; 2],
    pairing: Pairing,
}

impl HashJoin {
    /// It is known only once the whole pipeline is bound.
    fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| {
            let mut pairing = self.whole.clone();
            for &position in self.unused.get().into_iter().flatten() {
                pairing.output[position] = None;
            }
            let carried = pairing.used();
            Layout { pairing: pairing.narrowed(&carried, self.matching.columns), carried }
        })
    }

    pub fn pairing(&self) -> &Pairing {
        &self.layout().pairing
    }

    /// An input's rows as the join works on them. Except in a lookup, they are timed as a grouping's results are.
    pub fn admit(&self, side: JoinSide, input: &Batch) -> Result<Batch> {
        let keys = self.keys[side as usize].iter().zip(&self.key_types);
        let mut columns = keys.map(|(fields, ty)| first_present(input, fields, ty)).collect::<Result<Vec<_>>>()?;
        columns.extend(self.layout().carried[side as usize].iter().map(|&position| input.columns[position].clone()));
        let mut rows = input.with_columns(columns);
        if !self.is_lookup {
            rows.times = rows.window_ends.map(|end| end - 1);
            rows.panes = PerRow::Same(Pane::ONLY.pack());
        }
        Ok(rows)
    }

    /// None before it is built, and after its last use.
    pub fn table(&self) -> Option<Arc<Table>> {
        sync::lock(&self.table).clone()
    }

    pub fn publish(&self, table: Table) {
        *sync::lock(&self.table) = Some(Arc::new(table));
    }
}

/// Keeps a join's table in memory. All are made before the job runs, and the last to be dropped frees it.
pub struct TableUser(pub Arc<HashJoin>);

impl TableUser {
    fn new(join: &Arc<HashJoin>) -> Self {
        join.users.fetch_add(1, Relaxed);
        Self(join.clone())
    }
}

impl Drop for TableUser {
    fn drop(&mut self) {
        if self.0.users.fetch_sub(1, Relaxed) == 1 {
            sync::lock(&self.0.table).take();
        }
    }
}

pub fn add_steps(binder: &mut Binder<'_>, keyed: Keyed, built: JoinSide) -> Result<Joined> {
    let Keyed { inputs, keys, nulls_match, pairing, schema } = keyed;
    let probing = built.other();
    let table_rows = &inputs[built as usize];
    let probing_rows = &inputs[probing as usize];
    let is_lookup = lookup_table(&inputs[0], &inputs[1]).is_some();
    let by_window = !is_lookup && probing_rows.windowing != Windowing::Global;
    for rows in inputs.iter().filter(|_| by_window) {
        window_into::require_windows(binder, rows)?;
    }
    for field in keys.iter().flatten().flat_map(|key| &key.fields) {
        origins::check_key(&field.ty, &field.origins).map_err(|error| error.at(binder.config.span))?;
    }
    let key_types: Vec<Type> = keys[0].iter().zip(&keys[1]).map(|(left, right)| united_type([left, right])).collect();
    let join = Arc::new(HashJoin {
        built,
        matching: Matching { columns: key_types.len(), nulls_match, by_window },
        known_keys: key_types.iter().map(|_| Arc::default()).collect(),
        memory: binder.job.memory.clone(),
        keys: keys.each_ref().map(|keys| keys.iter().map(|key| key.fields.clone()).collect()),
        key_types,
        is_lookup,
        whole: pairing,
        unused: Arc::default(),
        layout: OnceLock::new(),
        table: Mutex::default(),
        users: AtomicUsize::new(0),
    });
    let signature = |side: JoinSide| signature(&join, side, &inputs[side as usize], &keys[side as usize]);
    let awaiting = |step| Edge { from: Outlet { step, port: Port::Nothing }, exchange: Exchange::Await };

    let shared = join.clone();
    let edges = vec![table_rows.edge(Exchange::Broadcast)];
    let build = binder.stateful("build", edges, signature(built), move || Build::new(shared.clone()));
    binder.environment.plan.side_inputs.push(build);

    let shared = join.clone();
    let is_stream = probing_rows.is_stream;
    let edges = vec![probing_rows.forward(), awaiting(build)];
    let probe =
        binder.stateful("probe", edges, signature(probing), move || Probe::new(TableUser::new(&shared), is_stream));
    binder.describe(probe, passage(&join));

    let mut rows = Collection { key: Vec::new(), ..probing_rows.derive(probe, Port::MAIN, schema) };
    if join.whole.kind.gives_lone_rows(built) {
        let shared = join.clone();
        let edges = vec![rows.forward(), awaiting(probe)];
        rows.outlet.step = binder.operator("lone rows", edges, move || LoneRows::new(TableUser::new(&shared)));
    }
    if !is_lookup {
        rows.firing = inputs[0].firing.after_grouping();
        rows.may_have_times = by_window;
    }
    KeyAudit::add_for_rows(binder, &inputs, &keys);
    Ok(Joined { rows, late: None, residual_step: probe, unused: join.unused.clone() })
}

fn united_type(keys: [&SideKey; 2]) -> Type {
    let types = keys.into_iter().flat_map(|key| &key.fields).map(|field| field.ty.clone());
    types.reduce(|a, b| a.unite(&b)).unwrap_or(Type::Any)
}

/// A job that takes checkpoints carries all the columns that the join was bound with.
fn signature(join: &HashJoin, side: JoinSide, rows: &Collection, keys: &[SideKey]) -> StateSignature {
    let key = keys.iter().zip(&join.key_types).map(|(key, ty)| Field::new(&key.label, ty.clone()));
    let used = &join.whole.used()[side as usize];
    StateSignature::of_windows(rows)
        .and("join", format!("{side:?} side of {:?}", join.whole.kind).to_lowercase())
        .and("key", Schema::Fixed(key.collect()))
        .and(
            "joined fields",
            Schema::Fixed(used.iter().map(|&position| rows.schema.fields()[position].clone()).collect()),
        )
}

/// What the probing step does with each row.
fn passage(join: &HashJoin) -> Passage {
    let probing = join.built.other();
    let drops_unmatched = !join.whole.kind.keeps_unmatched(probing) && !join.matching.nulls_match;
    let keys = join.keys[probing as usize].iter().zip(&join.known_keys).filter(|_| drops_unmatched);
    let keeps = Predicate::all(keys.filter_map(|(fields, keys)| match &fields[..] {
        [field] => Some(Predicate::JoinKeys { column: field.position()?, keys: keys.clone() }),
        _ => None,
    }));
    let can_fail = join.whole.residual.as_ref().is_some_and(|residual| residual.can_fail());
    Passage {
        fails: if can_fail { keeps.clone() } else { Predicate::NEVER },
        keeps,
        columns: join.whole.output.iter().map(|column| (*column)?.position_in(probing)).collect(),
    }
}
