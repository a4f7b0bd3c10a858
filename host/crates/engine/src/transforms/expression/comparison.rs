//! Two operands compared. Types that have no order between them are refused before the job starts.
//!
//! With an operand of type `any`, ordering two kinds of value fails the row. `==` and `!=` always have an answer, so an
//! audit looks for the mistake there: that in no row were the two of the same kind.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use cofferdam_data::base::{Error, Result, Span};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::dates::WrittenDate;
use cofferdam_data::row::{Batch, Type, Value, column};

use super::generic::Generic;
use crate::operator::{Predicate, Sign};
use crate::transforms::audit::{self, Audit, Evidence, Moment};
use crate::transforms::origins;

/// Longer signs come first, so that `<=` is not read as `<`.
pub const SIGNS: [(&str, Sign); 6] = [
    ("==", Sign::Equal),
    ("!=", Sign::NotEqual),
    ("<=", Sign::LessOrEqual),
    (">=", Sign::GreaterOrEqual),
    ("<", Sign::Less),
    (">", Sign::Greater),
];

#[derive(Clone)]
pub struct Comparison {
    pub operands: [Generic; 2],
    sign: Sign,
    span: Span,
}

impl Comparison {
    pub fn new(mut left: Generic, sign: Sign, mut right: Generic, span: Span) -> Result<Self> {
        adapt(&mut left, right.ty());
        adapt(&mut right, left.ty());
        let comparison = Self { operands: [left, right], sign, span };
        let [left, right] = comparison.operands.each_ref().map(Generic::ty);
        if !left.can_equal(right) {
            return Err(Error::invalid(format!("`{}` cannot compare {left} with {right}", comparison.spelling())));
        }
        comparison.check_spellings()?;
        Ok(comparison)
    }

    /// Refuses an answer that would depend on how a reader's file spells its numbers or dates.
    fn check_spellings(&self) -> Result<()> {
        match &self.operands {
            [Generic::Field(left), Generic::Field(right)] if !self.is_equality() => {
                origins::check_order(&left.origins.unite(&right.origins))
            }
            [Generic::Field(field), Generic::Literal(Value::String(text), _)]
            | [Generic::Literal(Value::String(text), _), Generic::Field(field)] => {
                if !self.is_equality() && WrittenDate::parse(text).is_some() {
                    origins::check_order(&field.origins)?;
                }
                origins::check_literal(&field.origins, text)
            }
            _ => Ok(()),
        }
    }

    pub fn needs_audit(&self) -> bool {
        self.is_equality() && self.operands.iter().any(|operand| operand.ty().has_any()) && !self.is_null_test()
    }

    /// As [`Expression::outcomes`](super::Expression::outcomes).
    pub fn outcomes(&self) -> (Predicate, Predicate) {
        let unknown = (Predicate::ALWAYS, Predicate::ALWAYS);
        let (field, sign, value) = match &self.operands {
            [Generic::Field(field), Generic::Literal(value, _)] => (field, self.sign, value.clone()),
            [Generic::Literal(value, _), Generic::Field(field)] => (field, self.sign.flipped(), value.clone()),
            _ => return unknown,
        };
        let Some(column) = field.position().filter(|_| !field.ty.has_any()) else { return unknown };
        match (sign, value.is_null()) {
            (Sign::Equal, true) => (Predicate::IsNull(column), Predicate::NEVER),
            (Sign::NotEqual, true) => (Predicate::IsNotNull(column), Predicate::NEVER),
            (_, true) => unknown,
            (Sign::Equal, _) => (Predicate::Compare { column, sign, value }, Predicate::NEVER),
            (Sign::NotEqual, _) => {
                let differs = Predicate::Compare { column, sign, value };
                (Predicate::any([differs, Predicate::IsNull(column)]), Predicate::NEVER)
            }
            _ => (Predicate::Compare { column, sign, value }, Predicate::IsNull(column)),
        }
    }

