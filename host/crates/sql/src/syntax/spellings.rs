//! Rewrites the spellings of Beam's Calcite SQL into DataFusion's. It also refuses the clauses that the parser takes and
//! DataFusion would pass over in silence, or get wrong.

use std::collections::HashSet;
use std::ops::ControlFlow;

use cofferdam_data::base::Error;
use cofferdam_data::row::Decimal;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, CeilFloorKind, CteAsMaterialized, DataType, DateTimeField, Distinct, Expr, Function,
    FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, GroupByExpr, Ident, JoinOperator,
    LimitClause, ObjectName, Query, Select, SetExpr, SetOperator, SetQuantifier, Spanned, TableFactor, TableWithJoins,
    Value, VisitorMut,
};

use super::using;
use crate::text::SqlText;

/// Calcite's name for a function, and DataFusion's.
const FUNCTIONS: [(&str, &str); 3] = [("rand", "random"), ("sign", "signum"), ("truncate", "trunc")];

pub struct Spellings<'a> {
    pub text: &'a SqlText,
    /// Whether the session has a function of some name, which then keeps that name.
    pub is_function: &'a dyn Fn(&str) -> bool,
    /// The names that stand for a table more than once.
    pub shared: HashSet<String>,
}

impl Spellings<'_> {
    /// Refuses the first clause that is there. Each has a word by which to find it, and its name.
    fn refuse(&self, clauses: &[(bool, &str, &str)]) -> ControlFlow<Error> {
        match clauses.iter().find(|(is_there, ..)| *is_there) {
            Some((_, word, name)) => {
                let error = Error::invalid(format!("a query cannot have {name}"));
                ControlFlow::Break(self.text.point(error, self.text.find_word(word)))
            }
            None => ControlFlow::Continue(()),
        }
    }

    fn check_joins(&self, tables: &mut TableWithJoins) -> ControlFlow<Error> {
        for join in &mut tables.joins {
            match &join.join_operator {
                JoinOperator::Semi(on) => join.join_operator = JoinOperator::LeftSemi(on.clone()),
                JoinOperator::Anti(on) => join.join_operator = JoinOperator::LeftAnti(on.clone()),
                _ => {}
            }
        }
        if !using::has_outer_using(tables) {
            return ControlFlow::Continue(());
        }
        let error = Error::invalid(
            "a right or full join cannot be NATURAL, and can have USING only if it is the one join of two named tables",
        )
        .help("write `ON a.id = b.id`, and select `coalesce(a.id, b.id)`");
        ControlFlow::Break(self.text.point(error, self.text.find_word("natural").or(self.text.find_word("using"))))
    }

    fn check_body(&self, body: &SetExpr) -> ControlFlow<Error> {
        match body {
            SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::Values(_) => ControlFlow::Continue(()),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                // DataFusion would not count the copies of a row.
                let counts = *op != SetOperator::Union && *set_quantifier == SetQuantifier::All;
                self.refuse(&[(counts, &op.to_string(), &format!("{op} ALL"))])?;
                self.check_body(left)?;
                self.check_body(right)
            }
            other => ControlFlow::Break(self.text.error_at(other.span(), "a query can only select rows")),
        }
    }
}

