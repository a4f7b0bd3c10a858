//! Reads the generic language. A field's name may hold spaces and signs, so the text is not cut into tokens. It is taken
//! for a name if it is one, and is otherwise split at the operator that binds least.

use cofferdam_data::base::{Error, Result, Span};
use cofferdam_data::row::dates::WrittenDate;
use cofferdam_data::row::{Inference, Schema, Type, Value, time};

use super::arithmetic::{Arithmetic, Operation};
use super::comparison::{Comparison, SIGNS};
use super::generic::Generic;
use super::junction::Junction;
use crate::graph::{Content, Node};
use crate::operator::Sign;
use crate::transforms::call::Language;

const MOST_DEPTH: usize = 200;
/// From those that bind least. Longer signs come first, so that `//` is not read as `/`.
const OPERATIONS: [&[Operation]; 2] = [
    &[Operation::Add, Operation::Subtract],
    &[Operation::FloorDivide, Operation::Divide, Operation::Multiply, Operation::Remainder],
];

pub fn parse(node: &Node, schema: &Schema) -> Result<Generic> {
    let text = node.spelling().ok_or_else(|| node.expected("an expression"))?;
    Parser { schema, span: node.span, depth: 0 }.parse(text)
}

/// What needs no interpreter: a field's name, or a number or a bool as YAML spells it.
pub fn in_any_language(node: &Node, schema: &Schema) -> Option<Generic> {
    const KEYWORDS: [&str; 10] =
        ["True", "False", "None", "true", "false", "null", "undefined", "NaN", "Infinity", "args"];
    let text = node.spelling()?.trim();
    let is_name = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !KEYWORDS.contains(&text);
    if schema.names().any(|name| name == text) || (*schema == Schema::Open && is_name) {
        return schema.select(text).ok().map(Generic::Field);
    }
    literal(text).filter(|_| matches!(node.to_value(), Value::Int(_) | Value::Float(_) | Value::Bool(_)))
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    schema: &'a Schema,
    span: Span,
    depth: usize,
}

impl Parser<'_> {
    fn parse(self, text: &str) -> Result<Generic> {
        if self.depth > MOST_DEPTH {
            return Err(Error::invalid(format!("this expression nests more than {MOST_DEPTH} deep")));
        }
        if let Some(operand) = self.whole_operand(text) {
            return Ok(operand);
        }
        let text = text.trim();
        if time::parse_date(text).is_some() || WrittenDate::parse(text).is_some() {
            return Err(Error::invalid(format!("`{text}` looks like a date"))
                .help(format!("write a date in quotes, as `'{text}'`, and arithmetic with spaces")));
        }
        match (Self { depth: self.depth + 1, ..self }).split(text) {
            Ok(Some(parsed)) => Ok(parsed),
            Ok(None) => self.looked_up(text),
            // A key of an `any` value may be `headers.content-type`.
            Err(error) if !text.contains(|c: char| c.is_whitespace() || "<>=+*".contains(c)) => {
                self.looked_up(text).map_err(|_| error)
            }
            Err(error) => Err(error),
        }
    }

    /// A literal, or a field that the schema has.
    fn whole_operand(self, text: &str) -> Option<Generic> {
        let known = |name: &str| self.schema.select(name).ok().filter(|field| field.lookup().is_none());
        known(text).or_else(|| known(text.trim())).map(Generic::Field).or_else(|| literal(text.trim()))
    }

    /// A name that has no operator in it, and that the schema does not list.
    fn looked_up(self, text: &str) -> Result<Generic> {
        let is_name = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'));
        match (unquote(text, '`'), self.schema.select(text)) {
            (Some(name), _) => self.schema.select(name).map(Generic::Field),
            (_, Ok(selector)) if is_name || *self.schema != Schema::Open => Ok(Generic::Field(selector)),
            (_, Err(unknown)) if is_name => Err(unknown),
            _ if text.is_empty() => Err(Error::invalid("a field or a literal is missing in this expression")),
            _ => Err(Language::suggest(Error::invalid(format!("`{text}` is not a field or a literal")).help(
                "without a function, an expression has fields, literals, arithmetic, comparisons, `and`, `or` and `not`",
            ))),
        }
    }

    /// Reads `text` as an operator and its operands, if it has one.
    fn split(self, text: &str) -> Result<Option<Generic>> {
        let places = outer_places(text);
        let comparison = places.iter().find_map(|&at| {
            let (spelling, sign) = SIGNS.into_iter().find(|(spelling, _)| text[at..].starts_with(spelling))?;
            Some((&text[..at], sign, &text[at + spelling.len()..]))
        });
        // A field may be called `profit and loss`.
        if let Some((left, sign, right)) = comparison
            && let Some((left, right)) = self.whole_operand(left).zip(self.whole_operand(right))
        {
            return self.compare(left, sign, right).map(Some);
        }
        for (word, junction) in [("or", Junction::Or), ("and", Junction::And)] {
            let parts = split_at_word(text, &places, word);
            if parts.len() > 1 {
                let operands = parts.into_iter().map(|part| Ok(self.with_columns(self.condition(word, part)?)));
                return Ok(Some(Generic::Junction(junction, operands.collect::<Result<_>>()?)));
            }
        }
        if is_word_at(text, 0, "not") && text != "not" {
            return Ok(Some(Generic::Not(Box::new(self.condition("not", &text["not".len()..])?))));
        }
        if let Some((left, sign, right)) = comparison {
            let is_compared = |at: &usize| SIGNS.iter().any(|(spelling, _)| right[*at..].starts_with(spelling));
            if outer_places(right).iter().any(is_compared) {
                return Err(Error::invalid("comparisons cannot be chained").help("join them with `and`"));
            }
            return self.compare(self.parse(left)?, sign, self.parse(right)?).map(Some);
        }
        if let [operand, test] = split_at_word(text, &places, "is")[..] {
            let sign = match test.split_whitespace().collect::<Vec<_>>()[..] {
                ["null" | "None"] => Sign::Equal,
                ["not", "null" | "None"] => Sign::NotEqual,
                _ => return Err(Error::invalid("after `is` comes `null` or `not null`")),
            };
            return self.compare(self.parse(operand)?, sign, of_value(Value::Null)).map(Some);
        }
        for operations in OPERATIONS {
            let last = places.iter().rev().find_map(|&at| {
                let operation = operations.iter().find(|operation| text[at..].starts_with(operation.sign()))?;
                ends_an_operand(&text[..at], *operation).then_some((at, *operation))
            });
            if let Some((at, operation)) = last {
                let left = self.parse(&text[..at])?;
                return calculate(left, operation, self.parse(&text[at + operation.sign().len()..])?).map(Some);
            }
        }
        if let Some(operand) = text.strip_prefix('-') {
            return calculate(of_value(Value::Int(0)), Operation::Subtract, self.parse(operand)?).map(Some);
        }
        let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        inner.filter(|_| places.is_empty()).map(|inner| self.parse(inner)).transpose()
    }

    fn compare(self, left: Generic, sign: Sign, right: Generic) -> Result<Generic> {
        Ok(Generic::Comparison(Box::new(Comparison::new(left, sign, right, self.span)?)))
    }

    /// An operand of `word`, which is `and`, `or` or `not`.
    fn condition(self, word: &str, text: &str) -> Result<Generic> {
        let operand = self.parse(text)?;
        match operand.ty() {
            Type::Bool | Type::Any => Ok(operand),
            other => Err(Error::invalid(format!("`{word}` needs true or false, and `{}` is {other}", text.trim()))),
        }
    }

    fn with_columns(self, operand: Generic) -> (Generic, Vec<usize>) {
        // Open rows are one column, which has no name.
        let position = |name: Option<&str>| self.schema.names().position(|known| Some(known) == name).unwrap_or(0);
        let mut columns: Vec<_> = operand.selectors().iter().map(|field| position(field.field(self.schema))).collect();
        columns.sort_unstable();
        columns.dedup();
        (operand, columns)
    }
}

