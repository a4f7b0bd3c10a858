//! Turns one of the engine's predicates into the library's, by which a scan skips manifests and data files.
//!
//! The result may hold for more rows than the predicate does, but never for fewer. Whatever is in doubt becomes `true`.

use cofferdam_data::row::Value;
use cofferdam_engine::operator::{Predicate, Sign};
use iceberg::expr::{Predicate as Pruning, Reference};
use iceberg::spec::{Datum, NestedFieldRef, PrimitiveType, Schema, TableMetadata};

/// The library looks no further into a longer list.
const MOST_VALUES: usize = 200;

pub struct Pruner<'a> {
    pub metadata: &'a TableMetadata,
    /// That of the snapshot, in which the library looks for names.
    pub schema: &'a Schema,
    /// Those that the predicate's positions stand for.
    pub columns: &'a [NestedFieldRef],
}

impl Pruner<'_> {
    pub fn translate(&self, predicate: &Predicate) -> Pruning {
        self.attempt(predicate).unwrap_or(Pruning::AlwaysTrue)
    }

    fn attempt(&self, predicate: &Predicate) -> Option<Pruning> {
        Some(match predicate {
            // The library's trees are binary, and it walks them by recursion.
            Predicate::And(parts) => {
                parts.iter().take(MOST_VALUES).map(|part| self.translate(part)).fold(Pruning::AlwaysTrue, Pruning::and)
            }
            Predicate::Or(parts) if parts.len() <= MOST_VALUES => {
                parts.iter().map(|part| self.translate(part)).fold(Pruning::AlwaysFalse, Pruning::or)
            }
            Predicate::IsNull(column) => self.reference(*column)?.0.is_null(),
            Predicate::IsNotNull(column) => self.reference(*column)?.0.is_not_null(),
            Predicate::Compare { column, sign, value } => {
                let (reference, ty) = self.reference(*column)?;
                let datum = datum(value, ty)?;
                match sign {
                    Sign::Equal => reference.equal_to(datum),
                    Sign::NotEqual => reference.not_equal_to(datum),
                    Sign::Less => reference.less_than(datum),
                    Sign::LessOrEqual => reference.less_than_or_equal_to(datum),
                    Sign::Greater => reference.greater_than(datum),
                    Sign::GreaterOrEqual => reference.greater_than_or_equal_to(datum),
                }
            }
            Predicate::In { column, values } => {
                let (reference, ty) = self.reference(*column)?;
                let data = values.iter().map(|value| datum(value, ty)).collect::<Option<Vec<_>>>()?;
                match &data[..] {
                    [least, .., greatest] if data.len() > MOST_VALUES => {
                        let above = reference.clone().greater_than_or_equal_to(least.clone());
                        above.and(reference.less_than_or_equal_to(greatest.clone()))
                    }
                    _ => reference.is_in(data),
                }
            }
            Predicate::Or(_) | Predicate::JoinKeys { .. } => return None,
        })
    }

    fn reference(&self, position: usize) -> Option<(Reference, &PrimitiveType)> {
        let column = self.columns.get(position)?;
        // The library cannot compare a bound that was written before its column was widened.
        let versions = self.metadata.schemas_iter().filter_map(|schema| schema.field_by_id(column.id));
        if versions.into_iter().any(|version| version.field_type != column.field_type) {
            return None;
        }
        let name = self.schema.name_by_field_id(column.id)?;
        Some((Reference::new(name), column.field_type.as_primitive_type()?))
    }
}

/// None for a float, whose NaNs lie outside any bounds, and for what Iceberg orders otherwise than we do.
fn datum(value: &Value, ty: &PrimitiveType) -> Option<Datum> {
    use PrimitiveType::*;
    /// The library's sums on an integer or a date overflow near the ends of its range.
    const SAFE_INT: std::ops::Range<i64> = -(1 << 30)..1 << 30;
    const SAFE_LONG: std::ops::Range<i64> = -(1 << 62)..1 << 62;
    /// It also finds the wrong day for some times before 1970. These end with the year 9999.
    const SAFE_DAYS: std::ops::Range<i64> = 1..2_932_897;
    let is_safe_time = |micros: i64| SAFE_DAYS.contains(&micros.div_euclid(cofferdam_data::base::time::DAY));
    Some(match (value, ty) {
        (Value::Bool(flag), Boolean) => Datum::bool(*flag),
        (Value::Int(number), Int) if SAFE_INT.contains(number) => Datum::int(*number as i32),
        (Value::Int(number), Long) if SAFE_LONG.contains(number) => Datum::long(*number),
        (Value::Decimal(number), Decimal { precision, scale }) => {
            let units = number.rescale(*scale as u8)?.units;
            let fits = units.unsigned_abs() + 1 < 10u128.pow(*precision);
            Datum::try_from_bytes(&units.to_be_bytes(), ty.clone()).ok().filter(|_| fits)?
        }
        (Value::Date(days), Date) if SAFE_DAYS.contains(&(*days).into()) => Datum::date(*days),
        (Value::Timestamp(micros), Timestamp) if is_safe_time(*micros) => Datum::timestamp_micros(*micros),
        (Value::Timestamp(micros), Timestamptz) if is_safe_time(*micros) => Datum::timestamptz_micros(*micros),
        (Value::String(text), String) => Datum::string(text),
        _ => return None,
    })
}
