//! All that a query can name: its transform's inputs, and functions. DataFusion's catalogues, table functions, file formats
//! and object stores are simply not here, so no spelling can reach them.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, SchemaRef};
use chrono::{DateTime, Utc};
use cofferdam_data::base::{Error, Result};
use cofferdam_engine::operator::Collection;
use datafusion::common::alias::AliasGenerator;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, TableReference};
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion::logical_expr::registry::{FunctionRegistry, MemoryFunctionRegistry};
use datafusion::logical_expr::{
    AggregateUDF, EmptyRelation, Expr, HigherOrderUDF, LogicalPlan, Projection, ScalarUDF, TableScan, TableSource,
    WindowUDF,
};
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::optimizer::{Optimizer, OptimizerConfig};
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use datafusion::sql::sqlparser::ast::Statement;

use crate::text::{SqlText, carried};
use crate::{aggregates, clock, expr, optimize, syntax, types};

/// Beam's name for the only input.
pub const ONLY_INPUT: &str = "PCOLLECTION";

pub struct Session {
    options: Arc<ConfigOptions>,
    props: ExecutionProps,
    /// Whether `now()` is the time at which the query was planned.
    has_fixed_time: bool,
    inputs: Vec<(String, Collection)>,
    functions: HashMap<String, Arc<ScalarUDF>>,
    aggregates: HashMap<String, Arc<AggregateUDF>>,
    windows: HashMap<String, Arc<WindowUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    /// The aggregates that the optimiser may add to a plan, which no function of the pipeline's can stand in for.
    for_optimizer: MemoryFunctionRegistry,
}

/// One of the transform's inputs, as a table.
pub struct Input {
    /// Among the transform's inputs.
    pub position: usize,
    pub rows: Collection,
    schema: SchemaRef,
}

impl Input {
    pub fn of(scan: &TableScan) -> Result<&Self> {
        let source: &dyn Any = scan.source.as_ref();
        source.downcast_ref().ok_or_else(|| Error::internal("a table is not an input"))
    }
}

impl TableSource for Input {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Session {
    pub fn new() -> Self {
        let options = Arc::new(options());
        let mut props = ExecutionProps::new();
        props.mark_start_execution(options.clone());
        let mut session = Self {
            options,
            props,
            has_fixed_time: false,
            inputs: Vec::new(),
            functions: HashMap::new(),
            aggregates: HashMap::new(),
            windows: HashMap::new(),
            for_optimizer: MemoryFunctionRegistry::new(),
            planners: [vec![expr::expr_planner()], SessionStateDefaults::default_expr_planners()].concat(),
        };
        for function in expr::scalar_functions() {
            let function = function.inner().with_updated_config(&session.options).map_or(function, Arc::new);
            add(&mut session.functions, function.name(), function.aliases(), &function);
        }
        for function in SessionStateDefaults::default_aggregate_functions() {
            add(&mut session.aggregates, function.name(), function.aliases(), &function);
            // This registry refuses nothing.
            let _ = session.for_optimizer.register_udaf(function);
        }
        for function in SessionStateDefaults::default_window_functions() {
            add(&mut session.windows, function.name(), function.aliases(), &function);
        }
        session.add_aggregate(aggregates::average());
        session
    }

    pub fn set_inputs(&mut self, inputs: Vec<(String, Collection)>) {
        self.inputs = inputs;
    }

    /// Makes `now()` one moment for the whole query.
    pub fn fix_time(&mut self) {
        self.has_fixed_time = true;
    }

    /// Adds a function, in the place of any built-in of its name.
    pub fn add_function(&mut self, function: ScalarUDF) {
        let function = Arc::new(function);
        add(&mut self.functions, function.name(), function.aliases(), &function);
    }

    pub fn add_aggregate(&mut self, function: AggregateUDF) {
        let function = Arc::new(function);
        // DataFusion looks among the scalar functions first.
        self.functions.remove(&function.name().to_lowercase());
        add(&mut self.aggregates, function.name(), function.aliases(), &function);
    }

    pub fn options(&self) -> &Arc<ConfigOptions> {
        &self.options
    }

    pub fn execution_props(&self) -> ExecutionProps {
        self.props.clone()
    }

    /// The plan of a query as it was written, with its types checked.
    pub fn query(&self, text: &SqlText) -> Result<LogicalPlan> {
        let query = Statement::Query(syntax::query(text, &|name| self.has_function(name))?);
        let plan = SqlToRel::new(self).sql_statement_to_plan(query).map_err(|error| text.error(error))?;
        syntax::check_subqueries(&plan, 0).map_err(|error| text.error(error))?;
        optimize::count_correlated_rows(plan).and_then(|plan| self.analyze(plan)).map_err(|error| text.error(error))
    }

