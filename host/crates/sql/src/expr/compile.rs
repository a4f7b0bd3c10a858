//! Cuts one of DataFusion's logical expressions into [nodes](super::node).

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Selector;
use cofferdam_engine::transforms::Binder;
use cofferdam_engine::transforms::call::Call;
use cofferdam_engine::transforms::expression::{Expression, Junction};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DataFusionError};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, Operator, binary_expr, cast};
use datafusion::physical_expr::create_physical_expr;

use super::formula::SqlFormula;
use super::kernel::Kernel;
use super::node::{Node, Operation};
use super::outcomes::{self, cannot_fail};
use super::{Marker, floats, growth};
use crate::functions::Functions;
use crate::text::cause;
use crate::types;

/// Compiles expressions whose types have been coerced. Their batches have the columns of their schema, by position.
pub struct Compiler<'a> {
    pub props: &'a ExecutionProps,
    pub functions: &'a Functions,
}

impl Compiler<'_> {
    pub fn value(&self, binder: &mut Binder<'_>, expr: &Expr, schema: &DFSchema) -> Result<Expression> {
        self.compile(binder, expr, schema, false)
    }

    /// For a condition, whose null may come out as false.
    pub fn predicate(&self, binder: &mut Binder<'_>, expr: &Expr, schema: &DFSchema) -> Result<Expression> {
        self.compile(binder, &as_bool(expr, schema)?, schema, true)
    }

    fn compile(
        &self,
        binder: &mut Binder<'_>,
        expr: &Expr,
        schema: &DFSchema,
        is_condition: bool,
    ) -> Result<Expression> {
        let expr = expr.clone().unalias_nested().data;
        let mut tree = Tree { compiler: self, binder, schema, calls: Vec::new() };
        let root = tree.node(&expr, is_condition)?;
        let ty = types::type_of(&root.ty)?;
        if let Operation::Column(column) = root.operation {
            return Ok(Expression::field(Selector::column(column, ty)));
        }
        let outcomes = outcomes::of(&expr, schema, is_condition);
        Ok(Expression::Formula(Arc::new(SqlFormula { root: Arc::new(root), calls: tree.calls, ty, outcomes })))
    }
}

/// One expression while it is compiled.
struct Tree<'a, 'b> {
    compiler: &'a Compiler<'a>,
    binder: &'a mut Binder<'b>,
    schema: &'a DFSchema,
    calls: Vec<Call>,
}

