//! Rewrites Calcite's two ways to write a window. The parser does not know the second, so this works on tokens.
//!
//! | Written | Becomes |
//! |---|---|
//! | `GROUP BY TUMBLE(ts, size)` | `GROUP BY tumble_start(ts, size), tumble_end(ts, size)` |
//! | `TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), size))` | `(SELECT *, tumble_start(ts, size) AS window_start, … FROM t)` |

use cofferdam_data::base::{Error, Result};
use datafusion::sql::sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::calls::KINDS;
use crate::text::SqlText;

/// It recurses into brackets, whose depth must have been checked.
pub fn respell(text: &SqlText, mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    if !tokens.iter().any(|token| kind_of(token).is_some()) {
        return Ok(tokens);
    }
    tokens.retain(|each| !matches!(each.token, Token::Whitespace(_)));
    let mut respelled = Respelled { text, tokens: Vec::new() };
    respelled.add(&tokens)?;
    Ok(respelled.tokens)
}

struct Respelled<'a> {
    text: &'a SqlText,
    tokens: Vec<TokenWithSpan>,
}

impl Respelled<'_> {
    fn add(&mut self, mut rest: &[TokenWithSpan]) -> Result<()> {
        let mut is_grouping = false;
        while let [first, others @ ..] = rest {
            let follows = |test: &dyn Fn(&TokenWithSpan) -> bool| self.tokens.last().is_some_and(test);
            let starts_key = is_grouping && follows(&|last| is_word(last, "by") || last.token == Token::Comma);
            if is_word(first, "by") {
                is_grouping = follows(&|last| is_word(last, "group"));
            }
            is_grouping &= !is_word(first, "select");
            rest = if let Some((call, after)) = bracketed(others).filter(|_| is_word(first, "table"))
                && let Some((name, arguments, [])) = window_call(call)
            {
                self.add_table(name, arguments)?;
                after
            } else if let Some((name, arguments, after)) = window_call(rest).filter(|_| starts_key) {
                self.add_bound(name, "start", arguments);
                self.push(Token::Comma, name.span);
                self.add_bound(name, "end", arguments);
                after
            } else if let Some((name, arguments, after)) = window_call(rest)
                && arguments.iter().any(|token| is_word(token, "descriptor"))
            {
                self.add_table(name, arguments)?;
                after
            } else if let Some((inner, after)) = bracketed(rest) {
                self.tokens.push(first.clone());
                self.add(inner)?;
                self.tokens.push(rest[inner.len() + 1].clone());
                after
            } else {
                self.tokens.push(first.clone());
                others
            };
        }
        Ok(())
    }

    fn add_table(&mut self, name: &TokenWithSpan, arguments: &[TokenWithSpan]) -> Result<()> {
        if is_word(name, "session") {
            return Err(self
                .text
                .error_at(name.span, "a session's bounds are not known until its rows are grouped")
                .help(
                    "write `GROUP BY key, SESSION(ts, INTERVAL '10' MINUTE)`, and select SESSION_START and SESSION_END",
                ));
        }
        let arguments = match arguments {
            [first, others @ ..] if is_word(first, "table") => others,
            all => all,
        };
        let table_length = bracketed(arguments).map_or(1, |(inner, _)| inner.len() + 2);
        let (table, after_table) = arguments.split_at_checked(table_length).ok_or_else(|| self.misspelled(name))?;
        let (time, lengths) = match after_table {
            [comma, word, others @ ..] if comma.token == Token::Comma && is_word(word, "descriptor") => {
                bracketed(others)
            }
            _ => None,
        }
        .ok_or_else(|| self.misspelled(name))?;

        self.push(Token::LParen, name.span);
        self.push(Token::make_keyword("SELECT"), name.span);
        self.push(Token::Mul, name.span);
        for bound in ["start", "end"] {
            self.push(Token::Comma, name.span);
            self.add_bound(name, bound, &[time, lengths].concat());
            self.push(Token::make_keyword("AS"), name.span);
            self.push(Token::make_word(&format!("window_{bound}"), None), name.span);
        }
        self.push(Token::make_keyword("FROM"), name.span);
        self.add(table)?;
        self.push(Token::RParen, name.span);
        Ok(())
    }

    /// The arguments are copied as they stand. To respell them too would double the query at each level.
    fn add_bound(&mut self, name: &TokenWithSpan, bound: &str, arguments: &[TokenWithSpan]) {
        self.push(Token::make_word(&format!("{}_{bound}", kind_of(name).unwrap_or_default()), None), name.span);
        self.push(Token::LParen, name.span);
        self.tokens.extend_from_slice(arguments);
        self.push(Token::RParen, name.span);
    }

    fn push(&mut self, token: Token, span: Span) {
        self.tokens.push(TokenWithSpan { token, span });
    }

    fn misspelled(&self, name: &TokenWithSpan) -> Error {
        self.text
            .error_at(name.span, format!("`{}` in FROM takes a table, its time, and the window's lengths", name.token))
            .help("write `TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' MINUTE))`")
    }
}

fn is_word(token: &TokenWithSpan, wanted: &str) -> bool {
    matches!(&token.token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

fn kind_of(token: &TokenWithSpan) -> Option<&'static str> {
    KINDS.into_iter().find(|kind| is_word(token, kind))
}

/// For tokens that start with a call such as `TUMBLE(…)`: its name, its arguments, and what follows it.
fn window_call(tokens: &[TokenWithSpan]) -> Option<(&TokenWithSpan, &[TokenWithSpan], &[TokenWithSpan])> {
    let (name, others) = tokens.split_first().filter(|(name, _)| kind_of(name).is_some())?;
    let (arguments, after) = bracketed(others)?;
    Some((name, arguments, after))
}

/// For tokens that start with a bracket: what it holds, and what follows its end.
fn bracketed(tokens: &[TokenWithSpan]) -> Option<(&[TokenWithSpan], &[TokenWithSpan])> {
    tokens.first().filter(|first| first.token == Token::LParen)?;
    let mut depth = 0;
    let end = tokens.iter().position(|each| {
        depth += i32::from(each.token == Token::LParen) - i32::from(each.token == Token::RParen);
        depth == 0
    })?;
    Some((&tokens[1..end], &tokens[end + 1..]))
}
