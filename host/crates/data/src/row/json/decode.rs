//! Decodes JSON records straight into columns, with no [`Value`](crate::row::Value) for the common types.
//!
//! This quick reading knows only records that fit. At a fault or a repeated key it *declines* the record: what it has
//! added is taken back, and the [`Parser`] reads the record from its start. So every message, and every rule on which
//! fault is reported first, is the parser's alone.

use arrow_array::ArrayRef;
use jiter::Peek;

use super::columns::{Column, Members, Values};
use super::read::{ParseError, Parser, Scalar, Typing};
use crate::base::Result;
use crate::row::{Nulls, Schema, TimeUnit, Type, Value};

/// Reads some of a row's fields otherwise than JSON says.
pub trait FieldRules {
    /// Whether [`read`](Self::read) must see even those values of the field which already have its type.
    fn watches(&self, position: usize) -> bool;

    /// None for a value that is read as usual.
    fn read(&mut self, position: usize, scalar: Scalar<'_>) -> Option<Result<Value, String>>;

    /// The current record is about to be read a second time.
    fn restart_record(&mut self);
}

/// Every field is read as JSON says.
pub struct NoRules;

impl FieldRules for NoRules {
    fn watches(&self, _: usize) -> bool {
        false
    }

    fn read(&mut self, _: usize, _: Scalar<'_>) -> Option<Result<Value, String>> {
        None
    }

    fn restart_record(&mut self) {}
}

/// Gathers a batch, with a row for each record. That of an unreadable record is null.
pub struct RowDecoder<'a> {
    rows: Column<'a>,
    typing: Typing,
    unit: TimeUnit,
    values: usize,
}

impl<'a> RowDecoder<'a> {
    pub fn new(ty: &'a Type, nulls: &'a Nulls, typing: Typing, unit: TimeUnit) -> Self {
        Self { rows: Column::new(ty, nulls), typing, unit, values: 0 }
    }

    /// Adds the row of the record `text`, or a null one if that fails.
    pub fn push(&mut self, text: &str, rules: &mut dyn FieldRules) -> Result<(), ParseError> {
        let before = self.rows.rows();
        let mut parser = Parser::new(text, self.typing, self.unit);
        if parser.decode_row(&mut self.rows, rules).is_some() {
            self.values += parser.values;
            return Ok(());
        }
        self.rows.truncate(before);
        rules.restart_record();

        let Column { ty, nulls, .. } = self.rows;
        let mut parser = Parser::new(text, self.typing, self.unit);
        let parsed = parser.parse(ty, &mut |position, scalar| rules.read(position, scalar));
        self.values += parser.values;
        match parsed.and_then(|row| nulls.check(ty, &row).map(|()| row).map_err(ParseError::Conversion)) {
            Ok(row) => {
                self.rows.push(row);
                Ok(())
            }
            Err(error) => {
                self.rows.push_null();
                Err(error)
            }
        }
    }

    pub fn push_null(&mut self) {
        self.rows.push_null();
    }

    /// How many values and keys the batch's records had.
    pub fn values(&self) -> usize {
        self.values
    }

    /// Takes out the batch's columns.
    pub fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        self.values = 0;
        Schema::columns_of(&self.rows.finish()?)
    }
}

