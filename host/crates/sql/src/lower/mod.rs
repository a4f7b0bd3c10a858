//! Turns an optimised plan into the engine's steps.
//!
//! Between steps, columns always have the engine's own types. A plan's schema may name others, such as `Decimal(20, 2)`,
//! and whatever evaluates an expression converts on the way in and out.

mod aggregate;
mod calling_join;
mod constants;
mod join;
mod not_in;
mod order;
mod over;
mod select;
mod unnest;
mod windows;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Field, Schema};
use cofferdam_engine::operator::{Collection, Estimate, Projection};
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::{Binder, flatten};
use datafusion::common::{Column, DFSchema, DFSchemaRef, DataFusionError};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, MaterializedCteId, MaterializedCtePlan};

use crate::expr::Compiler;
use crate::optimize::Sizes;
use crate::session::Session;
use crate::streams::WindowNode;
use crate::syntax::unused_name;
use crate::text::SqlText;

/// Rows, and what a plan's expressions call their columns. The two agree by position.
#[derive(Clone)]
pub struct Relation {
    pub rows: Collection,
    pub schema: DFSchemaRef,
}

impl Relation {
    pub fn columns(&self) -> Vec<Expr> {
        columns(&self.schema)
    }

    pub fn position(&self, expr: &Expr) -> Result<usize> {
        let position = expr.try_as_col().and_then(|column| self.schema.maybe_index_of_column(column));
        position.ok_or_else(|| Error::internal(format!("a query has lost its column {expr}")))
    }
}

pub struct Lowering<'b, 'a> {
    pub binder: &'b mut Binder<'a>,
    pub session: &'b Session,
    pub text: &'b SqlText,
    pub compiler: Compiler<'b>,
    pub errors: &'b ErrorHandling<'a>,
    /// The steps that may give dead letters.
    pub fallible: Vec<usize>,
    pub late: Vec<Collection>,
    sizes: Sizes,
    /// The rows of each WITH query that runs once for all its uses.
    shared: HashMap<MaterializedCteId, Collection>,
    /// For each of the transform's inputs, the fields that the query reads.
    fields_read: Vec<BTreeSet<String>>,
    /// How many columns have been given a name of their own, which no query can spell by chance.
    named_columns: usize,
}

pub struct Lowered {
    pub rows: Collection,
    pub fallible: Vec<usize>,
    pub late: Option<Collection>,
}

impl<'b, 'a> Lowering<'b, 'a> {
    pub fn new(
        binder: &'b mut Binder<'a>,
        session: &'b Session,
        text: &'b SqlText,
        compiler: Compiler<'b>,
        errors: &'b ErrorHandling<'a>,
        plan: &LogicalPlan,
    ) -> Self {
        Self {
            fields_read: vec![BTreeSet::new(); binder.inputs.len()],
            binder,
            session,
            text,
            compiler,
            errors,
            fallible: Vec::new(),
            late: Vec::new(),
            sizes: Sizes::new(plan),
            shared: HashMap::new(),
            named_columns: 0,
        }
    }

    /// Adds the steps of a whole query.
    pub fn finish(mut self, plan: &LogicalPlan) -> Result<Lowered> {
        let rows = renamed(self.lower(plan)?.rows, plan.schema());
        let schema = rows.schema.clone();
        let rows = self.binder.stateless("", &rows, schema, |batch, out| out.emit(batch));
        let late = self.late_rows()?;
        if !self.keeps_whole_rows() {
            let inputs = self.binder.inputs.iter().zip(self.fields_read);
            let reads = inputs.map(|((_, rows), fields)| {
                (rows.schema != Schema::Open).then_some(Projection { fields, quotes_rows: false })
            });
            self.binder.reads_each(reads.collect());
        }
        Ok(Lowered { rows, fallible: self.fallible, late })
    }