    /// An expression on one row of `schema`, with its types checked and its constants folded.
    pub fn expression(&self, text: &SqlText, schema: &DFSchema) -> Result<Expr> {
        let written = syntax::expression(text, &|name| self.has_function(name))?;
        let planned = SqlToRel::new(self).sql_to_expr(written, schema, &mut PlannerContext::new());
        let expression = planned.map_err(|error| text.error(error))?;
        if expression.exists(|part| Ok(needs_other_rows(part))).map_err(|error| text.error(error))? {
            return Err(Error::invalid(
                "an expression sees one row, so it cannot have an aggregate, OVER, UNNEST or a subquery",
            )
            .at(text.span())
            .help("use the Sql transform"));
        }
        let row = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema: Arc::new(schema.clone()) });
        let simplifier = Optimizer::with_rules(vec![Arc::new(SimplifyExpressions::new())]);
        let plan = Projection::try_new(vec![expression], Arc::new(row))
            .and_then(|projection| self.analyze(LogicalPlan::Projection(projection)))
            .and_then(|plan| simplifier.optimize(plan, self, |_, _| {}))
            .map_err(|error| text.error(error))?;
        plan.expressions().pop().map(Expr::unalias).ok_or_else(|| Error::internal("an expression is lost"))
    }

    fn has_function(&self, name: &str) -> bool {
        self.get_function_meta(name).is_some() || self.get_aggregate_meta(name).is_some()
    }

    fn analyze(&self, plan: LogicalPlan) -> datafusion::common::Result<LogicalPlan> {
        expr::analyzer().execute_and_check(plan, &self.options, |_, _| {})
    }

    fn input(&self, name: &TableReference) -> Result<Input> {
        let wanted = name.to_string();
        let is_only = self.inputs.len() == 1;
        let named = self.inputs.iter().position(|(known, _)| *known == wanted);
        let Some(position) = named.or((is_only && wanted.eq_ignore_ascii_case(ONLY_INPUT)).then_some(0)) else {
            let error = Error::invalid(format!("there is no table `{wanted}`"));
            return Err(match &self.inputs[..] {
                [] => error.help("a query sees only its transform's inputs, and this one has none"),
                [_] => error.help(format!("a query sees only its transform's input, which is called `{ONLY_INPUT}`")),
                inputs => error.suggest(&wanted, inputs.iter().map(|(known, _)| known)),
            });
        };
        let rows = self.inputs[position].1.clone();
        Ok(Input { position, schema: types::arrow_schema(&rows.schema)?, rows })
    }
}

/// DataFusion lowers the case of a function's name, unless that is quoted.
fn add<F>(functions: &mut HashMap<String, Arc<F>>, name: &str, aliases: &[String], function: &Arc<F>) {
    for name in aliases.iter().map(String::as_str).chain([name]) {
        functions.insert(name.to_lowercase(), function.clone());
    }
}

fn needs_other_rows(expression: &Expr) -> bool {
    matches!(
        expression,
        Expr::AggregateFunction(_)
            | Expr::WindowFunction(_)
            | Expr::Unnest(_)
            | Expr::Exists(_)
            | Expr::InSubquery(_)
            | Expr::SetComparison(_)
            | Expr::ScalarSubquery(_)
    )
}

fn options() -> ConfigOptions {
    let mut options = ConfigOptions::default();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.map_string_types_to_utf8view = false;
    // A LIMIT further out goes by that order.
    options.sql_parser.enable_subquery_sort_elimination = false;
    options.sql_parser.collect_spans = true;
    options.execution.enable_recursive_ctes = false;
    options.execution.target_partitions = 1;
    options.execution.time_zone = "+00:00".parse().ok();
    options.optimizer.enable_physical_uncorrelated_scalar_subquery = false;
    options
}

impl ContextProvider for Session {
    fn get_table_source(&self, name: TableReference) -> datafusion::common::Result<Arc<dyn TableSource>> {
        Ok(Arc::new(self.input(&name).map_err(carried)?))
    }

    fn get_table_function_source(&self, name: &str, _: Vec<Expr>) -> datafusion::common::Result<Arc<dyn TableSource>> {
        let error = Error::invalid(format!("there is no table function `{name}`"));
        Err(carried(error.help("a query sees only its transform's inputs; other transforms read and make rows")))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(expr::type_planner())
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        let function = self.functions.get(&name.to_lowercase())?.clone();
        if !self.has_fixed_time && clock::is_time(&function) {
            return Some(Arc::new(clock::Running::new(function).into()));
        }
        Some(function)
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.aggregates.get(&name.to_lowercase()).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.windows.get(&name.to_lowercase()).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        self.functions.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.aggregates.keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.windows.keys().cloned().collect()
    }
}

impl OptimizerConfig for Session {
    fn query_execution_start_time(&self) -> Option<DateTime<Utc>> {
        self.props.query_execution_start_time
    }

    fn alias_generator(&self) -> &Arc<AliasGenerator> {
        &self.props.alias_generator
    }

    fn options(&self) -> Arc<ConfigOptions> {
        self.options.clone()
    }

    fn function_registry(&self) -> Option<&dyn FunctionRegistry> {
        Some(&self.for_optimizer)
    }
}
