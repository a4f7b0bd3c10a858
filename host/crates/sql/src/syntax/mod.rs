//! From text to a syntax tree that is safe to plan. Only a query or an expression is ever parsed, so no other statement
//! can reach DataFusion.

mod limits;
mod names;
mod spellings;
mod using;

use std::ops::ControlFlow;

use cofferdam_data::base::{Error, Result};
use datafusion::sql::sqlparser::ast::{Expr, Query, Visit, VisitMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, Tokenizer};

pub use self::limits::{BYTES_PER_OPERATOR, check_subqueries};
pub use self::names::unused_name;
use crate::streams;
use crate::text::SqlText;

/// The first words of statements that would reach beyond a query's inputs.
const STATEMENTS: &[Keyword] = &[
    Keyword::ALTER,
    Keyword::COPY,
    Keyword::CREATE,
    Keyword::DELETE,
    Keyword::DESCRIBE,
    Keyword::DROP,
    Keyword::EXPLAIN,
    Keyword::INSERT,
    Keyword::MERGE,
    Keyword::SET,
    Keyword::SHOW,
    Keyword::UPDATE,
];

pub fn query(text: &SqlText, is_function: &dyn Fn(&str) -> bool) -> Result<Box<Query>> {
    let mut parser = parser(text)?;
    let first = parser.peek_token_ref();
    if let Token::Word(word) = &first.token
        && STATEMENTS.contains(&word.keyword)
    {
        let help = match word.keyword {
            Keyword::EXPLAIN | Keyword::DESCRIBE => "`cofferdam check` shows the plan and the types",
            _ => "a query sees only its transform's inputs; other transforms read and write",
        };
        return Err(text.error_at(first.span, format!("expected a query, but found `{word}`")).help(help));
    }
    let mut query = parser.parse_query().map_err(|error| mistake(text, error))?;
    while parser.consume_token(&Token::SemiColon) {}
    finish(text, is_function, &parser, &mut query)?;
    names::name_columns(&mut query);
    Ok(query)
}

pub fn expression(text: &SqlText, is_function: &dyn Fn(&str) -> bool) -> Result<Expr> {
    let mut parser = parser(text)?;
    let mut expression = parser.parse_expr().map_err(|error| mistake(text, error))?;
    finish(text, is_function, &parser, &mut expression)?;
    Ok(expression)
}

fn parser(text: &SqlText) -> Result<Parser<'static>> {
    let tokens = Tokenizer::new(&GenericDialect, text.as_str()).tokenize_with_location();
    let tokens =
        tokens.map_err(|error| text.error_at(Span::new(error.location, error.location), lowered(&error.message)))?;
    limits::check_tokens(text, &tokens)?;
    // A window adds tokens, which count too.
    let tokens = streams::respell(text, tokens)?;
    limits::check_tokens(text, &tokens)?;
    Ok(Parser::new(&GenericDialect).with_recursion_limit(limits::MOST_DEPTH).with_tokens_with_locations(tokens))
}

fn finish(
    text: &SqlText,
    is_function: &dyn Fn(&str) -> bool,
    parser: &Parser<'_>,
    tree: &mut (impl Visit + VisitMut),
) -> Result<()> {
    let next = parser.peek_token_ref();
    if next.token != Token::EOF {
        return Err(text.error_at(next.span, format!("expected the end of the SQL, but found `{next}`")));
    }
    let shared = limits::check_tree(text, tree)?;
    match VisitMut::visit(tree, &mut spellings::Spellings { text, is_function, shared }) {
        ControlFlow::Break(error) => Err(error),
        ControlFlow::Continue(()) => Ok(()),
    }
}

/// The parser gives a place only as the end of its message. With none, the SQL ended too soon.
fn mistake(text: &SqlText, error: ParserError) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return limits::too_deep().at(text.span());
    };
    let placed = message.rsplit_once(" at Line: ").and_then(|(cause, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((cause, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (cause, place) = placed.unwrap_or((&message, Location::new(u64::from(u32::MAX), 1)));
    let cause = match cause.strip_prefix("Expected: ").and_then(|rest| rest.rsplit_once(", found: ")) {
        Some((wanted, "EOF")) => format!("expected {wanted}, but the SQL ends"),
        Some((wanted, found)) => format!("expected {wanted}, but found `{found}`"),
        None => lowered(cause),
    };
    text.error_at(Span::new(place, place), cause)
}

fn lowered(message: &str) -> String {
    let (first, rest) = message.split_at_checked(1).unwrap_or(("", message));
    first.to_lowercase() + rest
}