    /// The rows of `plan`, with just its columns.
    pub fn lower(&mut self, plan: &LogicalPlan) -> Result<Relation> {
        self.binder.job.check_running()?;
        let rows = match plan {
            LogicalPlan::Projection(projection) => self.select(&projection.input, &projection.expr)?.rows,
            LogicalPlan::Filter(_) | LogicalPlan::TableScan(_) => self.select(plan, &columns(plan.schema()))?.rows,
            _ if WindowNode::of(plan).is_some() => self.select(plan, &columns(plan.schema()))?.rows,
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input)?.rows,
            LogicalPlan::Repartition(repartition) => self.lower(&repartition.input)?.rows,
            LogicalPlan::Subquery(inner) if inner.outer_ref_columns.is_empty() => self.lower(&inner.subquery)?.rows,
            LogicalPlan::Subquery(_) => return Err(select::unjoinable_subquery()),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate)?,
            LogicalPlan::Join(join) => self.join(join, &columns(plan.schema()))?.rows,
            LogicalPlan::Sort(sort) => self.sort(sort)?,
            LogicalPlan::Limit(limit) => self.limit(limit)?,
            LogicalPlan::Window(window) => self.over(window)?,
            LogicalPlan::Unnest(unnest) => self.unnest(unnest)?,
            LogicalPlan::AsOfJoin(_) => self.fallback(plan)?,
            LogicalPlan::Values(values) => self.values(values)?,
            LogicalPlan::EmptyRelation(empty) => self.empty(empty)?,
            LogicalPlan::Union(union) => {
                let parts = union.inputs.iter().map(|input| Ok(self.lower(input)?.rows)).collect::<Result<_>>()?;
                self.union(parts, plan.schema())?
            }
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(named)) => {
                let body = self.lower(&named.cte)?;
                self.shared.insert(named.id, body.rows);
                self.lower(&named.continuation)?.rows
            }
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan)) => {
                self.shared.get(&scan.id).cloned().ok_or_else(|| Error::internal("a WITH query is lost"))?
            }
            other => return Err(Error::invalid(format!("a query cannot have this: {}", other.display()))),
        };
        Ok(self.sized(plan, Relation { rows, schema: plan.schema().clone() }))
    }

    /// Tells a later join how many rows to expect of `plan`.
    fn sized(&self, plan: &LogicalPlan, mut relation: Relation) -> Relation {
        relation.rows.estimate = self.sizes.of(plan).map(|size| Estimate::of_rows(size.rows));
        relation
    }

    fn union(&mut self, parts: Vec<Collection>, schema: &DFSchema) -> Result<Collection> {
        let parts: Vec<_> = parts.into_iter().map(|rows| renamed(rows, schema)).collect();
        flatten::union(self.binder, &parts)
    }

    /// Whether dead letters may be written, and so should hold all of an input's fields.
    fn keeps_whole_rows(&self) -> bool {
        self.binder.config.get("error_handling").is_some()
    }

    fn new_column(&mut self) -> Column {
        self.named_columns += 1;
        Column::new_unqualified(format!("computed\u{a0}{}", self.named_columns))
    }

    pub fn mistake(&self, error: DataFusionError) -> Error {
        self.text.error(error)
    }

    pub fn schema_of(&self, exprs: &[Expr], input: &DFSchema) -> Result<DFSchemaRef> {
        let fields = exprs.iter().map(|expr| expr.to_field(input)).collect::<Result<_, _>>();
        let schema = fields.and_then(|fields| DFSchema::new_with_metadata(fields, HashMap::new()));
        schema.map(Arc::new).map_err(|error| self.mistake(error))
    }
}

pub fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

/// The names of a plan's columns without their tables, so a repeated one gets a number.
pub fn field_names(schema: &DFSchema) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut taken: HashSet<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let names = schema.fields().iter().map(|field| field.name());
    names.map(|name| if seen.insert(name) { name.clone() } else { unused_name(name, &mut taken) }).collect()
}

/// The same rows, under the names of a plan's columns.
pub fn renamed(rows: Collection, schema: &DFSchema) -> Collection {
    let fields = rows.schema.fields().iter().zip(field_names(schema));
    let fields = fields.map(|(field, name)| Field { name, ..field.clone() }).collect();
    Collection { schema: Schema::Fixed(fields), key: Vec::new(), ..rows }
}