impl VisitorMut for Spellings<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let has_limit = !matches!(query.limit_clause, None | Some(LimitClause::LimitOffset { limit: None, .. }));
        let fetch = query.fetch.take();
        self.refuse(&[
            (query.with.as_ref().is_some_and(|with| with.recursive), "recursive", "WITH RECURSIVE"),
            (query.settings.is_some(), "settings", "SETTINGS"),
            (query.format_clause.is_some(), "format", "FORMAT"),
            (query.for_clause.is_some() || !query.locks.is_empty(), "for", "a FOR clause"),
            (!query.pipe_operators.is_empty(), "|>", "pipe operators"),
            (fetch.as_ref().is_some_and(|fetch| fetch.with_ties), "ties", "WITH TIES"),
            (fetch.as_ref().is_some_and(|fetch| fetch.percent), "percent", "PERCENT"),
            (fetch.is_some() && has_limit, "fetch", "both LIMIT and FETCH"),
        ])?;
        self.check_body(&query.body)?;
        if let Some(fetch) = fetch {
            let none = LimitClause::LimitOffset { limit: None, offset: None, limit_by: Vec::new() };
            if let LimitClause::LimitOffset { limit, .. } = query.limit_clause.get_or_insert(none) {
                *limit = Some(fetch.quantity.unwrap_or_else(|| Expr::value(Value::Number("1".into(), false))));
            }
        }
        // A WITH query that is used twice runs once, so that a row which fails in it is one dead letter.
        for named in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            if self.shared.contains(&named.alias.name.value) {
                named.materialized.get_or_insert(CteAsMaterialized::Materialized);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        using::rewrite(select);
        for tables in &mut select.from {
            self.check_joins(tables)?;
        }
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        self.refuse(&[
            (select.into.is_some(), "into", "INTO"),
            (select.prewhere.is_some(), "prewhere", "PREWHERE"),
            (!select.connect_by.is_empty(), "connect", "CONNECT BY"),
            (select.exclude.is_some(), "exclude", "EXCLUDE after its list of columns"),
            (!modifiers.is_empty(), "group", "a modifier after GROUP BY, such as WITH ROLLUP"),
        ])
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { sample, version, partitions, json_path, .. } => self.refuse(&[
                (sample.is_some(), "tablesample", "TABLESAMPLE"),
                (version.is_some(), "of", "a table's version"),
                (!partitions.is_empty(), "partition", "a table's PARTITION"),
                (json_path.is_some(), "from", "a path after a table's name"),
            ]),
            TableFactor::Derived { sample, .. } => self.refuse(&[(sample.is_some(), "tablesample", "TABLESAMPLE")]),
            TableFactor::NestedJoin { table_with_joins, .. } => self.check_joins(table_with_joins),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match expr {
            Expr::Value(value) if matches!(value.value, Value::Placeholder(_)) => {
                let error = self.text.error_at(value.span, "a query has no parameters");
                return ControlFlow::Break(
                    error.help("write a Jinja variable, such as `{{ day }}`, and set it with `--var`"),
                );
            }
            Expr::Value(value)
                if let Value::Number(text, _) = &value.value
                    && text.contains(['e', 'E']) =>
            {
                *expr = without_exponent(text);
            }
            // An order means nothing here, and would keep the subquery from becoming a join.
            Expr::Exists { subquery, .. } | Expr::InSubquery { subquery, .. } | Expr::Subquery(subquery)
                if subquery.limit_clause.is_none()
                    && subquery
                        .body
                        .as_select()
                        .is_some_and(|select| !matches!(select.distinct, Some(Distinct::On(_)))) =>
            {
                subquery.order_by = None;
            }
            Expr::Floor { expr: time, field: CeilFloorKind::DateTimeField(unit) }
                if *unit != DateTimeField::NoDateTime =>
            {
                let unit = Expr::value(Value::SingleQuotedString(unit.to_string().to_lowercase()));
                *expr = call("date_trunc", vec![unit, (**time).clone()]);
            }
            Expr::Function(function) if !(self.is_function)(&function.name.to_string()) => {
                let name = function.name.to_string().to_lowercase();
                if let Some((_, own)) = FUNCTIONS.iter().find(|(calcite, _)| *calcite == name) {
                    function.name = ObjectName::from(vec![Ident::with_span(function.name.span(), *own)]);
                } else if name == "mod"
                    && let FunctionArguments::List(list) = &function.args
                    && let [
                        FunctionArg::Unnamed(FunctionArgExpr::Expr(left)),
                        FunctionArg::Unnamed(FunctionArgExpr::Expr(right)),
                    ] = &list.args[..]
                {
                    let [left, right] = [left, right].map(|operand| Box::new(operand.clone()));
                    *expr = Expr::BinaryOp { left, op: BinaryOperator::Modulo, right };
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// DataFusion would give `1e3` a negative scale, which no field can have, and would refuse `1e300`.
fn without_exponent(text: &str) -> Expr {
    match Decimal::parse(text).and_then(|number| number.rescale(number.scale.max(1))) {
        Some(number) => Expr::value(Value::Number(number.to_string(), false)),
        None => {
            let text = Box::new(Expr::value(Value::SingleQuotedString(text.to_owned())));
            Expr::Cast { kind: CastKind::Cast, expr: text, data_type: DataType::DoublePrecision, format: None }
        }
    }
}

pub fn call(name: &str, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
