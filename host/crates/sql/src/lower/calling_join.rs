//! Joins whose condition calls a sandboxed function. The engine's join tests its pairs on the spot, where a call that spins
//! would stop a stream for its whole `timeout`. So the calls are made in a step after the join, which has quarantine.
//!
//! For an inner join that step is a filter. Any other must know whether all of a row's pairs fail to match. So the row is
//! joined with one list of all its candidates, and goes to quarantine with that list.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{FailureKind, Failures};
use cofferdam_data::row::{Batch, Field, Schema, Selector, Type, column};
use cofferdam_engine::operator::{Collection, Emitter, Inlet, Operator, Port};
use cofferdam_engine::state::MemoryBudget;
use cofferdam_engine::transforms::errors::Catcher;
use cofferdam_engine::transforms::expression::Evaluator;
use cofferdam_engine::transforms::group::{Side, SideKey, co_group};
use cofferdam_engine::transforms::join::{EquiJoin, Interval, JoinColumn, JoinKind};
use datafusion::arrow::compute::take;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};

use super::join::Pairing;
use super::select::used_columns;
use super::{Lowering, Relation, columns, field_names};
use crate::expr;

impl Lowering<'_, '_> {
    /// An inner join, and then a filter. That has all the parts of `condition` that can fail, since one may guard another.
    pub fn pair_and_filter(
        &mut self,
        pairing: &Pairing,
        condition: &Expr,
        interval: Option<Interval>,
        output: &DFSchema,
    ) -> Result<Collection> {
        let both = pairing.left.schema.join(&pairing.right.schema).map_err(|error| self.mistake(error))?;
        let parts = split_conjunction(condition).into_iter().cloned();
        let (safe, others): (Vec<_>, Vec<_>) = parts.partition(|part| expr::cannot_fail(part, &both));
        let schema = self.schema_of(&used_columns(&both, &[columns(output), others.clone()].concat()), &both)?;
        let pairing = Pairing { condition: conjunction(safe), ..pairing.clone() };
        let rows = self.add_join(&pairing, JoinKind::Inner, interval, &schema)?;
        Ok(self.step(&Relation { rows, schema }, conjunction(others).as_ref(), &columns(output))?.rows)
    }

    /// A join of a stream that is not an inner one.
    pub fn pair_with_lists(
        &mut self,
        pairing: &Pairing,
        condition: &Expr,
        kind: JoinKind,
        has_interval: bool,
        output: &DFSchema,
    ) -> Result<Collection> {
        let Pairing { left, right, keys, .. } = pairing;
        if kind == JoinKind::Right {
            let keys = keys.iter().map(|(left, right)| (right.clone(), left.clone())).collect();
            let mirrored = Pairing { left: right.clone(), right: left.clone(), keys, ..pairing.clone() };
            return self.pair_with_lists(&mirrored, condition, JoinKind::Left, has_interval, output);
        }
        if kind == JoinKind::Full || has_interval || right.rows.windowing.merges() {
            return Err(Error::invalid(
                "on a stream, the condition of a full join, or of an outer join or a subquery by interval or in sessions, \
                 cannot call a sandboxed function: a slow call would stop the stream",
            )
            .help("select the function's result in a subquery of FROM, and use its name in the condition"));
        }
        let rows = self.with_candidates(pairing)?;
        let (tested, pairs, expression) = self.condition_on_pairs(pairing, condition)?;
        let given: Vec<JoinColumn> = columns(output).iter().map(|column| pairing.find(column)).collect();
        let fields = given.iter().zip(field_names(output)).map(|(column, name)| match *column {
            JoinColumn::Left(position) => Field { name, ..left.rows.schema.fields()[position].clone() },
            JoinColumn::Right(position) => Field { name, ..right.rows.schema.fields()[position].clone() },
            JoinColumn::Mark => Field::new(name, Type::Bool),
        });
        let schema = Schema::Fixed(fields.collect());
        let catcher = self.errors.for_part(self.binder, &pairs).catcher;
        let shared = Arc::new(Shared { kind, tested, given, catcher, memory: self.binder.job.memory.clone() });
        let step = self.binder.mapping("match", &rows, true, move |pool| Matcher {
            condition: expression.evaluator(pool),
            shared: shared.clone(),
        });
        self.fallible.push(step);
        Ok(rows.derive(step, Port::MAIN, schema))
    }

    /// Each left row, and then a list of the right rows that have its key. That is null if there is none.
    fn with_candidates(&mut self, pairing: &Pairing) -> Result<Collection> {
        let Pairing { left, right, .. } = pairing;
        let mut names = Vec::new();
        let mut right_keys = Vec::new();
        let mut keys = Vec::new();
        for (place, (of_left, of_right)) in pairing.keys.iter().enumerate() {
            let position = right.position(of_right)?;
            let Field { name, ty, .. } = &right.rows.schema.fields()[position];
            let fields = vec![Selector::column(position, ty.clone())];
            right_keys.push(SideKey { fields, label: format!("`{name}`"), span: self.text.span() });
            names.push(format!("key {place}"));
            keys.push((left.position(of_left)?, place));
        }
        let side = Side { name: "right".into(), rows: right.rows.clone(), keys: right_keys, left_out: Vec::new() };
        let (lists, late) = co_group(self.binder, &names, vec![side])?;
        self.late.extend(late);
        let own = left.rows.schema.fields().iter().enumerate();
        let own = own.map(|(position, field)| (field.name.clone(), JoinColumn::Left(position)));
        let output = own.chain([(self.new_column().name, JoinColumn::Right(names.len()))]).collect();
        let join = EquiJoin {
            kind: JoinKind::Left,
            left: left.rows.clone(),
            right: lists,
            keys,
            nulls_match: pairing.nulls_match,
            residual: None,
            output,
        };
        let joined = join.add_steps(self.binder)?;
        self.late.extend(joined.late);
        Ok(joined.rows)
    }
}