fn calculate(left: Generic, operation: Operation, right: Generic) -> Result<Generic> {
    Ok(Generic::Arithmetic(Box::new(Arithmetic::new(left, operation, right)?)))
}

fn literal(text: &str) -> Option<Generic> {
    let value = match Node::new(Content::Plain(text.to_owned()), Span::default()).to_value() {
        number @ (Value::Int(_) | Value::Float(_) | Value::Decimal(_)) => number,
        flag @ Value::Bool(_) if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => flag,
        _ if matches!(text, "null" | "None") => Value::Null,
        _ => unquote(text, '"').or(unquote(text, '\''))?.into(),
    };
    Some(of_value(value))
}

fn of_value(value: Value) -> Generic {
    let mut inference = Inference::default();
    inference.observe(&value);
    Generic::Literal(value, inference.finish())
}

fn unquote(text: &str, quote: char) -> Option<&str> {
    text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
}

/// Where the characters start that are outside quotes and brackets.
fn outer_places(text: &str) -> Vec<usize> {
    let mut places = Vec::new();
    let mut quote = None;
    let mut depth = 0usize;
    for (at, c) in text.char_indices() {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' | '`' => quote = Some(c),
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            _ if depth == 0 => places.push(at),
            _ => {}
        }
    }
    places
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.')
}

fn is_word_at(text: &str, at: usize, word: &str) -> bool {
    text[at..].strip_prefix(word).is_some_and(|rest| !rest.starts_with(is_in_name)) && !text[..at].ends_with(is_in_name)
}

fn split_at_word<'a>(text: &'a str, places: &[usize], word: &str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for &at in places.iter().filter(|&&at| at > 0 && is_word_at(text, at, word)) {
        parts.push(&text[start..at]);
        start = at + word.len();
    }
    parts.push(&text[start..]);
    parts
}

/// Whether a sign after `before` stands between two operands. Otherwise it belongs to a number, or to a longer sign.
fn ends_an_operand(before: &str, operation: Operation) -> bool {
    let word = before.rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
    let is_exponent = matches!(operation, Operation::Add | Operation::Subtract)
        && word.strip_suffix(['e', 'E']).is_some_and(|digits| digits.parse::<f64>().is_ok());
    !is_exponent && before.trim_end().ends_with(|c| !matches!(c, '+' | '-' | '*' | '/' | '%'))
}
