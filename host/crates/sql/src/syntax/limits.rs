//! Bounds on a query's shape. Planning cannot be interrupted, it recurses, and it copies some parts of a query for each
//! use of them. So a short text could overflow the stack, or take exponential time, unless it is refused first.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use cofferdam_data::base::{Error, Result};
use datafusion::common::DataFusionError;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, GroupByExpr, Query, Select, TableFactor, Visit, Visitor};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::text::{SqlText, carried};

/// Of operators within operators. A chain such as `a + b + c` is as deep as it is long.
pub const MOST_DEPTH: usize = 256;
const MOST_BRACKETS: usize = 32;
/// Of SELECTs, tables and the like, each of which makes the plan deeper.
const MOST_PARTS: usize = 256;
const MOST_COLUMNS: usize = 2000;
const MOST_GROUPING_SETS: usize = 64;
/// Of subqueries that stand in each other's expressions. Planning takes twice as long for each.
const MOST_SUBQUERY_DEPTH: usize = 8;
/// Of the operators in an expression, once the optimiser has copied what it may.
const MOST_OPERATORS: usize = 200_000;
/// A literal counts as one more operator for each so many bytes.
pub const BYTES_PER_OPERATOR: usize = 256;
/// DataFusion names a call's whole tree anew for each call around it, and arithmetic is calls. This bounds the sum of size
/// times depth over all calls, at a little more than one chain of the greatest length has.
const MOST_NAMING: usize = 6_000_000;

pub fn too_deep() -> Error {
    Error::invalid(format!("this SQL has more than {MOST_DEPTH} operators within each other"))
        .help("write a long chain of OR as IN, or split the query between transforms")
}

/// Checks what the parser would make into a deep tree without recursing itself.
pub fn check_tokens(text: &SqlText, tokens: &[TokenWithSpan]) -> Result<()> {
    let mut brackets = 0_usize;
    let mut parts = 0;
    let mut chained = 0;
    let mut previous = &Token::EOF;
    for TokenWithSpan { token, span } in tokens.iter().filter(|each| !matches!(each.token, Token::Whitespace(_))) {
        let is_one_of = |token: &Token, keywords: &[Keyword]| matches!(token, Token::Word(word) if keywords.contains(&word.keyword));
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => brackets += 1,
            Token::RParen | Token::RBracket | Token::RBrace => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        let parts_of_plans = [Keyword::SELECT, Keyword::OVER, Keyword::UNION, Keyword::EXCEPT, Keyword::INTERSECT];
        parts += usize::from(is_one_of(token, &parts_of_plans));
        let opens_type = *token == Token::Lt && is_one_of(previous, &[Keyword::ARRAY, Keyword::STRUCT, Keyword::MAP]);
        chained += usize::from(opens_type || (previous, token) == (&Token::RBracket, &Token::LBracket));
        if brackets > MOST_BRACKETS {
            return Err(
                text.error_at(*span, format!("this SQL has more than {MOST_BRACKETS} brackets within each other"))
            );
        }
        if parts > MOST_PARTS {
            return Err(text.error_at(*span, format!("this SQL has more than {MOST_PARTS} of SELECT, UNION and OVER")));
        }
        if chained > MOST_DEPTH {
            return Err(too_deep().at(text.span()));
        }
        previous = token;
    }
    Ok(())
}

/// Returns the names that stand for a table more than once.
pub fn check_tree(text: &SqlText, tree: &impl Visit) -> Result<HashSet<String>> {
    let mut measure = Measure::default();
    if let ControlFlow::Break(error) = tree.visit(&mut measure) {
        return Err(error.at(text.span()));
    }
    Ok(measure.uses.into_iter().filter(|(_, uses)| *uses > 1).map(|(name, _)| name).collect())
}

/// Only a plan shows how deep its subqueries are, since they may nest through WITH queries. `plan` is at `depth`.
pub fn check_subqueries(plan: &LogicalPlan, depth: usize) -> Result<(), DataFusionError> {
    if depth > MOST_SUBQUERY_DEPTH {
        let message = format!("this SQL has more than {MOST_SUBQUERY_DEPTH} subqueries in each other's expressions");
        return Err(carried(Error::invalid(message).help("put an inner one in `WITH name AS MATERIALIZED (...)`")));
    }
    let check = |inner: &LogicalPlan| check_subqueries(inner, depth + 1).map(|()| TreeNodeRecursion::Continue);
    plan.apply(|node| node.apply_subqueries(check)).map(drop)
}

#[derive(Default)]
struct Measure {
    /// For each expression that is open, the sizes of its operands so far.
    operands: Vec<Vec<usize>>,
    naming: usize,
    queries: Vec<OpenQuery>,
    /// How many tables each WITH query reads, through other WITH queries too.
    tables_of: HashMap<String, usize>,
    uses: HashMap<String, usize>,
}

