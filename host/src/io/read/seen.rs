//! The types that a reader infers.
//!
//! Each field has a *wide* type, which holds all its values so far, and a *narrow* one, which is that of most values in
//! the sample. The wide one is used unless the pipeline cannot take it.

use std::mem::{Discriminant, discriminant};

use indexmap::IndexMap;

use crate::row::{Field, Inference, Type, Value};

pub struct Seen {
    fields: IndexMap<String, SeenField, hashbrown::DefaultHashBuilder>,
    /// The type of a field whose values share no other.
    mixed: Type,
    pub is_sampling: bool,
    /// How often a wide type has changed since the sample.
    pub widenings: u64,
}

#[derive(Default)]
struct SeenField {
    all: Inference,
    /// Each kind of value. Those that came after the sample have a count of 0.
    kinds: Vec<Kind>,
    is_late: bool,
    /// The first text that is not a code such as `007`, and where it stands.
    odd: Option<(Value, String)>,
}

struct Kind {
    which: Discriminant<Value>,
    count: usize,
    inference: Inference,
    is_number: bool,
    is_fraction: bool,
}

impl Seen {
    /// More fields than this are data, and make the rows open.
    const MAX_FIELDS: usize = 16_384;

    pub fn new(mixed: Type) -> Self {
        Self { fields: IndexMap::default(), mixed, is_sampling: true, widenings: 0 }
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some((index, _, field)) = self.fields.shift_remove_full(old) {
            self.fields.shift_insert(index, new.to_owned(), field);
        }
    }

    pub fn observe(&mut self, name: &str, value: &Value, times: usize, place: &dyn Fn() -> String) {
        let index = match self.fields.get_index_of(name) {
            Some(index) => index,
            None if self.fields.len() > Self::MAX_FIELDS => return,
            None => {
                self.widenings += u64::from(!self.is_sampling);
                self.fields
                    .insert_full(name.to_owned(), SeenField { is_late: !self.is_sampling, ..SeenField::default() })
                    .0
            }
        };
        let before = (!self.is_sampling).then(|| self.wide(&self.fields[index]));
        let (field, which) = (&mut self.fields[index], discriminant(value));
        field.all.observe(value);
        if !value.is_null() && field.kinds.iter().all(|kind| kind.which != which) {
            field.kinds.push(Kind {
                which,
                count: 0,
                inference: Inference::default(),
                is_number: matches!(value, Value::Int(_) | Value::Float(_)),
                is_fraction: matches!(value, Value::Float(_)),
            });
        }
        if field.odd.is_none() && value.as_str().is_some_and(|text| !text.bytes().all(|byte| byte.is_ascii_digit())) {
            field.odd = Some((value.clone(), place()));
        }
        if let Some(kind) = field.kinds.iter_mut().find(|kind| self.is_sampling && kind.which == which) {
            kind.count += times;
            kind.inference.observe(value);
        }
        self.widenings += u64::from(before.is_some_and(|before| before != self.wide(&self.fields[index])));
    }

    /// A field with no value yet is `any`, so that a day without data suits any function.
    fn wide(&self, field: &SeenField) -> Type {
        match &field.all {
            Inference::Scalar(Type::Any) => self.mixed.clone(),
            all => all.clone().finish(),
        }
    }

    /// None for a field that the sample lacks.
    fn narrow(&self, field: &SeenField) -> Option<Type> {
        let usual = field.kinds.iter().rev().filter(|kind| kind.count > 0).max_by_key(|kind| kind.count);
        let numbers: usize = field.kinds.iter().filter(|kind| kind.is_number).map(|kind| kind.count).sum();
        let has_fractions = field.kinds.iter().any(|kind| kind.is_fraction);
        match usual {
            _ if field.is_late => None,
            // Numbers among text stay numbers, and only the text is given up.
            Some(usual) if numbers >= usual.count && self.wide(field) == Type::String => {
                Some(if has_fractions { Type::Float64 } else { Type::Int64 })
            }
            usual => Some(usual.map_or_else(|| self.wide(field), |usual| usual.inference.clone().finish())),
        }
    }

    /// The fields whose two types differ, and whose wide one a pipeline might refuse.
    pub fn choices(&self) -> Vec<String> {
        let is_choice = |field: &SeenField| {
            self.narrow(field).is_none_or(|narrow| ![narrow, Type::Any].contains(&self.wide(field)))
        };
        self.fields.iter().filter(|(_, field)| is_choice(field)).map(|(name, _)| name.clone()).collect()
    }

    pub fn row_type(&self, is_narrowed: impl Fn(&str) -> bool) -> Type {
        let fields = self.fields.iter().filter_map(|(name, field)| {
            Some(Field::new(name, if is_narrowed(name) { self.narrow(field)? } else { self.wide(field) }))
        });
        if (1..=Self::MAX_FIELDS).contains(&self.fields.len()) { Type::Struct(fields.collect()) } else { Type::Any }
    }

    /// For a field that is read as text though most of its values are numbers. Codes such as `007` need no word.
    pub fn warning(&self, name: &str) -> Option<String> {
        let field =
            self.fields.get(name).filter(|field| self.narrow(field).is_some_and(|narrow| narrow.is_number()))?;
        let (value, place) = field.odd.as_ref()?;
        Some(format!(
            "`{name}` is read as text, since {place} has {value} among numbers; to refuse such records, give its type in `schema`"
        ))
    }
}
