//! Beam's `filter`: a condition in SQL that compares columns with constants.
//!
//! It becomes one of the engine's predicates. `NOT` is pushed down to the comparisons, where null is false either way, so
//! the predicate holds for exactly the rows that SQL's `WHERE` would keep.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Scalar};
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Decimal, Field, Type, Value, column};
use cofferdam_engine::operator::{Predicate, Sign};
use iceberg::spec::{PrimitiveType, Schema};
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value as SqlValue};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Selection;
use crate::types;

const MOST_BYTES: usize = 64 << 10;
const MOST_DEPTH: usize = 100;

/// The columns that it names are added to `selection`.
pub fn parse(text: &str, schema: &Schema, selection: &mut Selection) -> Result<Predicate> {
    if text.len() > MOST_BYTES {
        return Err(Error::invalid("a filter may have at most 64 KiB"));
    }
    let parsed = Parser::new(&GenericDialect).try_with_sql(text).and_then(|mut parser| {
        let condition = parser.parse_expr()?;
        parser.expect_token(&Token::EOF)?;
        Ok(condition)
    });
    let condition = parsed.map_err(|error| Error::invalid(format!("cannot read the filter: {error}")))?;
    Translator { schema, selection }.condition(&condition, false, 0)
}

struct Translator<'a> {
    schema: &'a Schema,
    selection: &'a mut Selection,
}

fn unsupported(expression: &Expr) -> Error {
    let shown = expression.to_string();
    Error::invalid(format!("a filter cannot have `{}`", cofferdam_data::base::text::shorten(&shown, 100)))
        .note("note", "it compares top-level columns with constants, by =, <>, <, <=, >, >=, BETWEEN, IN and IS NULL")
        .help("put any other condition in a Filter or a Sql transform")
}

impl Translator<'_> {
    fn condition(&mut self, expression: &Expr, is_negated: bool, depth: usize) -> Result<Predicate> {
        if depth > MOST_DEPTH {
            return Err(Error::invalid("a filter may nest at most 100 deep").help("use IN in place of many ORs"));
        }
        let both =
            |parts: Vec<Predicate>, is_all: bool| if is_all { Predicate::all(parts) } else { Predicate::any(parts) };
        match expression {
            Expr::Nested(inner) => self.condition(inner, is_negated, depth + 1),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.condition(expr, !is_negated, depth + 1),
            Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
                let left = self.condition(left, is_negated, depth + 1)?;
                let right = self.condition(right, is_negated, depth + 1)?;
                Ok(both(vec![left, right], (*op == BinaryOperator::And) != is_negated))
            }
            Expr::BinaryOp { left, op, right } => {
                let sign = match op {
                    BinaryOperator::Eq => Sign::Equal,
                    BinaryOperator::NotEq => Sign::NotEqual,
                    BinaryOperator::Lt => Sign::Less,
                    BinaryOperator::LtEq => Sign::LessOrEqual,
                    BinaryOperator::Gt => Sign::Greater,
                    BinaryOperator::GtEq => Sign::GreaterOrEqual,
                    _ => return Err(unsupported(expression)),
                };
                if matches!(**right, Expr::Identifier(_)) && !matches!(**left, Expr::Identifier(_)) {
                    self.compare(right, sign.flipped(), left, is_negated)
                } else {
                    self.compare(left, sign, right, is_negated)
                }
            }
            Expr::Between { expr, negated, low, high } => {
                let is_negated = is_negated != *negated;
                let above = self.compare(expr, Sign::GreaterOrEqual, low, is_negated)?;
                let below = self.compare(expr, Sign::LessOrEqual, high, is_negated)?;
                Ok(both(vec![above, below], !is_negated))
            }
            Expr::InList { expr, list, negated } if is_negated != *negated => {
                let others = list.iter().map(|item| self.compare(expr, Sign::NotEqual, item, false));
                Ok(Predicate::all(others.collect::<Result<Vec<_>>>()?))
            }
            Expr::InList { expr, list, .. } => {
                let column = self.column(expr)?;
                let values = list.iter().map(|item| self.constant(item, column)).collect::<Result<Vec<_>>>()?;
                Ok(Predicate::one_of(column, values))
            }
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let wants_null = matches!(expression, Expr::IsNull(_)) != is_negated;
                Ok(if wants_null { Predicate::IsNull } else { Predicate::IsNotNull }(self.column(inner)?))
            }
            Expr::Identifier(_) => {
                self.compare(expression, Sign::Equal, &Expr::value(SqlValue::Boolean(true)), is_negated)
            }
            _ => Err(unsupported(expression)),
        }
    }

    fn compare(&mut self, name: &Expr, sign: Sign, constant: &Expr, is_negated: bool) -> Result<Predicate> {
        let column = self.column(name)?;
        let sign = if is_negated { sign.negated() } else { sign };
        Ok(Predicate::Compare { column, sign, value: self.constant(constant, column)? })
    }

    /// As in Beam, a name may be in any case.
    fn column(&mut self, expression: &Expr) -> Result<usize> {
        let Expr::Identifier(identifier) = expression else { return Err(unsupported(expression)) };
        let name = &identifier.value;
        let columns = self.schema.as_struct().fields();
        let exact = columns.iter().find(|column| column.name == *name);
        let found = exact.or_else(|| columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)));
        let known = columns.iter().map(|column| &column.name);
        self.selection.add(
            found.ok_or_else(|| Error::invalid(format!("the table has no column `{name}`")).suggest(name, known))?,
        )
    }

    /// A constant, in the type of the column that it is compared with.
    fn constant(&self, expression: &Expr, column: usize) -> Result<Value> {
        let Field { name, ty, .. } = &self.selection.fields[column];
        let primitive = self.selection.columns[column].field_type.as_primitive_type();
        let value = match (literal(expression)?, primitive) {
            (Value::Null, _) => return Err(Error::invalid("nothing equals NULL").help("write IS NULL or IS NOT NULL")),
            (_, None) => None,
            (Value::Decimal(number), _) if ty.is_integer() => {
                number.rescale(0).and_then(|whole| Value::integer(whole.units)?.convert(ty).ok())
            }
            (Value::Decimal(number), _) if *ty == Type::Float32 => {
                Some(Value::Float((number.to_float() as f32).into()))
            }
            (Value::Decimal(_), _) if !ty.is_number() => None,
            (Value::String(_), _) if *ty == Type::Bytes => None,
            // These are compared as text, so each must be spelled as a row would have it.
            (value, Some(primitive @ (PrimitiveType::Uuid | PrimitiveType::Time))) => {
                types::literal_of(&value, primitive)
                    .and_then(|literal| types::constant(Some(&literal), &self.selection.columns[column]).ok())
            }
            (value, _) => value.convert(ty).ok(),
        };
        let declared = &self.selection.columns[column].field_type;
        value.ok_or_else(|| {
            Error::invalid(format!("{expression} is not a value of the column `{name}`, which is {declared}"))
        })
    }
}

