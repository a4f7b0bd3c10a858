//! A join of two collections, and the choice of how to run it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Schema, Selector, Type};
use cofferdam_data::window::{PaneTime, Windowing};

use super::kind::{JoinKind, JoinSide};
use super::pairs::{JoinColumn, Pairing, Residual};
use super::{grouped, hashed};
use crate::operator::{Collection, Estimate};
use crate::transforms::Binder;
use crate::transforms::group::SideKey;

/// On a cluster every task gets its own copy of a table, so a side of more values than this is shuffled instead.
const MOST_BROADCAST_VALUES: f64 = 4e6;

/// A join of the rows whose keys are equal, in each window. With no keys, any two rows may match.
pub struct EquiJoin {
    pub kind: JoinKind,
    /// Neither has open rows.
    pub left: Collection,
    pub right: Collection,
    /// Each is a column of `left` and one of `right`.
    pub keys: Vec<(usize, usize)>,
    /// Whether a null key matches another.
    pub nulls_match: bool,
    pub residual: Option<Arc<dyn Residual>>,
    pub output: Vec<(String, JoinColumn)>,
}

pub struct Joined {
    pub rows: Collection,
    /// The late rows, if they are kept. Each has the key, and its own fields under `left` or `right`.
    pub late: Option<Collection>,
    /// The step that emits the residual's dead letters.
    pub residual_step: usize,
    /// It may be told, before the job runs, the positions of output columns that can be left null.
    pub unused: Arc<OnceLock<BTreeSet<usize>>>,
}

/// A join as both ways of running it take it. Each array has the left side first.
pub(super) struct Keyed {
    pub inputs: [Collection; 2],
    pub keys: [Vec<SideKey>; 2],
    pub nulls_match: bool,
    pub pairing: Pairing,
    pub schema: Schema,
}

impl EquiJoin {
    pub fn add_steps(self, binder: &mut Binder<'_>) -> Result<Joined> {
        let keys = self.side_keys(binder);
        self.add_steps_by(binder, keys, false)
    }

    pub(super) fn side_keys(&self, binder: &Binder<'_>) -> [Vec<SideKey>; 2] {
        let key = |rows: &Collection, position: usize| {
            let Field { name, ty, .. } = &rows.schema.fields()[position];
            let fields = vec![Selector::column(position, ty.clone())];
            SideKey { fields, label: format!("`{name}`"), span: binder.config.span }
        };
        let keys = self.keys.iter().map(|&(left, right)| (key(&self.left, left), key(&self.right, right)));
        let keys: (Vec<_>, Vec<_>) = keys.unzip();
        keys.into()
    }

    /// As [`add_steps`](Self::add_steps), with `keys` in place of its own.
    pub(super) fn add_steps_by(
        self,
        binder: &mut Binder<'_>,
        keys: [Vec<SideKey>; 2],
        must_group: bool,
    ) -> Result<Joined> {
        if self.kind == JoinKind::NullAwareAnti && (keys[0].len() != 1 || self.residual.is_some()) {
            return Err(Error::invalid("NOT IN can compare only one column, with a query that is not correlated")
                .help("write it with NOT EXISTS"));
        }
        let estimate = self.estimate(&keys);
        let built = if must_group { None } else { self.side_to_build(binder, &keys)? };
        if built.is_none() && self.kind == JoinKind::NullAwareAnti {
            return Err(
                Error::invalid("NOT IN needs a bounded query that is not in sessions").help("write it with NOT EXISTS")
            );
        }
        let (pairing, fields) = self.pairing(binder);
        let inputs = [self.left, self.right];
        let join = Keyed { inputs, keys, nulls_match: self.nulls_match, pairing, schema: Schema::Fixed(fields) };
        let mut joined = match built {
            Some(side) => hashed::add_steps(binder, join, side)?,
            None => grouped::add_steps(binder, join)?,
        };
        joined.rows.estimate = estimate;
        Ok(joined)
    }

    /// Returns the fields of the output too.
    pub(super) fn pairing(&self, binder: &Binder<'_>) -> (Pairing, Arc<[Field]>) {
        let fields: Arc<[Field]> = self.output.iter().map(|(name, column)| self.field(name, *column)).collect();
        let pairing = Pairing {
            kind: self.kind,
            tested: self.residual.iter().flat_map(|residual| residual.columns()).map(Some).collect(),
            residual: self.residual.clone(),
            output: self.output.iter().map(|(_, column)| Some(*column)).collect(),
            types: fields.iter().map(|field| field.ty.to_arrow()).collect(),
            job: binder.job.clone(),
        };
        (pairing, fields)
    }

    fn field(&self, name: &str, column: JoinColumn) -> Field {
        let own = match column {
            JoinColumn::Left(position) => &self.left.schema.fields()[position],
            JoinColumn::Right(position) => &self.right.schema.fields()[position],
            JoinColumn::Mark => return Field::new(name, Type::Bool),
        };
        Field { name: name.to_owned(), ..own.clone() }
    }

