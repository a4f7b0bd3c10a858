//! An estimate is a guess at how many rows a collection has. It decides which side of a join is built, and in what order
//! several are joined. A wrong one costs time, and never changes a result.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_data::row::{Schema, Value};
use serde::{Deserialize, Serialize};

use super::{Predicate, Sign};

/// The shares of rows that are taken to pass a test of which nothing is known.
const EQUAL_SHARE: f64 = 0.1;
const UNKNOWN_SHARE: f64 = 0.4;

/// What each source's estimate was, by the name of its transform.
pub type SourceEstimates = BTreeMap<String, Option<Estimate>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub rows: f64,
    /// By the field's name.
    pub columns: Arc<BTreeMap<String, ColumnEstimate>>,
}

/// A column as its source has it, before any filter. The numbers are finite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnEstimate {
    pub distinct: Option<f64>,
    /// Its least and greatest values, as [`ColumnEstimate::number`] gives them.
    pub range: Option<(f64, f64)>,
}

impl ColumnEstimate {
    /// A number as it is, a date in days, and a timestamp in microseconds.
    pub fn number(value: &Value) -> Option<f64> {
        match value {
            Value::Date(days) => Some(f64::from(*days)),
            Value::Timestamp(micros) => Some(*micros as f64),
            other => other.as_float().filter(|number| number.is_finite()),
        }
    }
}

impl Estimate {
    pub fn of_rows(rows: f64) -> Self {
        Self { rows, columns: Arc::default() }
    }

    pub fn with_rows(&self, rows: f64) -> Self {
        Self { rows, columns: self.columns.clone() }
    }

    pub fn distinct(&self, field: &str) -> Option<f64> {
        self.columns.get(field)?.distinct
    }

    /// The same rows with other fields, each given as its new name and its old one.
    pub fn renamed<'a>(&self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let columns = fields.into_iter().filter_map(|(new, old)| Some((new.to_owned(), *self.columns.get(old)?)));
        Self { rows: self.rows, columns: Arc::new(columns.collect()) }
    }

    /// The rows of `schema` that a filter keeps. One that the predicate says nothing of is still taken to drop some.
    pub fn filtered(&self, keeps: &Predicate, schema: &Schema) -> Self {
        let share = if keeps.is_always() { UNKNOWN_SHARE } else { self.share(keeps, schema) };
        self.with_rows((self.rows * share).max(1.0))
    }

    /// The groups that these fields make.
    pub fn grouped<'a>(&self, key: impl IntoIterator<Item = &'a str>) -> Self {
        let groups: f64 =
            key.into_iter().map(|field| self.distinct(field).unwrap_or(self.rows * EQUAL_SHARE)).product();
        self.with_rows(groups.min(self.rows).max(1.0))
    }

    /// The pairs whose `keys` are equal. Each key is a field of `left` and one of `right`.
    pub fn joined(left: &Self, right: &Self, keys: &[(&str, &str)]) -> Self {
        let smaller = left.rows.min(right.rows);
        let larger = left.rows.max(right.rows);
        // A key usually refers to the rows of one table, which is then the side that has fewer possible values.
        let distinct = keys.iter().map(|(of_left, of_right)| {
            let known = [left.distinct(of_left), right.distinct(of_right)].into_iter().flatten();
            known.reduce(f64::min).unwrap_or(smaller).max(1.0)
        });
        // The fields of one key are seldom independent.
        let combinations = distinct.clone().product::<f64>().min(larger).max(distinct.fold(1.0, f64::max));
        let columns = right.columns.iter().chain(left.columns.iter()).map(|(name, column)| (name.clone(), *column));
        Self { rows: (smaller * larger / combinations).max(1.0), columns: Arc::new(columns.collect()) }
    }

    fn share(&self, predicate: &Predicate, schema: &Schema) -> f64 {
        let of = |column: usize| schema.names().nth(column).and_then(|name| self.columns.get(name));
        let equal =
            |column| of(column).and_then(|column| column.distinct).map_or(EQUAL_SHARE, |all| 1.0 / all.max(1.0));
        let has_range = |column| of(column).is_some_and(|column| column.range.is_some());
        let share = match predicate {
            Predicate::And(parts) => {
                // Two bounds on one column cut its two ends off, and so are not independent.
                let mut bounded = BTreeMap::<usize, f64>::new();
                let mut others = 1.0;
                for part in parts {
                    match part {
                        Predicate::Compare { column, sign, .. } if *sign != Sign::Equal && has_range(*column) => {
                            *bounded.entry(*column).or_insert(1.0) -= 1.0 - self.share(part, schema);
                        }
                        _ => others *= self.share(part, schema),
                    }
                }
                others * bounded.values().map(|share| share.max(0.0)).product::<f64>()
            }
            Predicate::Or(parts) => parts.iter().map(|part| self.share(part, schema)).sum(),
            Predicate::In { column, values } => values.len() as f64 * equal(*column),
            Predicate::IsNull(_) => EQUAL_SHARE,
            Predicate::IsNotNull(_) | Predicate::JoinKeys { .. } => 1.0,
            Predicate::Compare { column, sign: Sign::Equal, .. } => equal(*column),
            Predicate::Compare { column, sign: Sign::NotEqual, .. } => 1.0 - equal(*column),
            Predicate::Compare { column, sign, value } => {
                match (of(*column).and_then(|column| column.range), ColumnEstimate::number(value)) {
                    (Some((least, greatest)), Some(value)) if least < greatest => {
                        let below = (value - least) / (greatest - least);
                        if matches!(sign, Sign::Less | Sign::LessOrEqual) { below } else { 1.0 - below }
                    }
                    _ => UNKNOWN_SHARE,
                }
            }
        };
        share.clamp(0.0, 1.0)
    }
}
