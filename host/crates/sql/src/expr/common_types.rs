//! Where values of several types must have one, and DataFusion's choice could not hold them all.
//!
//! It would cast floats to decimals, which fails for large ones and NaN, and makes small ones 0. It would cast times to
//! nanoseconds, which end in the year 2262, though 9999-12-31 is a common date.

use std::sync::Arc;

use arrow_schema::DataType;
use cofferdam_data::row::Type;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::{Between, BinaryExpr, Expr, ExprSchemable, LogicalPlan, Projection, Union, cast};

use super::floats::is_comparison;

pub fn unite_operands(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    const UNITING: [&str; 6] = ["coalesce", "nvl", "nullif", "greatest", "least", "make_array"];
    let is_time = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| ty.is_temporal());
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) || is_time(left) == is_time(right) => {
            unite(vec![left, right], schema);
        }
        Expr::Between(Between { expr, low, high, .. }) => unite(vec![expr, low, high], schema),
        Expr::InList(test) => unite(test.list.iter_mut().chain([&mut *test.expr]).collect(), schema),
        Expr::ScalarFunction(call) if UNITING.contains(&call.name()) => unite(call.args.iter_mut().collect(), schema),
        Expr::Case(case) => {
            let (mut tested, mut results): (Vec<&mut Expr>, Vec<&mut Expr>) =
                case.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            tested.extend(case.expr.as_deref_mut());
            results.extend(case.else_expr.as_deref_mut());
            unite(tested, schema);
            unite(results, schema);
        }
        Expr::InSubquery(InSubquery { expr, subquery, .. })
        | Expr::SetComparison(SetComparison { expr, subquery, .. })
            if let [field] = &subquery.subquery.schema().fields()[..] =>
        {
            let own = expr.get_type(schema).unwrap_or(DataType::Null);
            let all = [own.clone(), field.data_type().clone()];
            if let Some(common) = common_type(&own, &all) {
                **expr = cast(std::mem::take(expr), common);
            }
            subquery.subquery = with_common_types(&subquery.subquery, &[all.to_vec()])?;
        }
        _ => {}
    }
    Ok(expr)
}

/// For a union, and for the keys that INTERSECT, EXCEPT and USING give a join.
pub fn unite_inputs(mut plan: LogicalPlan) -> Result<LogicalPlan> {
    if let LogicalPlan::Join(join) = &mut plan {
        for (left, right) in &mut join.on {
            let all = [left.get_type(join.left.schema())?, right.get_type(join.right.schema())?];
            for (key, own) in [left, right].into_iter().zip(&all) {
                if let Some(common) = common_type(own, &all) {
                    *key = cast(std::mem::take(key), common);
                }
            }
        }
    }
    let LogicalPlan::Union(union) = &plan else { return Ok(plan) };
    let types_of = |column| union.inputs.iter().map(|input| input.schema().field(column).data_type().clone()).collect();
    let types: Vec<Vec<DataType>> = (0..union.schema.fields().len()).map(types_of).collect();
    let inputs = union.inputs.iter().map(|input| with_common_types(input, &types)).collect::<Result<Vec<_>>>()?;
    if inputs.iter().zip(&union.inputs).all(|(new, old)| Arc::ptr_eq(new, old)) {
        return Ok(plan);
    }
    Union::try_new_with_loose_types(inputs).map(LogicalPlan::Union)
}

/// `types` has, for each column of `plan`, all the types that it meets.
fn with_common_types(plan: &Arc<LogicalPlan>, types: &[Vec<DataType>]) -> Result<Arc<LogicalPlan>> {
    let mut columns = Vec::new();
    for ((table, field), all) in plan.schema().iter().zip(types) {
        let column = Expr::from((table, field));
        columns.push(match common_type(field.data_type(), all) {
            Some(common) => cast(column, common).alias_qualified(table.cloned(), field.name()),
            None => column,
        });
    }
    if columns.iter().all(|column| matches!(column, Expr::Column(_))) {
        return Ok(plan.clone());
    }
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(columns, plan.clone())?)))
}

/// An operand whose type is not known is left for DataFusion to refuse.
fn unite(operands: Vec<&mut Expr>, schema: &DFSchema) {
    let types: Vec<_> = operands.iter().map(|operand| operand.get_type(schema).unwrap_or(DataType::Null)).collect();
    let mut distinct = types.clone();
    distinct.sort();
    distinct.dedup();
    for (operand, own) in operands.into_iter().zip(&types) {
        if let Some(common) = common_type(own, &distinct) {
            *operand = cast(std::mem::take(operand), common);
        }
    }
}

/// What to cast a value of the type `own` to, if anything, where it meets `all`.
fn common_type(own: &DataType, all: &[DataType]) -> Option<DataType> {
    if own.is_decimal() {
        return all.iter().filter(|ty| ty.is_floating()).max_by_key(|ty| ty.primitive_width()).cloned();
    }
    let is_timestamp = |ty: &DataType| matches!(ty, DataType::Timestamp(..));
    let is_loose_time = |ty: &DataType| matches!(ty, DataType::Date32 | DataType::Utf8);
    let is_mixed = all.iter().any(is_timestamp) && all.iter().any(is_loose_time);
    Some(Type::Timestamp.to_arrow())
        .filter(|common| is_mixed && own != common && (is_timestamp(own) || is_loose_time(own)))
}