    /// None if the rows must be grouped.
    fn side_to_build(&self, binder: &Binder<'_>, keys: &[Vec<SideKey>; 2]) -> Result<Option<JoinSide>> {
        let inputs = [&self.left, &self.right];
        if let Some(table) = lookup_table(&self.left, &self.right) {
            if self.kind.gives_lone_rows(table) {
                let others = if inputs[table.other() as usize].is_stream { "a stream" } else { "rows in windows" };
                return Err(Error::invalid(format!(
                    "a table that is joined with {others} cannot be the side that is kept"
                ))
                .help("make it an inner join, or keep only the other side's unmatched rows"));
            }
            return Ok(Some(table));
        }
        if self.left.windowing != self.right.windowing {
            let [left, right] = inputs.map(|rows| rows.windowing);
            return Err(Error::invalid(format!("cannot join rows in {left} with rows in {right}"))
                .help("give this transform `windowing`, which applies to all its inputs"));
        }
        if inputs.iter().any(|rows| rows.is_stream || rows.windowing.merges()) {
            return Ok(None);
        }
        if self.kind == JoinKind::NullAwareAnti {
            return Ok(Some(JoinSide::Right));
        }
        // Only a grouping has all of a key's times, and can audit the kinds of its keys when it has been resumed.
        let has_any_key = keys.iter().flatten().flat_map(|key| &key.fields).any(|field| field.ty.has_any());
        if has_any_key || inputs.iter().any(|rows| rows.firing.time != PaneTime::EndOfWindow) {
            return Ok(None);
        }
        let rows = |side: JoinSide| inputs[side as usize].estimate.as_ref().map_or(f64::INFINITY, |known| known.rows);
        // No task of a cluster knows which rows of its table have matched in the others.
        let can_be_sent = |side: JoinSide| {
            let used = self.output.iter().filter(|(_, column)| column.position_in(side).is_some()).count();
            let is_small = rows(side) * (keys[0].len() + used) as f64 <= MOST_BROADCAST_VALUES;
            !self.kind.gives_lone_rows(side) && (is_small || keys[0].is_empty())
        };
        let sides = [JoinSide::Right, JoinSide::Left].into_iter();
        let sides = sides.filter(|&side| !binder.is_distributed() || can_be_sent(side));
        Ok(sides.min_by(|&a, &b| rows(a).total_cmp(&rows(b))))
    }

    fn estimate(&self, keys: &[Vec<SideKey>; 2]) -> Option<Estimate> {
        let left = self.left.estimate.as_ref()?;
        let right = self.right.estimate.as_ref()?;
        let pairs = estimate_pairs([&self.left, &self.right], keys)?;
        let rows = match self.kind {
            JoinKind::Inner => pairs.rows,
            JoinKind::Left => pairs.rows.max(left.rows),
            JoinKind::Right => pairs.rows.max(right.rows),
            JoinKind::Full => pairs.rows.max(left.rows).max(right.rows),
            JoinKind::Semi => pairs.rows.min(left.rows),
            JoinKind::Anti | JoinKind::NullAwareAnti | JoinKind::Mark => left.rows,
        };
        let columns = self.output.iter().filter_map(|(name, column)| {
            let known = match *column {
                JoinColumn::Left(position) => left.columns.get(&self.left.schema.fields()[position].name),
                JoinColumn::Right(position) => right.columns.get(&self.right.schema.fields()[position].name),
                JoinColumn::Mark => None,
            };
            Some((name.clone(), *known?))
        });
        Some(Estimate { rows, columns: Arc::new(columns.collect()) })
    }
}

/// The inner join of `inputs`.
pub(super) fn estimate_pairs(inputs: [&Collection; 2], keys: &[Vec<SideKey>; 2]) -> Option<Estimate> {
    let name = |side: usize, key: &SideKey| key.fields[0].field(&inputs[side].schema).unwrap_or_default();
    let names: Vec<_> = keys[0].iter().zip(&keys[1]).map(|(left, right)| (name(0, left), name(1, right))).collect();
    Some(Estimate::joined(inputs[0].estimate.as_ref()?, inputs[1].estimate.as_ref()?, &names))
}

/// Whether these rows are the same at any time and in any window.
pub(super) fn is_table(rows: &Collection) -> bool {
    !rows.is_stream && rows.windowing == Windowing::Global
}

/// The side that is a table, if the other is not. Each row of the other is then joined as it comes, and keeps its time.
pub(super) fn lookup_table(left: &Collection, right: &Collection) -> Option<JoinSide> {
    match (is_table(left), is_table(right)) {
        (true, false) => Some(JoinSide::Left),
        (false, true) => Some(JoinSide::Right),
        _ => None,
    }
}
