//! Joins. Keys that are expressions are computed first, and the rest of a condition is tested on the pairs with equal keys.

use std::sync::{Arc, Mutex};

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::{Batch, Field, Schema};
use cofferdam_data::window::Windowing;
use cofferdam_engine::operator::{Collection, Emitter};
use cofferdam_engine::state::MemoryBudget;
use cofferdam_engine::transforms::errors::Catcher;
use cofferdam_engine::transforms::expression::{Evaluator, Expression};
use cofferdam_engine::transforms::join::{EquiJoin, Interval, JoinColumn, JoinKind, Residual};
use cofferdam_sandbox::InstancePool;
use datafusion::common::{DFSchema, JoinType, NullEquality};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Case, Expr, Join, LogicalPlan, lit};

use super::select::used_columns;
use super::{Lowering, Relation, field_names};
use crate::expr::{self, Marker};
use crate::functions::Functions;
use crate::optimize::has_columns;

/// Two relations, and when their rows match.
#[derive(Clone)]
pub struct Pairing {
    pub left: Relation,
    pub right: Relation,
    /// A column of each side.
    pub keys: Vec<(Expr, Expr)>,
    pub nulls_match: bool,
    pub condition: Option<Expr>,
}

impl Pairing {
    /// A column that neither side has is the join's mark.
    pub fn find(&self, column: &Expr) -> JoinColumn {
        match (self.left.position(column), self.right.position(column)) {
            (Ok(position), _) => JoinColumn::Left(position),
            (_, Ok(position)) => JoinColumn::Right(position),
            _ => JoinColumn::Mark,
        }
    }
}

impl Lowering<'_, '_> {
    /// Gives `output`, which are some of the join's columns.
    pub fn join(&mut self, join: &Join, output: &[Expr]) -> Result<Relation> {
        let mut plans = [&join.left, &join.right];
        let mut keys: [Vec<Expr>; 2] = <(Vec<_>, Vec<_>)>::from_iter(join.on.iter().cloned()).into();
        if matches!(join.join_type, JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark) {
            plans.reverse();
            keys.reverse();
        }
        let nulls_match = join.null_equality == NullEquality::NullEqualsNull;
        let mut parts: Vec<Expr> = join.filter.iter().flat_map(split_conjunction).cloned().collect();
        for (plan, keys) in plans.iter().zip(&mut keys) {
            guard_keys(keys, &mut parts, plan.schema(), !nulls_match && !join.null_aware);
        }
        let condition = conjunction(parts).filter(|condition| *condition != lit(true));
        let used: Vec<Expr> = output.iter().chain(&condition).cloned().collect();
        let (left, left_keys) = self.side(plans[0], &used, &keys[0])?;
        let (right, right_keys) = self.side(plans[1], &used, &keys[1])?;
        let keys = left_keys.into_iter().zip(right_keys).collect();
        let pairing = Pairing { left, right, keys, nulls_match, condition };
        let kind = match join.join_type {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::LeftSemi | JoinType::RightSemi => JoinKind::Semi,
            JoinType::LeftAnti | JoinType::RightAnti => JoinKind::Anti,
            JoinType::LeftMark | JoinType::RightMark => JoinKind::Mark,
        };
        let schema = self.schema_of(output, &join.schema)?;
        let rows = if join.null_aware {
            self.null_aware(pairing, kind, join.null_aware_value_keys.max(1), &schema)?
        } else {
            self.pair(&pairing, kind, &schema)?
        };
        Ok(Relation { rows, schema })
    }

    /// One side, with its keys as columns. It must have no column that its plan lacks, which could be taken for the other's.
    fn side(&mut self, plan: &LogicalPlan, used: &[Expr], keys: &[Expr]) -> Result<(Relation, Vec<Expr>)> {
        let own = used_columns(plan.schema(), used);
        let (mut relation, keys) = self.with_columns(plan, &own, keys)?;
        let needed = used_columns(&relation.schema, &[own, keys.clone()].concat());
        if needed.len() < relation.schema.fields().len() {
            relation = self.step(&relation, None, &needed)?;
        }
        Ok((self.sized(plan, relation), keys))
    }

    /// Adds the steps of one join, which gives the columns of `output`.
    pub fn pair(&mut self, pairing: &Pairing, kind: JoinKind, output: &DFSchema) -> Result<Collection> {
        let pairing = &mut pairing.clone();
        let interval = self.interval(pairing)?;
        let has_stream = pairing.left.rows.is_stream || pairing.right.rows.is_stream;
        let kept = if kind == JoinKind::Right { &pairing.right.rows } else { &pairing.left.rows };
        // The engine refuses to keep a table's unmatched rows, and says why.
        let keeps_table = !kept.is_stream && kept.windowing == Windowing::Global;
        match pairing.condition.as_ref().filter(|condition| Functions::is_called_in(condition)) {
            Some(condition) if kind == JoinKind::Inner => self.pair_and_filter(pairing, condition, interval, output),
            Some(condition) if has_stream && !keeps_table => {
                self.pair_with_lists(pairing, condition, kind, interval.is_some(), output)
            }
            _ => self.add_join(pairing, kind, interval, output),
        }
    }