    pub fn evaluate(&self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        let (left, right, mut failures) = self.columns(batch)?;
        if let Some(answers) = self.of_columns(&left, &right).filter(|_| failures.is_empty()) {
            return Ok((Arc::new(BooleanArray::new(answers, None)), failures));
        }
        let mut unordered = Failures::new();
        let answers = (0..batch.rows as u32).map(|row| {
            if failures.binary_search_by_key(&row, |(failed, _)| *failed).is_ok() {
                return None;
            }
            let (a, b) = self.pair(&left, &right, row as usize);
            if !self.is_equality() && (a.kind() != b.kind() || a.is_null()) {
                unordered.push((row, Failure::invalid(format!("`{}` cannot compare {a} with {b}", self.spelling()))));
                return None;
            }
            let is_nan = [&a, &b].iter().any(|value| matches!(value, Value::Float(number) if number.is_nan()));
            Some(self.holds((!is_nan).then(|| a.compare(&b))))
        });
        let answers = answers.collect::<BooleanArray>();
        merge_failures(&mut failures, unordered);
        Ok((Arc::new(answers), failures))
    }

    /// The answers for columns of one plain type, unless a row fails.
    fn of_columns(&self, left: &ArrayRef, right: &ArrayRef) -> Option<BooleanBuffer> {
        let present = |values: &ArrayRef| {
            values.nulls().map_or_else(|| BooleanBuffer::new_set(values.len()), |nulls| nulls.inner().clone())
        };
        let answers = match left.data_type() {
            ty if *ty != DataType::LargeBinary && right.null_count() == right.len() => {
                BooleanBuffer::new_unset(left.len())
            }
            ty if ty != right.data_type() => return None,
            DataType::Int32 => self.of_numbers::<Int32Type>(left, right),
            DataType::Int64 => self.of_numbers::<Int64Type>(left, right),
            DataType::Float64 => self.of_numbers::<Float64Type>(left, right),
            DataType::Decimal128(..) => self.of_numbers::<Decimal128Type>(left, right),
            DataType::Date32 => self.of_numbers::<Date32Type>(left, right),
            DataType::Timestamp(..) => self.of_numbers::<TimestampMicrosecondType>(left, right),
            DataType::Utf8 => {
                let [a, b] = [left, right].map(AsArray::as_string::<i32>);
                BooleanBuffer::collect_bool(a.len(), |row| self.holds(Some(a.value(row).cmp(b.value(row)))))
            }
            _ => return None,
        };
        if left.null_count() + right.null_count() == 0 {
            return Some(answers);
        }
        let [left, right] = [left, right].map(present);
        match self.sign {
            Sign::Equal => Some(&(&answers & &(&left & &right)) | &!&(&left | &right)),
            Sign::NotEqual => Some(&(&answers & &(&left & &right)) | &(&left ^ &right)),
            _ => None,
        }
    }

    fn of_numbers<T: ArrowPrimitiveType>(&self, left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
        let [a, b] = [left, right].map(|values| values.as_primitive::<T>().values());
        BooleanBuffer::collect_bool(a.len(), |row| self.holds(a[row].partial_cmp(&b[row])))
    }

    /// The answer for two values in this order. NaN has none, and differs from everything.
    #[inline]
    fn holds(&self, order: Option<Ordering>) -> bool {
        order.map_or(self.sign == Sign::NotEqual, |order| match self.sign {
            Sign::Equal => order.is_eq(),
            Sign::NotEqual => order.is_ne(),
            Sign::Less => order.is_lt(),
            Sign::LessOrEqual => order.is_le(),
            Sign::Greater => order.is_gt(),
            Sign::GreaterOrEqual => order.is_ge(),
        })
    }

