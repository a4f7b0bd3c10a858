//! A predicate says which rows later steps can use, in terms simple enough for a reader to check against a file's
//! statistics, or to put in a query.
//!
//! It is only ever a hint. The steps that gave it still test each row, so any part of it may be taken as true.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use cofferdam_data::row::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Sign {
    /// The sign that says the same with its operands swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    /// The sign that says the opposite of values that are not null.
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }
}

/// A condition on a row. A column is a position in the rows' schema.
#[derive(Clone, Debug)]
pub enum Predicate {
    /// False for null. Text compares by its bytes, and numbers by their values.
    Compare {
        column: usize,
        sign: Sign,
        value: Value,
    },
    /// The values are in the order of [`Value::compare`], and none is null.
    In {
        column: usize,
        values: Arc<[Value]>,
    },
    IsNull(usize),
    IsNotNull(usize),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    /// The column has one of a join's keys. Those are known once its table is built, as a predicate on column 0.
    JoinKeys {
        column: usize,
        keys: Arc<OnceLock<Predicate>>,
    },
}

/// What statistics say of a column in some rows. The bounds need not be among its values.
#[derive(Clone, Debug)]
pub struct ColumnRange {
    pub least: Option<Value>,
    pub greatest: Option<Value>,
    pub may_have_nulls: bool,
    pub may_have_values: bool,
}

impl Predicate {
    pub const ALWAYS: Self = Self::And(Vec::new());
    pub const NEVER: Self = Self::Or(Vec::new());

    pub fn is_always(&self) -> bool {
        matches!(self, Self::And(parts) if parts.is_empty())
    }

    pub fn is_never(&self) -> bool {
        matches!(self, Self::Or(parts) if parts.is_empty())
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Vec::new();
        for part in parts {
            match part {
                part if part.is_never() => return part,
                Self::And(inner) => all.extend(inner),
                part => all.push(part),
            }
        }
        <[Self; 1]>::try_from(all).map_or_else(Self::And, |[only]| only)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut any = Vec::new();
        for part in parts {
            match part {
                part if part.is_always() => return part,
                Self::Or(inner) => any.extend(inner),
                part => any.push(part),
            }
        }
        <[Self; 1]>::try_from(any).map_or_else(Self::Or, |[only]| only)
    }

    /// The column equals one of `values`. A null among them equals nothing.
    pub fn one_of(column: usize, values: impl IntoIterator<Item = Value>) -> Self {
        let mut values: Vec<Value> = values.into_iter().filter(|value| !value.is_null()).collect();
        values.sort_by(Value::compare);
        values.dedup();
        if values.is_empty() { Self::NEVER } else { Self::In { column, values: values.into() } }
    }

    /// The same, with no [`JoinKeys`](Self::JoinKeys). Those that are not yet known allow any row.
    pub fn resolved(&self) -> Self {
        match self {
            Self::And(parts) => Self::all(parts.iter().map(Self::resolved)),
            Self::Or(parts) => Self::any(parts.iter().map(Self::resolved)),
            Self::JoinKeys { column, keys } => keys.get().map_or(Self::ALWAYS, |keys| keys.moved(&|_| Some(*column))),
            leaf => leaf.clone(),
        }
    }

    /// The same condition on rows whose columns are elsewhere. A part whose column has no place there allows any row.
    pub fn moved(&self, place: &dyn Fn(usize) -> Option<usize>) -> Self {
        let moved = match self {
            Self::And(parts) => Some(Self::all(parts.iter().map(|part| part.moved(place)))),
            Self::Or(parts) => Some(Self::any(parts.iter().map(|part| part.moved(place)))),
            Self::Compare { column, sign, value } => {
                place(*column).map(|column| Self::Compare { column, sign: *sign, value: value.clone() })
            }
            Self::In { column, values } => place(*column).map(|column| Self::In { column, values: values.clone() }),
            Self::IsNull(column) => place(*column).map(Self::IsNull),
            Self::IsNotNull(column) => place(*column).map(Self::IsNotNull),
            Self::JoinKeys { column, keys } => {
                place(*column).map(|column| Self::JoinKeys { column, keys: keys.clone() })
            }
        };
        moved.unwrap_or(Self::ALWAYS)
    }

    /// How many conditions on single columns it has.
    pub fn size(&self) -> usize {
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().map(Self::size).sum(),
            _ => 1,
        }
    }

    /// False only if it holds for no row whose columns are within these ranges.
    pub fn may_hold(&self, range_of: &dyn Fn(usize) -> Option<ColumnRange>) -> bool {
        match self {
            Self::And(parts) => parts.iter().all(|part| part.may_hold(range_of)),
            Self::Or(parts) => parts.iter().any(|part| part.may_hold(range_of)),
            Self::JoinKeys { .. } => self.resolved().may_hold(range_of),
            Self::IsNull(column) => range_of(*column).is_none_or(|range| range.may_have_nulls),
            Self::IsNotNull(column) => range_of(*column).is_none_or(|range| range.may_have_values),
            Self::Compare { column, sign, value } => range_of(*column).is_none_or(|range| range.may_have(*sign, value)),
            Self::In { column, values } => {
                range_of(*column).is_none_or(|range| values.iter().any(|value| range.may_have(Sign::Equal, value)))
            }
        }
    }
}

