//! ORDER BY, LIMIT, and a ROW_NUMBER of which a filter keeps only the first. Each is one of the engine's rankings.

use arrow_schema::SortOptions;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Schema, Selector};
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::order::{Ranking, SortKey};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, FetchType, Filter, Limit, LogicalPlan, Operator, SkipType, Sort, SortExpr, Window,
    WindowFunctionDefinition,
};

use super::{Lowering, Relation, columns};

impl Lowering<'_, '_> {
    pub fn sort(&mut self, sort: &Sort) -> Result<Collection> {
        self.rank(&sort.input, &[], &sort.expr, Ranking { fetch: sort.fetch, ..Ranking::default() })
    }

    pub fn limit(&mut self, limit: &Limit) -> Result<Collection> {
        let skip = limit.get_skip_type().map_err(|error| self.mistake(error))?;
        let fetch = limit.get_fetch_type().map_err(|error| self.mistake(error))?;
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (skip, fetch) else {
            return Err(Error::invalid("LIMIT and OFFSET must be constants"));
        };
        self.rank(&limit.input, &[], &[], Ranking { skip, fetch, ..Ranking::default() })
    }

    /// As [`rows_for`](Self::rows_for) the input of `filter`, but some rows that it would not keep may be left out.
    pub fn rows_to_filter(&mut self, filter: &Filter, exprs: &[Expr]) -> Result<Relation> {
        if let LogicalPlan::Window(window) = &*filter.input
            && let [call] = &window.window_expr[..]
            && let Expr::WindowFunction(call) = call.clone().unalias_nested().data
            && matches!(&call.fun, WindowFunctionDefinition::WindowUDF(function) if function.name() == "row_number")
            && let Some(fetch) = highest_kept(&filter.predicate, window)
        {
            let ranking = Ranking { fetch: Some(fetch), rank: Some(self.new_column().name), ..Ranking::default() };
            let rows = self.rank(&window.input, &call.params.partition_by, &call.params.order_by, ranking)?;
            return Ok(Relation { rows, schema: window.schema.clone() });
        }
        self.rows_for(&filter.input, exprs)
    }

    /// Gives the columns of `plan`, and then the rank if that is wanted.
    fn rank(
        &mut self,
        plan: &LogicalPlan,
        partition: &[Expr],
        order: &[SortExpr],
        ranking: Ranking,
    ) -> Result<Collection> {
        let mut exprs = columns(plan.schema());
        let width = exprs.len();
        let mut positions = Vec::new();
        for key in partition.iter().chain(order.iter().map(|sort| &sort.expr)) {
            let position = key.try_as_col().and_then(|column| plan.schema().maybe_index_of_column(column));
            positions.push(position.unwrap_or(exprs.len()));
            exprs.extend(position.is_none().then(|| key.clone().alias(self.new_column().name)));
        }
        let input = if exprs.len() == width { self.lower(plan)? } else { self.select(plan, &exprs)? }.rows;

        let (partition, sorted) = positions.split_at(partition.len());
        let mut group_by = Vec::new();
        for (key, &column) in partition.iter().enumerate() {
            let field = &input.schema.fields()[column];
            let name = format!("{} ({})", field.name, key + 1);
            group_by.push((name, Selector::column(column, field.ty.clone())));
        }
        let order_by = order.iter().zip(sorted).map(|(sort, &column)| {
            SortKey::of_column(
                &input.schema,
                column,
                SortOptions { descending: !sort.asc, nulls_first: sort.nulls_first },
            )
        });
        let (rows, late) =
            Ranking { group_by, order_by: order_by.collect(), ..ranking }.add_steps(self.binder, &input)?;
        self.late.extend(late);
        if exprs.len() == width {
            return Ok(rows);
        }
        let computed = width..exprs.len();
        let mut fields = rows.schema.fields().to_vec();
        fields.drain(computed.clone());
        Ok(self.binder.stateless("project", &rows, Schema::Fixed(fields.into()), move |mut batch, out| {
            batch.columns.drain(computed.clone());
            out.emit(batch)
        }))
    }
}

/// The highest number in the last column of `window` for which `predicate` may be true.
fn highest_kept(predicate: &Expr, window: &Window) -> Option<usize> {
    let number = columns(&window.schema).pop()?;
    let highest = split_conjunction(predicate).into_iter().filter_map(|part| {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = part else { return None };
        let (op, limit) =
            if **left == number { (*op, right) } else { (op.swap().filter(|_| **right == number)?, left) };
        let ScalarValue::UInt64(Some(limit)) = limit.as_literal()? else { return None };
        match op {
            Operator::LtEq | Operator::Eq => Some(*limit),
            Operator::Lt => Some(limit.saturating_sub(1)),
            _ => None,
        }
    });
    highest.min()?.try_into().ok()
}
