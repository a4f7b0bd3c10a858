//! `group` and `concat`, whose accumulators are lists.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::aggregate::{Aggregate, Builtin};
use crate::base::Result;
use crate::operator::Failures;
use crate::row::{Type, column};
use crate::state::Groups;

pub fn group(ty: &Type) -> Option<Builtin> {
    Builtin::new(ty.clone(), Type::list(ty.clone()), Lists { add: gather })
}

pub fn concat(ty: &Type) -> Option<Builtin> {
    let lists = match ty {
        Type::List(_) => ty.clone(),
        Type::Any => Type::list(Type::Any),
        _ => return None,
    };
    Builtin::new(lists.clone(), lists, Lists { add: join })
}

/// A list of each group's values.
pub fn gather(values: &ArrayRef, groups: &Groups) -> Result<ArrayRef> {
    let offsets = column::offsets(groups.iter().map(<[u32]>::len))?;
    Ok(column::list(offsets, column::take(values, &groups.rows)?, None)?)
}

/// Each group's lists as one. A null list adds nothing.
pub fn join(lists: &ArrayRef, groups: &Groups) -> Result<ArrayRef> {
    let lists = lists.as_list::<i32>();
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

#[derive(Clone)]
struct Lists {
    add: fn(&ArrayRef, &Groups) -> Result<ArrayRef>,
}

impl Aggregate for Lists {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok(((self.add)(values, groups)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((join(accumulators, groups)?, Failures::new()))
    }
}
