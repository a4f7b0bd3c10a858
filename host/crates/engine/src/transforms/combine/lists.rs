//! `group` and `concat`, whose accumulators are lists.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Type, Value, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Builtin};
use crate::state::Groups;

pub fn group(ty: &Type) -> Option<Builtin> {
    Some(collecting(ty.clone(), Type::list(ty.clone()), gather))
}

pub fn concat(ty: &Type) -> Option<Builtin> {
    let lists = match ty {
        Type::List(_) => ty.clone(),
        Type::Any => Type::list(Type::Any),
        _ => return None,
    };
    Some(collecting(lists.clone(), lists, join))
}

/// Makes a list for each group.
pub type Add = fn(&ArrayRef, &Groups) -> Result<ArrayRef>;

pub fn collecting(input: Type, result: Type, add: Add) -> Builtin {
    Builtin::new(input, result, Value::List(Vec::new()), Lists { add })
}

/// A list of each group's values that are not null.
pub fn gather_present(values: &ArrayRef, groups: &Groups) -> Result<ArrayRef> {
    let is_present = |row: &u32| values.is_valid(*row as usize);
    let offsets = column::offsets(groups.iter().map(|rows| rows.iter().copied().filter(is_present).count()))?;
    let rows: Vec<u32> = groups.rows.iter().copied().filter(is_present).collect();
    Ok(column::list(offsets, column::take(values, &rows)?, None)?)
}

/// A list of each group's values.
pub fn gather(values: &ArrayRef, groups: &Groups) -> Result<ArrayRef> {
    let offsets = column::offsets(groups.iter().map(<[u32]>::len))?;
    Ok(column::list(offsets, column::take_or_share(values, &groups.rows)?, None)?)
}

/// Each group's lists as one. A null list adds nothing.
pub fn join(lists: &ArrayRef, groups: &Groups) -> Result<ArrayRef> {
    let lists = lists.as_list::<i32>();
    // One group of all the rows is already in place, and may be too large to copy.
    if groups.len() == 1 && lists.null_count() == 0 && column::are_all(&groups.rows, lists.len()) {
        let items = column::extent(lists.offsets(), 0..lists.len());
        return Ok(column::list(
            column::offsets([items.len()])?,
            lists.values().slice(items.start, items.len()),
            None,
        )?);
    }
    let mut items = Vec::with_capacity(groups.rows.len());
    let offsets = column::offsets(groups.iter().map(|rows| {
        let before = items.len();
        for row in rows.iter().map(|&row| row as usize).filter(|&row| lists.is_valid(row)) {
            items.extend(column::extent(lists.offsets(), row..row + 1).map(|item| item as u32));
        }
        items.len() - before
    }))?;
    Ok(column::list(offsets, column::take(lists.values(), &items)?, None)?)
}

/// The items of some lists, and a group of them for each list. Unlike other groups, those may be empty.
pub fn items(lists: &ArrayRef) -> (ArrayRef, Groups) {
    let lists = lists.as_list::<i32>();
    let all = column::extent(lists.offsets(), 0..lists.len());
    let groups = Groups::consecutive(lists.offsets().lengths().map(|length| (length, Window::GLOBAL)));
    (lists.values().slice(all.start, all.len()), groups)
}

#[derive(Clone)]
struct Lists {
    add: Add,
}

impl Aggregate for Lists {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok(((self.add)(values, groups)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((join(accumulators, groups)?, Failures::new()))
    }
}
