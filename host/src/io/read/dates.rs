//! Columns of dates that are not in ISO 8601, and whether their day or their month comes first.

use hashbrown::HashMap;

use crate::base::Result;
use crate::graph::{Node, Settings};
use crate::row::dates::{self, Spelled};

#[derive(Clone, Default)]
struct Evidence {
    values: usize,
    dates: usize,
    /// How many are like `20240131`.
    compact: usize,
    /// A value that could only be read with the month first, and one with the day first.
    orders: [Option<String>; 2],
    ambiguous: Option<String>,
}

impl Evidence {
    /// A column is given up if so many values are mostly not dates.
    const PATIENCE: usize = 1000;

    fn is_of_dates(&self) -> bool {
        2 * self.dates > self.values
    }

    fn observe(&mut self, text: &str) {
        self.values += 1;
        self.compact += usize::from(dates::expand(text).is_some());
        match dates::respell(text, None) {
            Some(Spelled::Ambiguous) => _ = self.ambiguous.get_or_insert_with(|| text.to_owned()),
            Some(Spelled::Iso(_, Some(day_first))) => {
                self.orders[usize::from(day_first)].get_or_insert_with(|| text.to_owned());
            }
            Some(Spelled::Iso(_, None)) => {}
            None => return,
        }
        self.dates += 1;
    }
}

#[derive(Clone)]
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
    /// Whether a number of eight digits is a date, and not a count of seconds.
    pub is_compact: bool,
}

impl DateColumns {
    pub const KEY: &str = "dayfirst";

    pub fn new(settings: Settings<'_>) -> Result<Self> {
        Ok(Self { day_first: settings.read(Self::KEY, Node::boolean)?, columns: HashMap::new() })
    }

    pub fn observe(&mut self, column: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        let evidence = self.columns.entry_ref(column).or_default();
        for text in texts {
            if evidence.values >= Evidence::PATIENCE && !evidence.is_of_dates() {
                return;
            }
            evidence.observe(text.as_ref());
        }
    }

    pub fn reading(&self, column: &str) -> DateReading {
        let Some(evidence) = self.columns.get(column) else {
            return DateReading { day_first: self.day_first, is_certain: false, is_compact: false };
        };
        let (shown, is_clear) = match &evidence.orders {
            [None, None] => (None, evidence.ambiguous.is_none()),
            [Some(_), Some(_)] => (None, false),
            [month_first, _] => (Some(month_first.is_none()), true),
        };
        let is_certain = evidence.is_of_dates() && (is_clear || self.day_first.is_some());
        DateReading {
            day_first: self.day_first.or(shown),
            is_certain,
            is_compact: 2 * evidence.compact > evidence.values,
        }
    }

    /// For a column that stays as it is written, because its order cannot be told.
    pub fn warning(&self, column: &str) -> Option<String> {
        let evidence = self.columns.get(column).filter(|own| own.is_of_dates() && !self.reading(column).is_certain)?;
        let cause = match &evidence.orders {
            [Some(one), Some(other)] => format!("{one:?} has the month first and {other:?} the day"),
            _ => format!("in {:?}, {}", evidence.ambiguous.as_ref()?, dates::AMBIGUITY),
        };
        Some(format!("`{column}` is kept as it is written, since {cause}"))
    }
}

impl DateReading {
    /// None for what is no date, or is in ISO 8601 already. A date whose order is in doubt is refused.
    pub fn to_iso(self, text: &str) -> Result<Option<String>, String> {
        match dates::respell(text, self.day_first) {
            Some(Spelled::Iso(iso, _)) => Ok(Some(iso)),
            Some(Spelled::Ambiguous) => Err(format!("in {text:?}, {}", dates::AMBIGUITY)),
            None if self.day_first.is_some() && dates::respell(text, None).is_some() => {
                let first = if self.day_first == Some(true) { "day" } else { "month" };
                Err(format!("{text:?} is no date if the {first} comes first; `dayfirst` sets the order"))
            }
            None => Ok(None),
        }
    }
}
