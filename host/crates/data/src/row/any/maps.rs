//! Takes fields out of `any` values that are maps, such as open rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeBinaryArray, StructArray};

use super::builder::AnyBuilder;
use super::item::Item;
use crate::base::Result;
use crate::row::column;

/// A map with more keys than this is likely to hold data in them.
pub const MOST_FIELDS: usize = 256;

/// Each map's first value under `name`, as an `any` column. It is null where there is no such key, or no map.
pub fn look_up(maps: &LargeBinaryArray, name: &str) -> Result<ArrayRef> {
    let mut found = AnyBuilder::new(maps.len());
    for row in 0..maps.len() {
        match value_under(Item::at(maps, row), name) {
            Some(value) => found.push(value),
            None => found.push_null(),
        }
    }
    found.finish()
}

#[inline]
fn value_under<'a>(map: Item<'a>, name: &str) -> Option<&'a [u8]> {
    let Item::Map(mut entries) = map else { return None };
    loop {
        let (key, value) = entries.next_entry()?;
        if key == Some(name.as_bytes()) {
            return Some(value);
        }
    }
}

/// A struct of `any` fields, if all the values are maps with the same text keys in the same order.
pub fn split(maps: &LargeBinaryArray) -> Option<StructArray> {
    let names = names_of_first(maps)?;
    // An entry takes at least two bytes. One wide map before many small values must not reserve a slot for each of its keys.
    if column::bytes(maps, 0..maps.len()) < 2 * names.len() * maps.len() {
        return None;
    }
    let mut fields: Vec<_> = names.iter().map(|_| AnyBuilder::new(maps.len())).collect();
    for row in 0..maps.len() {
        let Item::Map(mut entries) = Item::at(maps, row) else { return None };
        if entries.left != names.len() {
            return None;
        }
        for (name, field) in names.iter().zip(&mut fields) {
            let (_, value) = entries.next_entry().filter(|(key, _)| *key == Some(name.as_bytes()))?;
            field.push(value);
        }
    }
    let fields = fields.into_iter().map(AnyBuilder::finish).collect::<Result<Vec<_>>>().ok()?;
    Some(column::record(names.into_iter().zip(fields), maps.len(), None).ok()?.as_struct().clone())
}

fn names_of_first(maps: &LargeBinaryArray) -> Option<Vec<&str>> {
    let Item::Map(mut entries) = (!maps.is_empty()).then(|| Item::at(maps, 0))? else { return None };
    if !(1..=MOST_FIELDS).contains(&entries.left) {
        return None;
    }
    let mut names = Vec::new();
    while let Some((key, _)) = entries.next_entry() {
        let name = std::str::from_utf8(key?).ok().filter(|name| !names.contains(name))?;
        names.push(name);
    }
    Some(names)
}
