//! Keys of several inputs that can never be equal, such as numbers and strings. Typed ones are refused before the job
//! starts. For those of type `any`, an audit compares the kinds of value that each input turns out to have.

use arrow_array::cast::AsArray;
use cofferdam_data::base::{Error, Result, Span};
use cofferdam_data::row::{Batch, Field, Schema, Type, Value, column};

use super::{Audit, Evidence, Moment};
use crate::operator::Collection;
use crate::transforms::Binder;
use crate::transforms::group::{SideKey, first_present};

/// One odd row must not end a stream, so that takes this many keys of each input, unless the stream has been seen whole.
const KEYS_OF_STREAM: u64 = 20;

const ADVICE: &str = "give them one type, with a reader's `schema` or a MapToFields";

/// Refuses fields that are to be equal, each given with its name for messages, if the types of two never are.
pub fn check_key_types(fields: &[Field]) -> Result<()> {
    for (position, Field { name, ty, .. }) in fields.iter().enumerate() {
        if let Some(other) = fields[position + 1..].iter().find(|other| !ty.can_equal(&other.ty)) {
            let cause = format!("{name} is {ty} and {} is {}, so they are never equal", other.name, other.ty);
            return Err(Error::invalid(cause).help(ADVICE));
        }
    }
    Ok(())
}

/// The one value that stands for all of the same kind, and for a list or a map, with the same kinds inside.
pub fn kind_of(value: Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => Value::Bool(false),
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) => Value::Int(0),
        Value::String(_) => Value::String(String::new()),
        Value::Bytes(_) => Value::Bytes(Vec::new()),
        Value::Timestamp(_) => Value::Timestamp(0),
        Value::Date(_) => Value::Date(0),
        Value::List(items) => Value::List(items.into_iter().map(kind_of).collect()),
        Value::Map(entries) => Value::Map(entries.into_iter().map(|(key, value)| (key, kind_of(value))).collect()),
    }
}

/// Whether nothing in the kinds of two values keeps them from being equal. A null, or a part that only one has, might
/// be anything in another row.
pub fn can_be_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => true,
        (Value::List(a), Value::List(b)) => a.iter().zip(b).all(|(a, b)| can_be_equal(a, b)),
        (Value::Map(a), Value::Map(b)) => {
            a.iter().all(|(key, a)| b.iter().find(|(other, _)| other == key).is_none_or(|(_, b)| can_be_equal(a, b)))
        }
        _ => a.kind() == b.kind(),
    }
}

/// As in `numbers and strings`.
pub fn describe_kinds<'a>(kinds: impl IntoIterator<Item = &'a Value>) -> String {
    const SHOWN: usize = 3;
    let plural = |kind: &Value| match kind {
        Value::List(_) | Value::Map(_) => format!("{}s like {}", kind.kind(), spell(kind)),
        Value::Bytes(_) => "bytes".to_owned(),
        _ => format!("{}s", kind.kind()),
    };
    let mut names: Vec<String> = kinds.into_iter().map(plural).collect();
    names.sort_unstable();
    names.truncate(SHOWN);
    names.join(" and ")
}

fn spell(kind: &Value) -> String {
    let spelled = match kind {
        Value::List(items) => format!("[{}]", items.iter().map(spell).collect::<Vec<_>>().join(", ")),
        Value::Map(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}: {}", spell(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        scalar => scalar.kind().to_owned(),
    };
    cofferdam_data::base::text::shorten(&spelled, 200).into_owned()
}

/// Audits one field of the key in groups of several inputs, whose last columns are a list of rows for each input.
///
/// It looks at groups and not at rows, since a bounded job gives all its groups at its end, even if it was resumed.
pub struct KeyAudit {
    pub column: usize,
    /// For each input, what messages call the field.
    pub names: Vec<String>,
    pub span: Span,
}

impl KeyAudit {
    /// For inputs that are never grouped. It sees each row as a group of its own.
    pub fn add_for_rows(binder: &mut Binder<'_>, inputs: &[Collection; 2], keys: &[Vec<SideKey>; 2]) {
        for (left, right) in keys[0].iter().zip(&keys[1]) {
            if !left.fields.iter().chain(&right.fields).any(|field| field.ty.has_any()) {
                continue;
            }
            let mut edges = Vec::new();
            for (side, (rows, key)) in inputs.iter().zip([left, right]).enumerate() {
                let fields = key.fields.clone();
                let groups = binder.stateless("keys", rows, Schema::Open, move |batch, out| {
                    let key = first_present(&batch, &fields, &Type::Any)?;
                    let mut columns = vec![key.clone()];
                    for list in 0..2 {
                        let offsets = column::offsets(std::iter::repeat_n(usize::from(list == side), batch.rows))?;
                        columns.push(column::list(offsets, key.clone(), None)?);
                    }
                    out.emit(batch.with_columns(columns))
                });
                edges.push(groups.forward());
            }
            let is_stream = inputs.iter().any(|rows| rows.is_stream);
            let groups =
                Collection { is_stream, ..Collection::untimed(binder.pass_through("keys", edges), Schema::Open) };
            let audit = Self { column: 0, names: vec![left.label.clone(), right.label.clone()], span: left.span };
            binder.audit(&groups, [Box::new(audit) as Box<dyn Audit>]);
        }
    }
}

impl Audit for KeyAudit {
    fn subjects(&self) -> usize {
        self.names.len()
    }

    fn observe(&self, groups: &Batch, evidence: &mut [Evidence]) -> Result<()> {
        let lists = &groups.columns[groups.columns.len() - self.names.len()..];
        let lists: Vec<_> = lists.iter().map(|list| list.as_list::<i32>()).collect();
        for (group, key) in column::values(&groups.columns[self.column]).enumerate() {
            let kind = kind_of(key);
            for (list, evidence) in lists.iter().zip(evidence.iter_mut()) {
                if !kind.is_null() && list.value_length(group) > 0 {
                    evidence.rows += 1;
                    evidence.add(kind.clone());
                }
            }
        }
        // With so many kinds, the one that matches may be among those left out.
        evidence[0].is_cleared = evidence.iter().any(Evidence::is_full);
        Ok(())
    }

    fn judge(&self, evidence: &[Evidence], moment: Moment) -> Result<Option<String>> {
        let inputs = || self.names.iter().zip(evidence).enumerate().filter(|(_, (_, keys))| keys.rows > 0);
        let has_seen_all = moment.is_finished && !(moment.is_stream && moment.is_resumed);
        let mut warning = None;
        for (position, (name, own)) in inputs() {
            for (_, (other_name, other)) in inputs().filter(|(other, _)| *other != position) {
                let has_no_match = |kind: &&Value| !other.seen.iter().any(|other| can_be_equal(kind, other));
                let unmatched: Vec<&Value> = own.seen.iter().filter(has_no_match).collect();
                if unmatched.is_empty() || own.is_full() || other.is_full() {
                    continue;
                }
                let kinds = describe_kinds(unmatched.iter().copied());
                let other_kinds = describe_kinds(&other.seen);
                if unmatched.len() == own.seen.len() && (has_seen_all || own.rows.min(other.rows) >= KEYS_OF_STREAM) {
                    let cause = format!("{name} holds {kinds} and {other_name} holds {other_kinds}");
                    return Err(Error::failed(format!("{cause}, so they are never equal")).at(self.span).help(ADVICE));
                }
                warning.get_or_insert(format!(
                    "{name} has {kinds}, which are never equal to the {other_kinds} of {other_name}; {ADVICE}"
                ));
            }
        }
        Ok(warning)
    }
}