struct Shared {
    kind: JoinKind,
    tested: Vec<JoinColumn>,
    given: Vec<JoinColumn>,
    catcher: Arc<Catcher>,
    memory: Arc<MemoryBudget>,
}

/// Takes rows whose last column is the list of their candidates. A pair that fails is a dead letter, and no match.
struct Matcher {
    condition: Evaluator,
    shared: Arc<Shared>,
}

/// A row, and a position among all the batch's candidates. A row that is given by itself has none.
type Pair = (u32, Option<u32>);

impl Operator for Matcher {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let Shared { kind, tested, given, catcher, memory } = &*self.shared;
        let (lists, own) = batch.columns.split_last().ok_or_else(|| Error::internal("a row has lost its list"))?;
        let lists = lists.as_list::<i32>();
        let sides = Sides { rows: batch.with_columns(own.to_vec()), candidates: lists.values().clone() };
        let mut pairs = Vec::new();
        for row in (0..batch.rows).filter(|&row| lists.is_valid(row)) {
            pairs.extend(column::extent(lists.offsets(), row..row + 1).map(|item| (row as u32, Some(item as u32))));
        }

        // A row with a deferred pair is tried again as a whole, so nothing may come of its other pairs now.
        let mut deferred: Vec<Option<Port>> = vec![None; batch.rows];
        let mut outcomes = Vec::new();
        for run in sides.runs(&pairs) {
            let run: Vec<Pair> = run.iter().copied().filter(|(row, _)| deferred[*row as usize].is_none()).collect();
            if run.is_empty() {
                continue;
            }
            let values = sides.gather(tested, &run, &[])?;
            let (matches, failures) = self.condition.evaluate_all(&values, catcher, &mut memory.reservation())?;
            for (pair, failure) in &failures {
                let port = &mut deferred[run[*pair as usize].0 as usize];
                match failure.kind {
                    FailureKind::Slow => *port = Some(Port::Slow),
                    FailureKind::Postponed => *port = port.or(Some(Port::Postponed)),
                    _ => {}
                }
            }
            if !catcher.catches(&failures) {
                return catcher.divert_failures(&values, &failures, out);
            }
            outcomes.push((run, column::true_rows(matches.as_boolean()), failures));
        }
        for port in [Port::Slow, Port::Postponed] {
            let rows: Vec<u32> = (0..batch.rows as u32).filter(|&row| deferred[row as usize] == Some(port)).collect();
            if !rows.is_empty() {
                out.emit_to(port, batch.take(&rows)?)?;
            }
        }

        let is_settled = |(row, _): &Pair| deferred[*row as usize].is_none();
        let mut matched = Vec::new();
        for (run, matches, failures) in outcomes {
            matched.extend(matches.into_iter().map(|pair| run[pair as usize]).filter(is_settled));
            let settled: Vec<Pair> = run.iter().copied().filter(is_settled).collect();
            let renumbered = failures
                .into_iter()
                .filter_map(|(pair, failure)| Some((settled.binary_search(&run[pair as usize]).ok()? as u32, failure)));
            let failures: Failures = renumbered.collect();
            catcher.divert_failures(&sides.gather(tested, &settled, &[])?, &failures, out)?;
        }
        let mut has_match = vec![false; batch.rows];
        for (row, _) in &matched {
            has_match[*row as usize] = true;
        }
        let is_given_alone = |(row, _): &Pair| match kind {
            JoinKind::Mark => true,
            JoinKind::Semi => has_match[*row as usize],
            _ => !has_match[*row as usize],
        };
        let mut results = if *kind == JoinKind::Left { matched } else { Vec::new() };
        results.extend((0..batch.rows as u32).map(|row| (row, None)).filter(is_settled).filter(is_given_alone));
        for run in sides.runs(&results) {
            out.emit(sides.gather(given, run, &has_match)?)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.condition.close()
    }
}

struct Sides {
    rows: Batch,
    /// A struct of the right side's columns.
    candidates: ArrayRef,
}

impl Sides {
    /// Cuts `pairs` into runs that each fit a batch.
    fn runs<'a>(&self, pairs: &'a [Pair]) -> impl Iterator<Item = &'a [Pair]> {
        let rows: Vec<u32> = pairs.iter().map(|(row, _)| *row).collect();
        self.rows.bounded_runs(&rows).into_iter().map(|run| &pairs[run])
    }

    fn gather(&self, wanted: &[JoinColumn], pairs: &[Pair], has_match: &[bool]) -> Result<Batch> {
        let rows: Vec<u32> = pairs.iter().map(|(row, _)| *row).collect();
        let partners: UInt32Array = pairs.iter().map(|(_, partner)| *partner).collect();
        let mut columns = Vec::new();
        for column in wanted {
            columns.push(match *column {
                JoinColumn::Left(position) => column::take(&self.rows.columns[position], &rows)?,
                JoinColumn::Right(position) => take(self.candidates.as_struct().column(position), &partners, None)?,
                JoinColumn::Mark => {
                    Arc::new(BooleanArray::from_iter(rows.iter().map(|&row| Some(has_match[row as usize]))))
                }
            });
        }
        Ok(self.rows.with_columns(Vec::new()).take(&rows)?.with_columns(columns))
    }
}
