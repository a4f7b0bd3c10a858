//! USING in a right or full join. There the shared column is whichever side's is not null, and DataFusion would always take
//! the left one. So the join gets an ON, and each use of the column's bare name becomes a COALESCE.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, ExcludeSelectItem, Expr, Ident, JoinConstraint, JoinOperator, ObjectName, Query, Select,
    SelectItem, SelectItemQualifiedWildcardKind, TableWithJoins, VisitMut, VisitorMut, WildcardAdditionalOptions,
};

use super::names::table_name;
use super::spellings::call;

/// Whether a join of this kind is still there.
pub fn has_outer_using(tables: &TableWithJoins) -> bool {
    tables.joins.iter().any(|join| match &join.join_operator {
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) | JoinOperator::FullOuter(on) => {
            matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural)
        }
        _ => false,
    })
}

/// Rewrites a SELECT from just two named tables. With more, only the planner would know which has the column.
pub fn rewrite(select: &mut Select) -> Option<()> {
    let [TableWithJoins { relation, joins }] = &mut select.from[..] else { return None };
    let [join] = &mut joins[..] else { return None };
    let tables = [table_name(relation)?.clone(), table_name(&join.relation)?.clone()];
    let (JoinOperator::Right(on) | JoinOperator::RightOuter(on) | JoinOperator::FullOuter(on)) =
        &mut join.join_operator
    else {
        return None;
    };
    let JoinConstraint::Using(names) = on else { return None };
    let columns = names.iter().map(|name| name.0.last()?.as_ident().cloned()).collect::<Option<_>>()?;
    let mut shared = Shared { tables, columns, depth: 0 };
    let is_plain =
        |item: &SelectItem| !matches!(item, SelectItem::Wildcard(options) if !options.to_string().is_empty());
    if !select.projection.iter().all(is_plain) {
        return None;
    }
    let condition = shared.condition()?;
    *on = JoinConstraint::On(condition);
    select.projection =
        std::mem::take(&mut select.projection).into_iter().flat_map(|item| shared.expand(item)).collect();
    let ControlFlow::Continue(()) = select.visit(&mut shared);
    Some(())
}

struct Shared {
    tables: [Ident; 2],
    columns: Vec<Ident>,
    /// How many subqueries the visit is within. Their names are their own.
    depth: usize,
}

impl Shared {
    fn has(&self, name: &Ident) -> bool {
        self.columns.iter().any(|column| column.value == name.value)
    }

    fn of_each(&self, column: &Ident) -> [Expr; 2] {
        self.tables.clone().map(|table| Expr::CompoundIdentifier(vec![table, column.clone()]))
    }

    fn condition(&self) -> Option<Expr> {
        let join = |op, [left, right]: [Expr; 2]| Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) };
        let equalities = self.columns.iter().map(|column| join(BinaryOperator::Eq, self.of_each(column)));
        equalities.reduce(|all, next| join(BinaryOperator::And, [all, next]))
    }

    /// A shared column keeps its name, and `*` has it once, before the others.
    fn expand(&self, item: SelectItem) -> Vec<SelectItem> {
        let named =
            |name: &Ident| SelectItem::ExprWithAlias { expr: Expr::Identifier(name.clone()), alias: name.clone() };
        let rest = |table: &Ident| {
            let shared = self.columns.iter().map(|column| ObjectName::from(vec![column.clone()])).collect();
            let options = WildcardAdditionalOptions {
                opt_exclude: Some(ExcludeSelectItem::Multiple(shared)),
                ..Default::default()
            };
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(vec![table.clone()].into()),
                options,
            )
        };
        match &item {
            SelectItem::UnnamedExpr(Expr::Identifier(name)) if self.has(name) => vec![named(name)],
            SelectItem::Wildcard(_) => self.columns.iter().map(named).chain(self.tables.iter().map(rest)).collect(),
            _ => vec![item],
        }
    }
}

impl VisitorMut for Shared {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::Identifier(name) = expr
            && self.depth == 0
            && self.has(name)
        {
            *expr = call("coalesce", self.of_each(name).into());
        }
        ControlFlow::Continue(())
    }
}