impl Tree<'_, '_> {
    fn node(&mut self, expr: &Expr, is_condition: bool) -> Result<Node> {
        let operation = match expr {
            Expr::Alias(alias) => return self.node(&alias.expr, is_condition),
            Expr::Column(column) => Operation::Column(self.position(column)?),
            _ if let Some(condition) = Marker::MayHold.inside(expr) => {
                Operation::MayHold(Box::new(self.node(&as_bool(condition, self.schema)?, true)?))
            }
            _ if self.is_one_kernel(expr) => self.whole_kernel(expr)?,
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                self.junction(expr, *op, is_condition)?
            }
            Expr::Case(case) => self.case(case)?,
            Expr::ScalarFunction(call) if Functions::is_scalar(call) => {
                let (argument, call) = self.compiler.functions.call(self.binder, call, self.schema)?;
                let argument = self.node(&argument, false)?;
                self.calls.push(call);
                Operation::Call(self.calls.len() - 1, Box::new(argument))
            }
            Expr::ScalarFunction(call) if matches!(call.name(), "coalesce" | "nvl") => {
                Operation::Coalesce(call.args.iter().map(|operand| self.node(operand, false)).collect::<Result<_>>()?)
            }
            _ => self.single_kernel(expr)?,
        };
        let mut columns =
            expr.column_refs().into_iter().map(|column| self.position(column)).collect::<Result<Vec<_>>>()?;
        columns.sort_unstable();
        Ok(Node { operation, ty: expr.get_type(self.schema).map_err(mistake)?, columns })
    }

    /// Whether DataFusion may work out all of `expr` in one go, with no blame, and no count of what it holds meanwhile.
    fn is_one_kernel(&self, expr: &Expr) -> bool {
        let has_marker = || expr.exists(|part| Ok(Marker::MayHold.inside(part).is_some())).unwrap_or(true);
        cannot_fail(expr, self.schema) && !has_marker() && !growth::makes_many_copies([expr])
    }

    fn position(&self, column: &Column) -> Result<usize> {
        self.schema.index_of_column(column).map_err(mistake)
    }

    /// The order of the operands changes no answer. So those that cannot fail go first, together, and calls go last.
    fn junction(&mut self, expr: &Expr, operator: Operator, is_condition: bool) -> Result<Operation> {
        let (safe, mut others): (Vec<_>, Vec<_>) =
            split_binary(expr, operator).into_iter().partition(|operand| self.is_one_kernel(operand));
        others.sort_by_cached_key(|operand| Functions::is_called_in(operand));
        let safe = safe.into_iter().cloned().reduce(|left, right| binary_expr(left, operator, right));
        let operands =
            safe.iter().chain(others).map(|operand| self.node(&as_bool(operand, self.schema)?, is_condition));
        let junction = match operator {
            Operator::Or => Junction::Or,
            _ if is_condition => Junction::AndInCondition,
            _ => Junction::And,
        };
        Ok(Operation::Junction(junction, operands.collect::<Result<_>>()?))
    }

    fn case(&mut self, case: &Case) -> Result<Operation> {
        let subject = case.expr.as_deref().map(|subject| self.node(subject, false)).transpose()?;
        let mut branches = Vec::new();
        for (when, then) in &case.when_then_expr {
            let when =
                if subject.is_some() { self.node(when, false) } else { self.node(&as_bool(when, self.schema)?, true) };
            branches.push((when?, self.node(then, false)?));
        }
        let otherwise = case.else_expr.as_deref().map(|otherwise| self.node(otherwise, false)).transpose()?;
        Ok(Operation::Case { subject: subject.map(Box::new), branches, otherwise: otherwise.map(Box::new) })
    }

    /// A kernel for all of `expr`, whose operands are the columns.
    fn whole_kernel(&mut self, expr: &Expr) -> Result<Operation> {
        let mut operands = Vec::new();
        let replace = |part| match part {
            Expr::Column(_) => Ok(stand_in(part, &mut operands)),
            other => Ok(Transformed::no(other)),
        };
        let body = expr.clone().transform_up(replace).map_err(mistake)?.data;
        self.kernel(expr, &body, &operands)
    }

    /// A kernel for only the outermost operation of `expr`, so that a search for failed rows repeats nothing else.
    fn single_kernel(&mut self, expr: &Expr) -> Result<Operation> {
        let mut operands = Vec::new();
        let replace = |operand: Expr| {
            // Some functions take only a constant in some places.
            let is_constant = !operand.any_column_refs() && !operand.is_volatile() && self.is_one_kernel(&operand);
            Ok(if is_constant { Transformed::no(operand) } else { stand_in(operand, &mut operands) })
        };
        let body = expr.clone().map_children(replace).map_err(mistake)?.data;
        self.kernel(expr, &body, &operands)
    }

    /// `body` is `expr` with stand-ins for its `operands`.
    fn kernel(&mut self, expr: &Expr, body: &Expr, operands: &[Expr]) -> Result<Operation> {
        let operands = operands.iter().map(|operand| self.node(operand, false)).collect::<Result<Vec<_>>>()?;
        let fields =
            operands.iter().enumerate().map(|(name, node)| Field::new(name.to_string(), node.ty.clone(), true));
        let schema = DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>())).map_err(mistake)?;
        let compared = floats::canonical_comparisons(body.clone(), &schema).map_err(mistake)?;
        let physical =
            create_physical_expr(&compared, &schema, self.compiler.props, &PhysicalPlanningContext::default());
        let mut literal_bytes = 0;
        let measure = |part: &Expr| {
            if let Expr::Literal(value, _) = part {
                literal_bytes += growth::bytes(&value.to_array()?, 0..1);
            }
            Ok(TreeNodeRecursion::Continue)
        };
        body.apply(measure).map_err(mistake)?;
        let ty = expr.get_type(self.schema).map_err(mistake)?;
        let kernel = Kernel { expr: physical.map_err(mistake)?, operands: schema.inner().clone(), ty, literal_bytes };
        Ok(Operation::Kernel(kernel, operands))
    }
}

/// Adds an operand of a kernel, and gives the column that stands for it there.
fn stand_in(operand: Expr, operands: &mut Vec<Expr>) -> Transformed<Expr> {
    operands.push(operand);
    Transformed::yes(Expr::Column(Column::from_name((operands.len() - 1).to_string())))
}

/// A bare NULL has a type of its own.
fn as_bool(expr: &Expr, schema: &DFSchema) -> Result<Expr> {
    match expr.get_type(schema).map_err(mistake)? {
        DataType::Boolean => Ok(expr.clone()),
        DataType::Null => Ok(cast(expr.clone(), DataType::Boolean)),
        other => Err(Error::invalid(format!("this gives {}, and a condition needs bool", types::type_of(&other)?))),
    }
}

fn mistake(error: DataFusionError) -> Error {
    Error::invalid(cause(&error))
}