impl ColumnRange {
    /// For a column that has this value in every row.
    pub fn only(value: Value) -> Self {
        let is_null = value.is_null();
        let bound = (!is_null).then_some(value);
        Self { least: bound.clone(), greatest: bound, may_have_nulls: is_null, may_have_values: !is_null }
    }

    fn may_have(&self, sign: Sign, value: &Value) -> bool {
        let least = self.least.as_ref().and_then(|least| compare(least, value)).unwrap_or(Ordering::Less);
        let greatest = self.greatest.as_ref().and_then(|most| compare(most, value)).unwrap_or(Ordering::Greater);
        self.may_have_values
            && match sign {
                Sign::Equal => least.is_le() && greatest.is_ge(),
                Sign::NotEqual => least.is_ne() || greatest.is_ne(),
                Sign::Less => least.is_lt(),
                Sign::LessOrEqual => least.is_le(),
                Sign::Greater => greatest.is_gt(),
                Sign::GreaterOrEqual => greatest.is_ge(),
            }
    }
}

/// None for values of two kinds. None for floats too, since languages differ on NaN and on how a float meets a large integer.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    let has_float = matches!(a, Value::Float(_)) || matches!(b, Value::Float(_));
    (a.kind() == b.kind() && !has_float).then(|| a.compare(b))
}

/// What a step does with each row of its one input, as far as that lets a reader leave rows out.
#[derive(Clone, Debug)]
pub struct Passage {
    /// True for every input row that gives output.
    pub keeps: Predicate,
    /// True for every input row that may fail, or reach a function.
    pub fails: Predicate,
    /// For each output column, the input column that it is, unchanged.
    pub columns: Vec<Option<usize>>,
}

impl Passage {
    /// For a step that passes on rows of `width` columns as they are.
    pub fn filter(keeps: Predicate, fails: Predicate, width: usize) -> Self {
        Self { keeps, fails, columns: (0..width).map(Some).collect() }
    }

    pub fn mapping(columns: Vec<Option<usize>>, fails: Predicate) -> Self {
        Self { keeps: Predicate::ALWAYS, fails, columns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNS: [Sign; 6] =
        [Sign::Equal, Sign::NotEqual, Sign::Less, Sign::LessOrEqual, Sign::Greater, Sign::GreaterOrEqual];

    fn holds(sign: Sign, a: i64, b: i64) -> bool {
        [a == b, a != b, a < b, a <= b, a > b, a >= b][sign as usize]
    }

    #[test]
    fn a_range_is_ruled_out_exactly_if_none_of_its_values_passes() {
        for sign in SIGNS {
            for (least, greatest) in [(0, 1), (1, 2), (2, 2), (1, 3), (2, 3), (3, 4)] {
                let range =
                    ColumnRange { greatest: Some(Value::Int(greatest)), ..ColumnRange::only(Value::Int(least)) };
                let predicate = Predicate::Compare { column: 0, sign, value: Value::Int(2) };
                let passes = (least..=greatest).any(|number| holds(sign, number, 2));
                assert_eq!(predicate.may_hold(&|_| Some(range.clone())), passes, "{sign:?} in {least}..={greatest}");
                assert_eq!(holds(sign.flipped(), 2, least), holds(sign, least, 2));
                assert_ne!(holds(sign.negated(), least, 2), holds(sign, least, 2));
            }
        }
    }

    #[test]
    fn values_that_have_no_sure_order_rule_nothing_out() {
        for sign in SIGNS {
            for (own, value) in [(Value::Date(1), Value::Timestamp(5)), (Value::Int(1), Value::Float(f64::NAN))] {
                let predicate = Predicate::Compare { column: 0, sign, value };
                assert!(predicate.may_hold(&|_| Some(ColumnRange::only(own.clone()))));
            }
        }
    }

    #[test]
    fn join_keys_allow_any_row_until_they_are_known() {
        let keys = Arc::new(OnceLock::new());
        let predicate = Predicate::JoinKeys { column: 3, keys: Arc::clone(&keys) };
        let passes = |key| predicate.may_hold(&|column| (column == 3).then(|| ColumnRange::only(Value::Int(key))));
        assert!(passes(1) && passes(2));
        keys.set(Predicate::one_of(0, [Value::Int(2), Value::Null])).unwrap();
        assert!(!passes(1) && passes(2));
    }
}
