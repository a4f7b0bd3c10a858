//! A query's `functions`: sandboxed Maps and filters as SQL functions, and CombineFns as aggregates.
//!
//! DataFusion needs a function's result type while it plans, before any argument is known. So each is bound once to no
//! type in particular, and DataFusion gets a [stand-in](stand_in) that it can plan with but never run. Where a call is
//! compiled, the function is bound to that call's arguments, and the engine makes the call as it does any other.

mod declared;
mod stand_in;

use cofferdam_data::base::{Error, Mistakes, Result};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::transforms::Binder;
use cofferdam_engine::transforms::call::Call;
use cofferdam_engine::transforms::combine::Aggregation;
use cofferdam_engine::transforms::errors::Policy;
use cofferdam_sandbox::FunctionKind;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::{AggregateFunction, ScalarFunction};
use datafusion::logical_expr::{AggregateUDF, Case, Expr, ScalarUDF};

use self::declared::DeclaredFunction;
use self::stand_in::StandIn;
use crate::expr::Compiler;

#[derive(Default)]
pub struct Functions {
    declared: Vec<DeclaredFunction>,
}

impl Functions {
    pub const KEYS: &[&str] = &["functions"];

    pub fn bind(binder: &mut Binder<'_>, settings: Settings<'_>, policy: &Policy) -> Result<Self> {
        let mut declared: Vec<DeclaredFunction> = Vec::new();
        let mut mistakes = Mistakes::default();
        for (key, node) in settings.entries("functions")? {
            let name = key.text()?;
            if let Some(other) = declared.iter().find(|other| other.name.to_lowercase() == name.to_lowercase()) {
                mistakes.add(key.error(format!("SQL cannot tell the functions `{name}` and `{}` apart", other.name)));
            }
            declared.extend(mistakes.set_aside(DeclaredFunction::bind(binder, name, node, policy))?);
        }
        mistakes.into_result()?;
        Ok(Self { declared })
    }

    pub fn scalars(&self) -> Vec<ScalarUDF> {
        let scalars = self.declared.iter().enumerate().filter(|(_, function)| function.kind != FunctionKind::Combine);
        scalars.map(|(position, function)| StandIn::new(position, function).into()).collect()
    }

    pub fn aggregates(&self) -> Vec<AggregateUDF> {
        let combiners = self.declared.iter().enumerate().filter(|(_, function)| function.kind == FunctionKind::Combine);
        combiners.map(|(position, function)| StandIn::new(position, function).into()).collect()
    }

    pub fn is_scalar(call: &ScalarFunction) -> bool {
        call.func.inner().is::<StandIn>()
    }

    pub fn is_aggregate(call: &AggregateFunction) -> bool {
        call.func.inner().is::<StandIn>()
    }

    pub fn is_called_in(expr: &Expr) -> bool {
        let is_call = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(call) if Self::is_scalar(call)));
        expr.exists(is_call).unwrap_or(true)
    }

    /// The one value that a scalar function takes in `call`, and the engine's call on a column of those.
    pub fn call(&self, binder: &mut Binder<'_>, call: &ScalarFunction, schema: &DFSchema) -> Result<(Expr, Call)> {
        let stand_in = call.func.inner().downcast_ref::<StandIn>();
        let declared = &self.declared[stand_in.ok_or_else(|| Error::internal("a built-in is not sandboxed"))?.position];
        let (argument, ty) = declared.argument(&call.args, schema)?;
        let function = declared.bound_to(binder, &ty)?;
        Ok((argument, Call::on_values(function, ty).map_err(|error| declared.unsuited(&error))?))
    }

    /// None for an aggregate that is not one of these. As SQL's own do, it skips nulls.
    pub fn aggregation(
        &self,
        binder: &mut Binder<'_>,
        compiler: &Compiler<'_>,
        call: &AggregateFunction,
        schema: &DFSchema,
    ) -> Result<Option<Aggregation>> {
        let Some(stand_in) = call.func.inner().downcast_ref::<StandIn>() else { return Ok(None) };
        let declared = &self.declared[stand_in.position];
        if !call.params.order_by.is_empty() {
            return Err(Error::invalid(format!("`{}` is a CombineFn, so it takes no ORDER BY", declared.name)));
        }
        let (mut argument, ty) = declared.argument(&call.params.args, schema)?;
        if let Some(filter) = &call.params.filter {
            argument = Expr::Case(Case::new(None, vec![(filter.clone(), Box::new(argument))], None));
        }
        let function = declared.bound_to(binder, &ty)?;
        let aggregation = Aggregation::sandboxed(function, compiler.value(binder, &argument, schema)?)?;
        Ok(Some(aggregation.for_sql(declared.result.clone())))
    }
}