    /// As [`pair`](Self::pair), where the engine's join tests the whole condition.
    pub fn add_join(
        &mut self,
        pairing: &Pairing,
        kind: JoinKind,
        interval: Option<Interval>,
        output: &DFSchema,
    ) -> Result<Collection> {
        let Pairing { left, right, .. } = pairing;
        let keys =
            pairing.keys.iter().map(|(of_left, of_right)| Ok((left.position(of_left)?, right.position(of_right)?)));
        let columns = super::columns(output).into_iter().map(|column| pairing.find(&column));
        let residual = pairing.condition.as_ref().map(|condition| self.residual(pairing, condition)).transpose()?;
        let has_residual = residual.is_some();
        let join = EquiJoin {
            kind,
            left: left.rows.clone(),
            right: right.rows.clone(),
            keys: keys.collect::<Result<_>>()?,
            nulls_match: pairing.nulls_match,
            residual,
            output: field_names(output).into_iter().zip(columns).collect(),
        };
        let joined = match interval {
            Some(interval) => join.add_steps_within(self.binder, interval)?,
            None => join.add_steps(self.binder)?,
        };
        self.fallible.extend(has_residual.then_some(joined.residual_step));
        self.late.extend(joined.late);
        Ok(joined.rows)
    }

    fn residual(&mut self, pairing: &Pairing, condition: &Expr) -> Result<Arc<dyn Residual>> {
        let (columns, pairs, expression) = self.condition_on_pairs(pairing, condition)?;
        Ok(Arc::new(Condition {
            can_fail: !expression.outcomes().1.is_never(),
            expression,
            columns,
            idle: Mutex::default(),
            catcher: self.errors.for_part(self.binder, &pairs).catcher,
            memory: self.binder.job.memory.clone(),
        }))
    }

    /// The columns that `condition` tests, pairs that have just those, and the condition on such pairs.
    pub fn condition_on_pairs(
        &mut self,
        pairing: &Pairing,
        condition: &Expr,
    ) -> Result<(Vec<JoinColumn>, Collection, Expression)> {
        let both = pairing.left.schema.join(&pairing.right.schema).map_err(|error| self.mistake(error))?;
        let used = used_columns(&both, std::slice::from_ref(condition));
        let schema = self.schema_of(&used, &both)?;
        let columns: Vec<JoinColumn> = used.iter().map(|column| pairing.find(column)).collect();
        let fields = columns.iter().zip(field_names(&schema)).map(|(column, name)| match *column {
            JoinColumn::Left(position) => Ok(Field::new(name, pairing.left.rows.schema.fields()[position].ty.clone())),
            JoinColumn::Right(position) => {
                Ok(Field::new(name, pairing.right.rows.schema.fields()[position].ty.clone()))
            }
            JoinColumn::Mark => Err(Error::internal("a join's condition has lost a column")),
        });
        let pairs = Collection { schema: Schema::Fixed(fields.collect::<Result<_>>()?), ..pairing.left.rows.clone() };
        Ok((columns, pairs, self.predicate(condition, &schema)?))
    }
}

/// In `ON a.kind = 'id' AND cast(a.text AS int) = b.id`, the key must not be worked out for rows of other kinds. So a key that
/// can fail is null for the rows that the `parts` of the condition on its own `side` rule out.
fn guard_keys(keys: &mut [Expr], parts: &mut Vec<Expr>, side: &DFSchema, null_matches_nothing: bool) {
    if keys.iter().all(|key| expr::cannot_fail(key, side)) {
        return;
    }
    let is_own = |part: &Expr| part.any_column_refs() && has_columns(side, part);
    let repeatable = parts.iter().filter(|part| is_own(part) && !part.is_volatile());
    let mut guards: Vec<Expr> = repeatable.map(|part| Marker::MayHold.call(vec![part.clone()])).collect();
    // A call is made only once, so here it takes the place of the test on pairs.
    guards.extend(parts.extract_if(.., |part| null_matches_nothing && is_own(part) && part.is_volatile()));
    let Some(guard) = conjunction(guards) else { return };
    for key in keys.iter_mut().filter(|key| !expr::cannot_fail(key, side)) {
        *key = Expr::Case(Case::new(None, vec![(Box::new(guard.clone()), Box::new(std::mem::take(key)))], None));
    }
}

/// What a join tests besides its keys. A pair that fails is a dead letter, and no match.
struct Condition {
    expression: Expression,
    can_fail: bool,
    columns: Vec<JoinColumn>,
    /// All threads share the condition, and each borrows an evaluator, which may hold a function's instance.
    idle: Mutex<Vec<Evaluator>>,
    catcher: Arc<Catcher>,
    memory: Arc<MemoryBudget>,
}

impl Residual for Condition {
    fn columns(&self) -> Vec<JoinColumn> {
        self.columns.clone()
    }

    fn can_fail(&self) -> bool {
        self.can_fail
    }

    fn test(&self, pairs: &Batch, out: &mut dyn Emitter) -> Result<BooleanArray> {
        let idle = sync::lock(&self.idle).pop();
        let mut evaluator = idle.unwrap_or_else(|| self.expression.evaluator(&InstancePool::default()));
        let (matches, failures) = evaluator.evaluate_all(pairs, &self.catcher, &mut self.memory.reservation())?;
        sync::lock(&self.idle).push(evaluator);
        self.catcher.divert_failures(pairs, &failures, out)?;
        Ok(matches.as_boolean().clone())
    }
}