fn literal(expression: &Expr) -> Result<Value> {
    let plain = match expression {
        Expr::Value(plain) => &plain.value,
        Expr::TypedString(typed) => &typed.value.value,
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if let Value::Decimal(number) = literal(expr)? => {
            return Ok(Value::Decimal(Decimal { units: -number.units, ..number }));
        }
        _ => return Err(unsupported(expression)),
    };
    match plain {
        SqlValue::Number(digits, _) => {
            Decimal::parse(digits).map(Value::Decimal).ok_or_else(|| unsupported(expression))
        }
        SqlValue::SingleQuotedString(text) => Ok(Value::String(text.clone())),
        SqlValue::Boolean(flag) => Ok(Value::Bool(*flag)),
        SqlValue::Null => Ok(Value::Null),
        _ => Err(unsupported(expression)),
    }
}

/// The rows for which a predicate from [`parse`] holds. `fields` describe the `columns`.
pub fn evaluate(predicate: &Predicate, columns: &[ArrayRef], fields: &[Field], rows: usize) -> Result<BooleanBuffer> {
    let is_valid =
        |column: usize| columns[column].nulls().map_or(BooleanBuffer::new_set(rows), |nulls| nulls.inner().clone());
    let compare = |column: usize, sign: Sign, value: &Value| -> Result<BooleanBuffer> {
        let left = in_sql_order(&columns[column]);
        let right = Scalar::new(in_sql_order(&column::from_values(&fields[column].ty, [value.clone()])?));
        let kernel = match sign {
            Sign::Equal => cmp::eq,
            Sign::NotEqual => cmp::neq,
            Sign::Less => cmp::lt,
            Sign::LessOrEqual => cmp::lt_eq,
            Sign::Greater => cmp::gt,
            Sign::GreaterOrEqual => cmp::gt_eq,
        };
        Ok(kernel(&left, &right)?.values() & &is_valid(column))
    };
    let mut kept = BooleanBuffer::new_unset(rows);
    match predicate {
        Predicate::Compare { column, sign, value } => kept = compare(*column, *sign, value)?,
        Predicate::IsNull(column) => kept = !&is_valid(*column),
        Predicate::IsNotNull(column) => kept = is_valid(*column),
        Predicate::In { column, values } => {
            for value in values.iter() {
                kept = &kept | &compare(*column, Sign::Equal, value)?;
            }
        }
        Predicate::Or(parts) => {
            for part in parts {
                kept = &kept | &evaluate(part, columns, fields, rows)?;
            }
        }
        Predicate::And(parts) => {
            kept = BooleanBuffer::new_set(rows);
            for part in parts {
                kept = &kept & &evaluate(part, columns, fields, rows)?;
            }
        }
        Predicate::JoinKeys { .. } => return Err(Error::internal("a filter has a join's keys")),
    }
    Ok(kept)
}

/// Arrow orders floats by their bits. In SQL, the two zeros are equal, and every NaN is greater than all numbers.
fn in_sql_order(values: &ArrayRef) -> ArrayRef {
    let plain = |number: f64| if number.is_nan() { f64::NAN } else { number + 0.0 };
    if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
        return Arc::new(floats.unary::<_, Float64Type>(|number| plain(number.into())));
    }
    match values.as_primitive_opt::<Float64Type>() {
        Some(floats) => Arc::new(floats.unary::<_, Float64Type>(plain)),
        None => values.clone(),
    }
}

/// Sets the flag of each column that a predicate from [`parse`] reads.
pub fn mark_columns(predicate: &Predicate, flags: &mut [bool]) {
    match predicate {
        Predicate::And(parts) | Predicate::Or(parts) => parts.iter().for_each(|part| mark_columns(part, flags)),
        Predicate::Compare { column, .. }
        | Predicate::In { column, .. }
        | Predicate::JoinKeys { column, .. }
        | Predicate::IsNull(column)
        | Predicate::IsNotNull(column) => flags[*column] = true,
    }
}
