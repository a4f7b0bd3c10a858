//! Folders named `key=value`, in which Hive, Spark and others keep a column that they leave out of the files.
//!
//! Only the folders below a reader's own path count, so `runs/id=7/in.csv` read by that name gains no column.

use std::path::Path;

use arrow_array::{Array, BooleanArray};
use cofferdam_data::base::Result;
use cofferdam_data::row::{
    Batch, ConversionErrors, DateLikeness, Extension, Field, Origin, ReadAs, Schema, TimeUnit, Type, Value, column,
};
use cofferdam_engine::transforms::Preference;
use indexmap::IndexMap;
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::InputFile;

/// Hive's name for the folder of null.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file's keys, each with its value or none for null.
pub type Partitions = IndexMap<String, Option<String>>;

/// The name of the folder of `value`, or of null. It is spelled as Hive and Spark spell it, so that a partition of theirs and
/// one of ours are the same folder.
pub fn folder_name(key: &str, value: Option<&str>) -> String {
    let Some(value) = value else { return format!("{}={NULL_FOLDER}", escape(key)) };
    // DuckDB also takes `NULL` for null, but neither word once a letter of it is escaped.
    if value == NULL_FOLDER || value.eq_ignore_ascii_case("null") {
        return format!("{}=%{:02X}{}", escape(key), value.as_bytes()[0], &value[1..]);
    }
    format!("{}={}", escape(key), escape(value))
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || "\"#%'*/:=?\\{[]^".contains(letter) {
            escaped.extend(letter.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// The folders between `path`, or its part before any wildcard, and the file called `name`.
pub fn between(path: &str, name: &str) -> Partitions {
    let file = Path::new(name);
    let is_base = |folder: &&Path| file.starts_with(folder);
    let base = Path::new(path).ancestors().find(is_base);
    let below = base.and_then(|base| file.strip_prefix(base).ok()?.parent());
    let folders = below.into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    let decode = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    folders
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| (decode(key), (value != NULL_FOLDER).then(|| decode(value))))
        .collect()
}

/// A field for each key: `int64` if all its values are written as plain integers, and otherwise text.
pub fn fields<'a>(
    files: impl Iterator<Item = &'a InputFile>,
    reader: usize,
    preference: &dyn Fn(&str) -> Preference,
) -> Vec<Field> {
    // None once a value is no integer.
    let mut keys = IndexMap::<&str, Option<DateLikeness>>::new();
    for (key, value) in files.flat_map(|file| &file.partitions) {
        let numbers = keys.entry(key).or_insert(Some(DateLikeness::default()));
        let Some(text) = value else { continue };
        match (text.parse::<i64>().ok().filter(|number| number.to_string() == *text), &mut *numbers) {
            (Some(number), Some(likeness)) => likeness.observe(number as f64),
            _ => *numbers = None,
        }
    }
    let field = |(key, numbers): (&str, Option<DateLikeness>)| {
        let reading = match (numbers, preference(key)) {
            (None, _) | (_, Preference::AsWritten) => return Field::new(key, Type::String),
            (Some(likeness), Preference::NumbersAfterAll) => ReadAs::NeededNumbers(likeness),
            (Some(likeness), _) => ReadAs::Numbers(likeness),
        };
        Field::new(key, Type::Int64)
            .with_origins([Origin { reader, column: key.into(), reading }].into_iter().collect())
    };
    keys.into_iter().map(field).collect()
}

/// `row` with those of `keys` that it lacks.
pub fn extend(row: Type, keys: Vec<Field>) -> Type {
    let Type::Struct(own) = &row else { return row };
    let added = keys.into_iter().filter(|key| own.iter().all(|field| field.name != key.name));
    Type::Struct(own.iter().cloned().chain(added).collect())
}

/// Gives the folders' values to the rows of `file` that have none of their own. If one does not fit its field, no row does.
pub fn fill(file: &InputFile, schema: &Schema, unit: TimeUnit, batch: &mut Batch) -> Result<ConversionErrors> {
    let repeated = |value: Value, ty: &Type, rows| column::take(&column::from_values(ty, [value])?, &vec![0; rows]);
    for (key, text) in &file.partitions {
        let Some(text) = text else { continue };
        if *schema == Schema::Open {
            let added = Schema::Fixed([Field::new(key, Type::String)].into());
            let values = repeated(text.as_str().into(), &Type::String, batch.rows)?;
            *batch = Extension::new(schema, Vec::new(), added).apply(batch, vec![values])?;
        }
        let Some(position) = schema.names().position(|name| name == key) else { continue };
        let own = &batch.columns[position];
        let Some(present) = own.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { continue };
        let ty = &schema.fields()[position].ty;
        let values = match Value::parse_in(text, ty, unit) {
            Ok(value) => repeated(value, ty, batch.rows)?,
            Err(_) if text.is_empty() => continue,
            Err(reason) => {
                return Ok((0..batch.rows as u32).map(|row| (row, format!("folder `{key}`: {reason}"))).collect());
            }
        };
        batch.columns[position] = if present.null_count() == batch.rows {
            values
        } else {
            arrow_select::zip::zip(&BooleanArray::new(present.into_inner(), None), own, &values)?
        };
    }
    Ok(ConversionErrors::new())
}
