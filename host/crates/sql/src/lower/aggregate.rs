//! GROUP BY, as one Combine for each grouping set. A row that fails in a key or in any argument joins no aggregate.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::window::Windowing;
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::combine::Combining;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, lit};

use super::{Lowering, Relation, field_names};
use crate::aggregates::only_if;
use crate::expr;

impl Lowering<'_, '_> {
    pub fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Collection> {
        if let [Expr::GroupingSet(sets)] = &aggregate.group_expr[..] {
            return self.grouping_sets(aggregate, sets);
        }
        let used = [&aggregate.group_expr[..], &aggregate.aggr_expr].concat();
        // A Combine holds the values of a whole batch. A step before it passes large ones on a few at a time.
        if expr::may_grow(&used) {
            let (input, calls) = self.computed_first(aggregate, &aggregate.group_expr)?;
            let keys = &input.columns()[..aggregate.group_expr.len()];
            return Ok(self.combine(&input, keys, &calls)?.rows);
        }
        let input = self.rows_for(&aggregate.input, &used)?;
        Ok(self.combine(&input, &aggregate.group_expr, &aggregate.aggr_expr)?.rows)
    }

    fn combine(&mut self, input: &Relation, keys: &[Expr], calls: &[Expr]) -> Result<Relation> {
        let schema = self.schema_of(&[keys, calls].concat(), &input.schema)?;
        let names = field_names(&schema);
        let at = self.binder.config;
        let mut combining = Combining::of_part(input.rows.clone(), self.errors.for_part(self.binder, &input.rows));
        // As in Beam, a window that has no rows is not known, and so gives none.
        combining.emits_default = keys.is_empty() && input.rows.windowing == Windowing::Global;
        for (name, key) in names.iter().zip(keys) {
            combining.add_key(name, at, self.value(key, &input.schema)?)?;
        }
        for (name, call) in names[keys.len()..].iter().zip(calls) {
            let Expr::AggregateFunction(call) = call.clone().unalias_nested().data else {
                return Err(Error::internal(format!("{call} is no aggregate")));
            };
            combining.add(name, at, self.aggregation(&call, &input.schema)?)?;
        }
        let first_step = self.binder.environment.plan.steps.len();
        let (outputs, late) = combining.add_steps(self.binder)?;
        self.fallible.extend(first_step..self.binder.environment.plan.steps.len());
        self.late.extend(late);
        Ok(Relation { rows: outputs.main.ok_or_else(|| Error::internal("a combine has no output"))?, schema })
    }

    /// The plan's columns are all the keys, then a number with a bit for each key that the set lacks, then the aggregates.
    fn grouping_sets(&mut self, aggregate: &Aggregate, sets: &GroupingSet) -> Result<Collection> {
        let keys = grouping_set_to_exprlist(&aggregate.group_expr).map_err(|error| self.mistake(error))?;
        let keys: Vec<Expr> = keys.into_iter().cloned().collect();
        let sets = positions_in_sets(sets, &keys);
        // Keys and arguments are computed once for all the sets, so that a row which fails is one dead letter.
        let (input, calls) = self.computed_first(aggregate, &keys)?;
        let key_columns = input.columns();

        let mut parts = Vec::new();
        for (index, set) in sets.iter().enumerate() {
            let own_keys: Vec<Expr> = set.iter().map(|&key| key_columns[key].clone()).collect();
            let groups = self.combine(&input, &own_keys, &calls)?;
            let mut exprs = Vec::new();
            // The higher bits tell a set from its earlier copies.
            let mut id = sets[..index].iter().filter(|earlier| *earlier == set).count() as u64;
            for (key, field) in aggregate.schema.fields()[..keys.len()].iter().enumerate() {
                id = id << 1 | u64::from(!set.contains(&key));
                let null = ScalarValue::try_new_null(field.data_type()).map_err(|error| self.mistake(error))?;
                exprs.push(if set.contains(&key) {
                    key_columns[key].clone()
                } else {
                    lit(null).alias(self.new_column().name)
                });
            }
            let id = ScalarValue::from(id).cast_to(aggregate.schema.field(keys.len()).data_type());
            exprs.push(lit(id.map_err(|error| self.mistake(error))?));
            exprs.extend(groups.columns().split_off(set.len()));
            parts.push(self.step(&groups, None, &exprs)?.rows);
        }
        self.union(parts, &aggregate.schema)
    }