/// Each of these gives none to decline the record.
impl Parser<'_> {
    fn decode_row(&mut self, rows: &mut Column<'_>, rules: &mut dyn FieldRules) -> Option<()> {
        let (Peek::Object, Values::Struct(members)) = (self.tokens.peek().ok()?, &mut rows.values) else {
            return None;
        };
        self.decode_members(members, rows.is_valid.len(), Some(rules))?;
        rows.is_valid.push(true);
        self.tokens.finish().ok()
    }

    /// Adds the struct at position `row`. Only the outermost has `rules`.
    fn decode_members(
        &mut self,
        members: &mut Members<'_>,
        row: usize,
        mut rules: Option<&mut dyn FieldRules>,
    ) -> Option<()> {
        let Members { fields, positions, columns } = members;
        self.count(2 * fields.len()).ok()?;
        let mut found = 0;
        // Members mostly come in the order of the fields.
        let mut expected = 0;
        let mut member = self.tokens.known_object().ok()?;
        while let Some(name) = member {
            let position = match fields.get(expected) {
                Some(field) if field.name == name => Some(expected),
                _ => positions.get(name).copied(),
            };
            let next = self.tokens.peek().ok()?;
            match position {
                Some(position) if columns[position].rows() == row => {
                    let column = &mut columns[position];
                    match &mut rules {
                        Some(rules) if is_scalar(next) && (rules.watches(position) || !is_plain(next, column)) => {
                            let value = self.scalar(next, column.ty, |scalar| rules.read(position, scalar));
                            push_allowed(column, value.ok()?.ok()?)?;
                        }
                        _ => self.decode(next, column)?,
                    }
                    found += 1;
                    expected = position + 1;
                }
                None if self.typing == Typing::Declared || next == Peek::Null => self.tokens.known_skip(next).ok()?,
                _ => return None,
            }
            member = self.tokens.next_key().ok()?;
        }
        if found < columns.len() {
            for missing in columns.iter_mut().filter(|column| column.rows() == row) {
                push_allowed(missing, Value::Null)?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn decode(&mut self, next: Peek, column: &mut Column<'_>) -> Option<()> {
        match (&mut column.values, next) {
            (Values::String { bytes, ends }, Peek::String) => {
                bytes.extend_from_slice(self.tokens.known_str().ok()?.as_bytes());
                ends.push(bytes.len());
            }
            (Values::Bool(flags), Peek::True | Peek::False) => flags.push(self.tokens.known_bool(next).ok()?),
            (Values::Int64(numbers), _) if next.is_num() => {
                let number = self.literal(next).ok()?;
                let Ok(integer) = number.parse() else { return push_number(column, number) };
                numbers.push(integer);
            }
            (Values::Float64(numbers), _) if next.is_num() => {
                let number = self.literal(next).ok()?;
                let Some(float) = plain_float(number) else { return push_number(column, number) };
                numbers.push(float);
            }
            _ => return self.decode_other(next, column),
        }
        column.is_valid.push(true);
        Some(())
    }

    fn decode_other(&mut self, next: Peek, column: &mut Column<'_>) -> Option<()> {
        let may_nest = self.depth < Value::MAX_DEPTH;
        match (&mut column.values, next) {
            (Values::Struct(members), Peek::Object) if may_nest => {
                self.depth += 1;
                self.decode_members(members, column.is_valid.len(), None)?;
            }
            (Values::List { items, ends }, Peek::Array) if may_nest => {
                self.depth += 1;
                let mut item = self.tokens.known_array().ok()?;
                while let Some(next) = item {
                    self.count(1).ok()?;
                    self.decode(next, items)?;
                    item = self.tokens.array_step().ok()?;
                }
                ends.push(items.rows());
            }
            _ => return push_allowed(column, self.value(next, column.ty).ok()?.ok()?),
        }
        self.depth -= 1;
        column.is_valid.push(true);
        Some(())
    }
}

#[inline]
fn is_scalar(next: Peek) -> bool {
    !matches!(next, Peek::Array | Peek::Object)
}

/// Whether the value is of the column's own kind, such as a string for a column of text.
#[inline]
fn is_plain(next: Peek, column: &Column<'_>) -> bool {
    match column.values {
        Values::String { .. } => next == Peek::String,
        Values::Int64(_) | Values::Float64(_) => next.is_num(),
        Values::Bool(_) => matches!(next, Peek::True | Peek::False),
        _ => false,
    }
}

/// None where the spelling matters: a large integer must fit exactly, and `-0` is an integer, which has no sign.
#[inline]
fn plain_float(number: &str) -> Option<f64> {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    number.parse().ok().filter(|float: &f64| float.abs() < EXACT && number != "-0")
}

/// For a number in a rarer spelling, such as `1e3` for an integer.
fn push_number(column: &mut Column<'_>, number: &str) -> Option<()> {
    push_allowed(column, Value::parse(number, column.ty).ok()?)
}

/// Declines a value that has a null where none may be.
fn push_allowed(column: &mut Column<'_>, value: Value) -> Option<()> {
    column.nulls.check(column.ty, &value).ok()?;
    column.push(value);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::{Field, column};

    /// Valid or not, and of any kind.
    const SCALARS: [&str; 24] = [
        "null",
        "true",
        "false",
        "0",
        "-0",
        "-0.0",
        "7",
        "-12",
        "1.5",
        "1e3",
        "1e999",
        "NaN",
        "-Infinity",
        "01",
        "1.",
        "9007199254740993",
        "9223372036854775808",
        r#""""#,
        r#""7""#,
        r#""é\n\u00e9""#,
        r#""2026-01-31""#,
        r#""\ud800""#,
        "tru",
        "",
    ];
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];

    fn random_type(random: &mut fastrand::Rng, depth: usize) -> (Type, Nulls) {
        let forbidden = random.u8(..8) == 0;
        let (ty, children) = match if depth == 0 { 0 } else { random.usize(..5 * depth) } {
            0 => {
                let (types, nulls): (Vec<_>, _) = (0..3).map(|_| random_type(random, depth + 1)).unzip();
                (Type::Struct(NAMES.iter().zip(types).map(|(name, ty)| Field::new(*name, ty)).collect()), nulls)
            }
            1 => {
                let (element, nulls) = random_type(random, depth + 1);
                (Type::list(element), vec![nulls])
            }
            _ => (Type::SIMPLE[random.usize(..Type::SIMPLE.len())].1.clone(), Vec::new()),
        };
        (ty, Nulls { forbidden, children })
    }

    /// Mostly a text that fits `ty`.
    fn random_text(random: &mut fastrand::Rng, ty: &Type) -> String {
        match ty {
            _ if random.u8(..12) == 0 => SCALARS[random.usize(..SCALARS.len())].to_owned(),
            Type::Struct(fields) => {
                let members = (0..random.usize(..4)).map(|usual| {
                    let position = if random.u8(..4) == 0 { random.usize(..NAMES.len()) } else { usual };
                    let ty = fields.get(position).map_or(&Type::Any, |field| &field.ty);
                    format!(r#""{}": {}"#, NAMES[position], random_text(random, ty))
                });
                format!("{{{}}}", members.collect::<Vec<_>>().join(","))
            }
            Type::List(element) => {
                let items: Vec<_> = (0..random.usize(..3)).map(|_| random_text(random, element)).collect();
                format!("[{}]", items.join(" , "))
            }
            Type::Bool => random.bool().to_string(),
            Type::String | Type::Bytes | Type::Date => r#""2026-01-31""#.to_owned(),
            _ => random.i16(..).to_string(),
        }
    }

    #[test]
    fn gives_the_rows_and_the_messages_of_the_parser() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut counts = [0; 2];
        for _ in 0..400 {
            let (ty, nulls) = random_type(&mut random, 0);
            let typing = if random.bool() { Typing::Declared } else { Typing::Inferred };
            let mut decoder = RowDecoder::new(&ty, &nulls, typing, TimeUnit::default());
            for _batch in 0..2 {
                let mut rows = Vec::new();
                for _ in 0..20 {
                    let text = random_text(&mut random, &ty);
                    let parsed = Parser::new(&text, typing, TimeUnit::default()).parse(&ty, &mut |_, _| None);
                    let wanted = parsed.map_err(String::from).and_then(|row| nulls.check(&ty, &row).map(|()| row));
                    let fault = decoder.push(&text, &mut NoRules).map_err(String::from).err();
                    assert_eq!(fault, wanted.clone().err(), "{text} as {ty}");
                    counts[usize::from(fault.is_some())] += 1;
                    rows.push(wanted.unwrap_or_default());
                }
                let wanted = Schema::columns_of(&column::from_values(&ty, rows).unwrap()).unwrap();
                assert_eq!(decoder.finish().unwrap(), wanted, "{ty}");
            }
        }
        assert!(counts.iter().all(|&count| count > 2000), "{counts:?}");
    }
}
