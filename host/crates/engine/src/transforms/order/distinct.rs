//! `Distinct`: each row once in its window, or one row for each key.

use cofferdam_data::base::Result;
use cofferdam_data::row::{Schema, Selector, Type};
use cofferdam_data::window::Pane;

use super::{Ranking, settings};
use crate::operator::Collection;
use crate::registry::TransformType;
use crate::transforms::combine::Combining;
use crate::transforms::expression::Expression;
use crate::transforms::late::LateRows;
use crate::transforms::{Binder, Outputs};

pub const DISTINCT: TransformType = TransformType { name: "Distinct", keys: &[&["key", LateRows::KEY]], bind };

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let key = binder.settings()?.get("key");
    let input = binder.input()?;
    let (rows, late) = match key {
        Some(key) => {
            let group_by = settings::fields(binder, &input, key)?;
            if group_by.is_empty() {
                return Err(key.expected("a field, or a list of them"));
            }
            Ranking { group_by, fetch: Some(1), ..Ranking::default() }.add_steps(binder, &input)?
        }
        None => group_by_all(binder, &input)?,
    };
    // A later pane of a key would repeat its row.
    let first_panes = binder.stateless("first panes", &rows, input.schema.clone(), |batch, out| {
        let is_first = |pane: i64| Pane::unpack(pane).is_first;
        if batch.panes.all(is_first) {
            return out.emit(batch);
        }
        out.emit(batch.partition(|row| is_first(batch.panes.at(row)))?.0)
    });
    LateRows::attach(binder, late, first_panes.into())
}

fn group_by_all(binder: &mut Binder<'_>, input: &Collection) -> Result<(Collection, Option<Collection>)> {
    let mut combining = Combining::infallible(binder, input.clone())?;
    if input.schema == Schema::Open {
        combining.add_key("the row", binder.config, Expression::field(Selector::column(0, Type::Any)))?;
    }
    for name in input.schema.names() {
        combining.add_key(name, binder.config, Expression::field(input.schema.select(name)?))?;
    }
    let (rows, late) = combining.into_rows(binder)?;
    Ok((Collection { key: Vec::new(), ..rows }, late))
}