    /// Adds a step that gives `keys` and then the aggregates' arguments. Returns its rows, and the calls on those.
    fn computed_first(&mut self, aggregate: &Aggregate, keys: &[Expr]) -> Result<(Relation, Vec<Expr>)> {
        let (calls, arguments) = self.name_arguments(&aggregate.aggr_expr)?;
        let named_keys: Vec<Expr> = keys.iter().map(|key| key.clone().alias(self.new_column().name)).collect();
        Ok((self.select(&aggregate.input, &[named_keys, arguments].concat())?, calls))
    }

    /// Returns the calls on new columns, and the expressions that make those columns.
    fn name_arguments(&mut self, calls: &[Expr]) -> Result<(Vec<Expr>, Vec<Expr>)> {
        let mut named = Vec::new();
        let mut arguments = Vec::new();
        for call in calls {
            let Expr::AggregateFunction(mut function) = call.clone().unalias_nested().data else {
                return Err(Error::internal(format!("{call} is no aggregate")));
            };
            let params = &mut function.params;
            let order = params.order_by.iter_mut().map(|sort| &mut sort.expr);
            arguments.extend(self.name_operands(params.args.iter_mut().chain(order), params.filter.as_deref_mut()));
            named.push(Expr::AggregateFunction(function).alias(call.schema_name().to_string()));
        }
        Ok((named, arguments))
    }

    /// Puts a new column in the place of each operand of an aggregate that is no constant, and of its FILTER. Returns the
    /// expressions that make those columns. An operand is not evaluated for the rows that the filter leaves out.
    pub fn name_operands<'e>(
        &mut self,
        operands: impl Iterator<Item = &'e mut Expr>,
        filter: Option<&mut Expr>,
    ) -> Vec<Expr> {
        let mut named: Vec<(Expr, Expr)> = Vec::new();
        let mut computed = Vec::new();
        for operand in operands.filter(|operand| operand.as_literal().is_none()) {
            // DISTINCT with ORDER BY needs to see that the two are the same.
            if let Some((_, column)) = named.iter().find(|(known, _)| known == operand) {
                *operand = column.clone();
                continue;
            }
            let column = self.new_column();
            computed.push(only_if(filter.as_deref(), operand).alias(&column.name));
            named.push((std::mem::replace(operand, Expr::Column(column.clone())), Expr::Column(column)));
        }
        if let Some(filter) = filter {
            let column = self.new_column();
            computed.push(std::mem::replace(filter, Expr::Column(column.clone())).alias(column.name));
        }
        computed
    }
}

/// For each set, the positions of its keys among all of them.
fn positions_in_sets(sets: &GroupingSet, all: &[Expr]) -> Vec<Vec<usize>> {
    let positions = |set: &[Expr]| (0..all.len()).filter(|&key| set.contains(&all[key])).collect();
    match sets {
        GroupingSet::GroupingSets(sets) => sets.iter().map(|set| positions(set)).collect(),
        GroupingSet::Rollup(keys) => (0..=keys.len()).map(|length| positions(&keys[..length])).collect(),
        GroupingSet::Cube(keys) => {
            let subset = |bits: usize| keys.iter().enumerate().filter(move |(key, _)| bits >> key & 1 == 1);
            let subsets = (0..1 << keys.len()).map(|bits| subset(bits).map(|(_, key)| key.clone()).collect::<Vec<_>>());
            subsets.map(|set| positions(&set)).collect()
        }
    }
}
