//! Columns of dates that are not in ISO 8601, and whether their day or their month comes first.

use std::collections::HashMap;

use crate::base::Result;
use crate::graph::{Node, Settings};
use crate::row::dates::{self, Spelled};

#[derive(Default)]
struct Evidence {
    values: usize,
    dates: usize,
    /// Whether a value could only be read with the month first, and with the day first.
    orders: [bool; 2],
    ambiguous: Option<String>,
}

pub struct DateColumns {
    day_first: Option<bool>,
    columns: HashMap<String, Evidence>,
}

/// How to read the dates of one column.
#[derive(Clone, Copy)]
pub struct DateReading {
    day_first: Option<bool>,
    /// Whether they are rewritten even as text.
    pub is_certain: bool,
}

impl DateColumns {
    pub const KEY: &str = "dayfirst";

    pub fn new(settings: Settings<'_>) -> Result<Self> {
        Ok(Self { day_first: settings.read(Self::KEY, Node::boolean)?, columns: HashMap::new() })
    }

    pub fn observe(&mut self, column: &str, text: &str) {
        if !self.columns.contains_key(column) {
            self.columns.insert(column.to_owned(), Evidence::default());
        }
        let Some(evidence) = self.columns.get_mut(column) else { return };
        evidence.values += 1;
        match dates::respell(text, None) {
            Some(Spelled::Ambiguous) => _ = evidence.ambiguous.get_or_insert_with(|| text.to_owned()),
            Some(Spelled::Iso(_, day_first)) => {
                day_first.into_iter().for_each(|order| evidence.orders[usize::from(order)] = true)
            }
            None => return,
        }
        evidence.dates += 1;
    }

    pub fn reading(&self, column: &str) -> DateReading {
        let Some(evidence) = self.columns.get(column) else {
            return DateReading { day_first: self.day_first, is_certain: false };
        };
        let [month_first, day_first] = evidence.orders;
        let day_first = self.day_first.or((month_first != day_first).then_some(day_first));
        DateReading {
            day_first,
            is_certain: 2 * evidence.dates > evidence.values && (day_first.is_some() || evidence.ambiguous.is_none()),
        }
    }

    /// For a column that stays as it is written, because its order cannot be told.
    pub fn warning(&self, column: &str) -> Option<String> {
        let evidence = self.columns.get(column).filter(|evidence| 2 * evidence.dates > evidence.values)?;
        let example = evidence.ambiguous.as_ref().filter(|_| !self.reading(column).is_certain)?;
        Some(format!("`{column}` is kept as it is written, since in {example:?}, {}", dates::AMBIGUITY))
    }
}

impl DateReading {
    pub fn to_iso(self, text: &str) -> Option<String> {
        match dates::respell(text, self.day_first)? {
            Spelled::Iso(iso, _) => Some(iso),
            Spelled::Ambiguous => None,
        }
    }
}
