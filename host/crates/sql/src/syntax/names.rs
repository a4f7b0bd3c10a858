//! Names the columns that have no AS, as Beam does: a struct's field keeps its own name, and any other expression is
//! `EXPR$` and its position. DataFusion would name it by its own spelling of the expression.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Ident, Query, Select, SelectItem, TableFactor, Visit, VisitMut, Visitor, VisitorMut,
};

pub fn name_columns(query: &mut Query) {
    let mut tables = Tables::default();
    let ControlFlow::Continue(()) = Visit::visit(query, &mut tables);
    let ControlFlow::Continue(()) = VisitMut::visit(query, &mut tables);
}

/// Every name that stands for a table somewhere in the query. They tell `table.column` from `column.field`.
#[derive(Default)]
struct Tables(HashSet<String>);

impl Visitor for Tables {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Infallible> {
        self.0.extend(table_name(table).map(|name| name.value.clone()));
        ControlFlow::Continue(())
    }
}

pub fn table_name(table: &TableFactor) -> Option<&Ident> {
    match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. } => Some(&alias.name),
        TableFactor::Table { name, .. } => name.0.last().and_then(|part| part.as_ident()),
        _ => None,
    }
}

impl Tables {
    /// None for a table's column, which keeps its name.
    fn name_of(&self, expr: &Expr, position: usize) -> Option<String> {
        match expr {
            Expr::Identifier(_) => None,
            Expr::Nested(inner) => self.name_of(inner, position),
            Expr::CompoundIdentifier(names) if names.len() == 2 && self.0.contains(&names[0].value) => None,
            Expr::CompoundIdentifier(names) => names.last().map(|field| field.value.clone()),
            Expr::CompoundFieldAccess { access_chain, .. }
                if let Some(AccessExpr::Dot(Expr::Identifier(field))) = access_chain.last() =>
            {
                Some(field.value.clone())
            }
            _ => Some(format!("EXPR${position}")),
        }
    }
}

impl VisitorMut for Tables {
    type Break = Infallible;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        let given = select.projection.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
                Some(name)
            }
            SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(names)) if self.name_of(expr, 0).is_none() => {
                names.last()
            }
            _ => None,
        });
        let mut taken: HashSet<String> = given.map(|name| name.value.clone()).collect();
        let mut columns = HashSet::new();
        let mut own_names = HashSet::new();
        let mut aliases = HashSet::new();
        for (position, item) in select.projection.iter_mut().enumerate() {
            // DataFusion refuses a column that is selected twice under its own name, and an alias that another column has.
            match item {
                SelectItem::ExprWithAlias { alias, .. } => {
                    let is_new = aliases.insert(alias.value.clone()) && !own_names.contains(&alias.value);
                    if !is_new {
                        alias.value = unused_name(&alias.value, &mut taken);
                    }
                }
                SelectItem::UnnamedExpr(expr) => {
                    let repeated =
                        || column_name(expr).filter(|name| aliases.contains(name) || !columns.insert(expr.to_string()));
                    match self.name_of(expr, position).or_else(repeated) {
                        Some(name) => {
                            let alias = Ident::new(unused_name(&name, &mut taken));
                            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                        }
                        None => own_names.extend(column_name(expr)),
                    }
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }
}

fn column_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(names) => names.last().map(|name| name.value.clone()),
        _ => None,
    }
}

/// Takes `name`, or else the first of `name0`, `name1` and so on that is free, as Beam does.
pub fn unused_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut candidate = name.to_owned();
    let mut number = 0;
    while !taken.insert(candidate.clone()) {
        candidate = format!("{name}{number}");
        number += 1;
    }
    candidate
}