struct OpenQuery {
    tables: usize,
    /// The names of its WITH queries that are yet to be visited, the next one last.
    waiting: Vec<String>,
}

impl Measure {
    fn add_tables(&mut self, tables: usize) -> ControlFlow<Error> {
        let Some(query) = self.queries.last_mut() else { return ControlFlow::Continue(()) };
        query.tables += tables;
        if query.tables > MOST_PARTS {
            let message =
                format!("this SQL reads more than {MOST_PARTS} tables, counting those of a WITH query at each use");
            return ControlFlow::Break(Error::invalid(message));
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Measure {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        let waiting = named.rev().map(|named| named.alias.name.value.clone()).collect();
        self.queries.push(OpenQuery { tables: 0, waiting });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        let tables = self.queries.pop().map_or(0, |query| query.tables);
        let Some(name) = self.queries.last_mut().and_then(|outer| outer.waiting.pop()) else {
            return self.add_tables(tables);
        };
        let known = self.tables_of.entry(name).or_default();
        *known = tables.max(*known);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        let TableFactor::Table { name, .. } = table else { return self.add_tables(1) };
        let name = name.0.last().and_then(|part| part.as_ident()).map(|name| name.value.clone()).unwrap_or_default();
        let tables = self.tables_of.get(&name).copied().unwrap_or(1).max(1);
        *self.uses.entry(name).or_default() += 1;
        self.add_tables(tables)
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        if select.projection.len() > MOST_COLUMNS {
            return ControlFlow::Break(Error::invalid(format!("a SELECT has more than {MOST_COLUMNS} columns")));
        }
        if let GroupByExpr::Expressions(keys, _) = &select.group_by
            && keys.iter().map(grouping_sets).fold(1, usize::saturating_mul) > MOST_GROUPING_SETS
        {
            let message = format!("a GROUP BY has more than {MOST_GROUPING_SETS} grouping sets");
            return ControlFlow::Break(Error::invalid(message));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        self.operands.push(Vec::new());
        let links = match expr {
            Expr::CompoundIdentifier(names) => names.len(),
            Expr::CompoundFieldAccess { access_chain, .. } => access_chain.len(),
            _ => 0,
        };
        if self.operands.len() + links > MOST_DEPTH {
            ControlFlow::Break(too_deep())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        let operands = self.operands.pop().unwrap_or_default();
        let all: usize = operands.iter().sum();
        let first = operands.first().copied().unwrap_or(0);
        let copies = match expr {
            Expr::Between { .. } | Expr::Case { .. } => first,
            Expr::InList { .. } | Expr::InSubquery { .. } => 2 * first,
            Expr::AnyOp { .. } | Expr::AllOp { .. } => 2 * all,
            Expr::Function(call) if copies_arguments(&call.name.to_string()) => all - operands.last().unwrap_or(&0),
            _ => 0,
        };
        let text = if let Expr::Value(literal) = expr { literal.value.to_string().len() } else { 0 };
        let size = 1 + text / BYTES_PER_OPERATOR + all + copies;
        if size > MOST_OPERATORS {
            let message = "this SQL has too many of BETWEEN, IN, CASE and COALESCE within each other";
            return ControlFlow::Break(Error::invalid(message).help("give the inner ones names in a subquery"));
        }
        if is_call(expr) {
            self.naming += size * self.operands.len();
        }
        if self.naming > MOST_NAMING {
            let error = Error::invalid("this SQL has too many long chains of arithmetic to plan in good time");
            return ControlFlow::Break(
                error.help("put brackets around parts of each chain, as in `(a + b) + (c + d)`"),
            );
        }
        if let Some(outer) = self.operands.last_mut() {
            outer.push(size);
        }
        ControlFlow::Continue(())
    }
}

fn is_call(expr: &Expr) -> bool {
    use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
    matches!(expr, Expr::Function(_) | Expr::BinaryOp { op: Plus | Minus | Multiply | Divide | Modulo, .. })
}

/// These become a CASE that tests each argument but the last, and then gives it.
fn copies_arguments(function: &str) -> bool {
    ["coalesce", "ifnull", "nvl"].iter().any(|name| function.trim_matches(['`', '"']).eq_ignore_ascii_case(name))
}

fn grouping_sets(key: &Expr) -> usize {
    match key {
        Expr::GroupingSets(sets) => sets.len(),
        Expr::Rollup(keys) => keys.len() + 1,
        Expr::Cube(keys) => 2_usize.saturating_pow(keys.len() as u32),
        _ => 1,
    }
}