    fn spelling(&self) -> &'static str {
        SIGNS.iter().find(|(_, sign)| *sign == self.sign).map_or("", |(spelling, _)| spelling)
    }

    fn is_equality(&self) -> bool {
        matches!(self.sign, Sign::Equal | Sign::NotEqual)
    }

    fn is_null_test(&self) -> bool {
        self.operands.iter().any(|operand| matches!(operand, Generic::Literal(Value::Null, _)))
    }

    /// The two operands' values, and the rows that failed in either.
    fn columns(&self, batch: &Batch) -> Result<(ArrayRef, ArrayRef, Failures)> {
        let (left, mut failures) = self.operands[0].evaluate(batch)?;
        let (right, failed) = self.operands[1].evaluate(batch)?;
        merge_failures(&mut failures, failed);
        Ok((left, right, failures))
    }

    /// One row's two values.
    fn pair(&self, left: &ArrayRef, right: &ArrayRef, row: usize) -> (Value, Value) {
        let a = column::value_at(left, row);
        let b = column::value_at(right, row);
        let a = as_time_like(&self.operands[0], &b).unwrap_or(a);
        let b = as_time_like(&self.operands[1], &a).unwrap_or(b);
        (a, b)
    }

    /// Whether it compares with a word such as `'n/a'`, which no other kind of value would be spelled as. Some rows of
    /// a field may well hold that, and none of today's.
    fn has_marker(&self) -> bool {
        let is_value =
            |text: &str| [Type::Float64, Type::Bool, Type::Timestamp].iter().any(|ty| Value::parse(text, ty).is_ok());
        self.operands
            .iter()
            .any(|operand| matches!(operand, Generic::Literal(Value::String(text), _) if !is_value(text)))
    }
}

impl Audit for Comparison {
    fn subjects(&self) -> usize {
        2
    }

    fn observe(&self, batch: &Batch, evidence: &mut [Evidence]) -> Result<()> {
        let (left, right, _) = self.columns(batch)?;
        let pairs = (0..batch.rows).map(|row| self.pair(&left, &right, row));
        for (a, b) in pairs.filter(|(a, b)| !a.is_null() && !b.is_null()) {
            if audit::can_be_equal(&a, &b) {
                evidence[0].is_cleared = true;
                break;
            }
            evidence[0].rows += 1;
            evidence[0].add(audit::kind_of(a));
            evidence[1].add(audit::kind_of(b));
        }
        Ok(())
    }

    fn judge(&self, evidence: &[Evidence], moment: Moment) -> Result<Option<String>> {
        if evidence[0].rows == 0 || !moment.has_seen_enough(evidence[0].rows) {
            return Ok(None);
        }
        let [left, right] = [0, 1].map(|side| audit::describe_kinds(&evidence[side].seen));
        let cause = format!("`{}` has only compared {left} with {right}, which are never equal", self.spelling());
        let has_seen_all = moment.is_finished && !moment.is_resumed && !(moment.is_stream && moment.is_draining);
        if has_seen_all && !self.has_marker() {
            return Err(Error::failed(cause)
                .at(self.span)
                .help("a literal in quotes is a string, and `5` is not `'5'`"));
        }
        Ok(Some(cause))
    }
}

/// Reads a literal as the time, the date or the type of number that it is compared with, if it is one.
fn adapt(operand: &mut Generic, other: &Type) {
    if let Generic::Literal(value, ty) = &*operand
        && (matches!(other, Type::Timestamp | Type::Date | Type::Float32) || (other.is_number() && ty.is_number()))
        && let Ok(adapted) = value.clone().convert(other)
        && (!other.is_number() || *other == Type::Float32 || adapted.compare(value).is_eq())
    {
        *operand = Generic::Literal(adapted, other.clone());
    }
}

/// As [`adapt`], for a time or a date that turns up in a field of type `any`.
fn as_time_like(operand: &Generic, other: &Value) -> Option<Value> {
    match (operand, other) {
        (Generic::Literal(value, ty), Value::Timestamp(_)) if *ty != Type::Timestamp => {
            value.clone().convert(&Type::Timestamp).ok()
        }
        (Generic::Literal(value, ty), Value::Date(_)) if *ty != Type::Date => value.clone().convert(&Type::Date).ok(),
        _ => None,
    }
}
