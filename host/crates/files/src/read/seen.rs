//! The columns that a reader has seen in its files, each with its [`Evidence`].

use cofferdam_data::row::{Field, Type};
use cofferdam_engine::transforms::Preference;
use indexmap::IndexMap;

use super::column::ColumnReading;
use super::conventions::Conventions;
use super::evidence::Evidence;

pub struct Seen {
    columns: IndexMap<String, Evidence, hashbrown::DefaultHashBuilder>,
    conventions: Conventions,
    /// The type of a column whose values share no other.
    mixed: Type,
    is_sampling: bool,
    /// How many of the columns the sample had.
    sampled: usize,
    /// How often the reading of a column has changed since the sample.
    pub widenings: u64,
}

impl Seen {
    /// More columns than this are data, and make the rows open.
    const MAX_COLUMNS: usize = 16_384;

    pub fn new(conventions: Conventions, mixed: Type) -> Self {
        Self { columns: IndexMap::default(), conventions, mixed, is_sampling: true, sampled: 0, widenings: 0 }
    }

    pub fn end_sample(&mut self) {
        self.sampled = self.columns.len();
        self.is_sampling = false;
        for evidence in self.columns.values_mut() {
            evidence.is_sampling = false;
        }
    }

    /// For a scan, which will find them again in the records' order. A job's threads have found them in any order.
    pub fn forget_late_columns(&mut self) {
        self.columns.truncate(self.sampled);
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.contains_key(name)
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some((index, _, evidence)) = self.columns.shift_remove_full(old) {
            self.columns.shift_insert(index, new.to_owned(), evidence);
        }
    }

    fn no_evidence(&self, name: &str) -> Evidence {
        Evidence::new(self.conventions.of(name), self.mixed.clone(), self.is_sampling)
    }

    /// Lets `observe` add to the evidence of a column, which may be a new one.
    pub fn update(&mut self, name: &str, observe: impl FnOnce(&mut Evidence)) {
        let index = match self.columns.get_index_of(name) {
            Some(index) => index,
            None if self.columns.len() > Self::MAX_COLUMNS => return,
            None => {
                self.widenings += u64::from(!self.is_sampling);
                self.columns.insert_full(name.to_owned(), self.no_evidence(name)).0
            }
        };
        let evidence = &mut self.columns[index];
        let before = (!self.is_sampling).then(|| evidence.verdict());
        observe(evidence);
        self.widenings += u64::from(before.is_some_and(|before| before != evidence.verdict()));
    }

    /// The columns whose two types differ, and whose wide one a pipeline might refuse.
    pub fn choices(&self) -> Vec<String> {
        let is_choice = |evidence: &Evidence| {
            evidence.narrow().is_none_or(|narrow| ![narrow, Type::Any].contains(&evidence.wide()))
        };
        self.columns.iter().filter(|(_, evidence)| is_choice(evidence)).map(|(name, _)| name.clone()).collect()
    }

    pub fn reading(&self, name: &str, preference: Preference) -> ColumnReading {
        let evidence = self.columns.get(name).cloned().unwrap_or_else(|| self.no_evidence(name));
        ColumnReading { evidence, preference }
    }

    /// `reader` is the reader's position in the graph.
    pub fn row_type(&self, reader: usize, preference: &dyn Fn(&str) -> Preference) -> Type {
        if !(1..=Self::MAX_COLUMNS).contains(&self.columns.len()) {
            return Type::Any;
        }
        let fields = self.columns.keys().filter_map(|name| {
            let reading = self.reading(name, preference(name));
            let origins = reading.origin(reader, name).into_iter().collect();
            Some(Field::new(name, reading.inferred_type()?).with_origins(origins))
        });
        Type::Struct(fields.collect())
    }

    /// Whether records beyond the sample could make numbers or dates of some text.
    pub fn has_open_questions(&self) -> bool {
        self.columns.values().any(|evidence| evidence.wide() == Type::String && evidence.may_change())
    }

    /// Why some columns of numbers can only be read as text.
    pub fn doubts(&self) -> Vec<String> {
        let stuck = self.columns.iter().filter(|(_, evidence)| evidence.narrow() == Some(Type::String));
        stuck
            .filter_map(|(name, evidence)| {
                Some(format!("`{name}` is read as text, since {}", evidence.number_doubt()?))
            })
            .collect()
    }
}
