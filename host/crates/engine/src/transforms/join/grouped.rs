//! A join as a grouping. Both sides are shuffled, each key and window gets a list of its left rows and one of its right
//! rows, and those are paired. So it has all that a grouping has: sessions, triggers, late rows, and any size on a cluster.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ListArray};
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, PerRow, Schema, column};

use super::equi_join::{Joined, Keyed};
use super::kind::JoinSide;
use super::pairs::{Meeting, Pairing, rows_at_once, unmatched, widest_row};
use crate::operator::Emitter;
use crate::transforms::Binder;
use crate::transforms::group::{Side, co_group};

pub fn add_steps(binder: &mut Binder<'_>, join: Keyed) -> Result<Joined> {
    let Keyed { inputs, keys, nulls_match, pairing, schema } = join;
    let key_names: Vec<_> = (0..keys[0].len()).map(|index| format!("key {index}")).collect();
    // A late row is kept whole.
    let is_stream = inputs.iter().any(|rows| rows.is_stream);
    let kept = if is_stream {
        inputs.each_ref().map(|rows| (0..rows.schema.fields().len()).collect())
    } else {
        pairing.used()
    };
    let mut sides = Vec::new();
    for (((name, rows), keys), kept) in ["left", "right"].into_iter().zip(inputs).zip(keys).zip(&kept) {
        let unused = rows.schema.names().enumerate().filter(|(position, _)| !kept.contains(position));
        let left_out = unused.map(|(_, name)| name.to_owned()).collect();
        sides.push(Side { name: name.into(), rows, keys, left_out });
    }
    let (groups, late) = co_group(binder, &key_names, sides)?;
    let pairing = pairing.narrowed(&kept, 0);
    let rows = binder.stateless("pair", &groups, schema, move |batch, out| emit(&pairing, nulls_match, &batch, out));
    Ok(Joined { residual_step: rows.outlet.step, rows, late, unused: Default::default() })
}

/// Joins within each of `groups`, whose columns are the key, the left rows and the right rows.
fn emit(pairing: &Pairing, nulls_match: bool, groups: &Batch, out: &mut dyn Emitter) -> Result<()> {
    let (keys, lists) = groups.columns.split_at(groups.columns.len() - 2);
    let lists = [0, 1].map(|side| lists[side].as_list::<i32>());
    let sides = [items(groups, lists[0])?, items(groups, lists[1])?];
    let mut matched = sides.each_ref().map(|rows| unmatched(rows.rows));
    let rows_of = |side: usize, group: usize| {
        let offsets = lists[side].offsets();
        (offsets[group] - offsets[0]) as u32..(offsets[group + 1] - offsets[0]) as u32
    };
    let most_partners = if pairing.needs_only_keys() { 1 } else { usize::MAX };
    let can_match = (0..groups.rows).filter(|&group| nulls_match || keys.iter().all(|key| key.is_valid(group)));
    let candidates =
        can_match.flat_map(|group| rows_of(0, group).map(move |row| (row, rows_of(1, group).take(most_partners))));
    let pair_bytes = sides.iter().map(widest_row).sum();
    let meeting = Meeting { side: JoinSide::Left, rows: &sides[0], partners: &sides[1], pair_bytes };
    let mut on_match = |left: &[u32], right: &[u32]| {
        for (flags, rows) in matched.iter_mut().zip([left, right]) {
            for &row in rows {
                flags.set_bit(row as usize, true);
            }
        }
    };
    pairing.emit_pairs(&meeting, candidates, &mut on_match, out)?;

    for side in JoinSide::BOTH.into_iter().filter(|&side| pairing.kind.gives_lone_rows(side)) {
        let matched = matched[side as usize].finish();
        let mut done = 0;
        for piece in sides[side as usize].pieces(rows_at_once(pair_bytes)) {
            pairing.emit_lone(side, &piece, matched.slice(done, piece.rows), out)?;
            done += piece.rows;
        }
    }
    Ok(())
}

/// The rows in all of `lists`, each with the time, window and pane of its group.
fn items(groups: &Batch, lists: &ListArray) -> Result<Batch> {
    let extent = column::extent(lists.offsets(), 0..lists.len());
    let spread = |stamps: &PerRow| match stamps {
        PerRow::Each(each) if each.len() > 1 => each
            .iter()
            .zip(lists.offsets().lengths())
            .flat_map(|(&stamp, rows)| std::iter::repeat_n(stamp, rows))
            .collect(),
        _ => PerRow::Same(stamps.at(0)),
    };
    Ok(Batch {
        columns: Schema::columns_of(&lists.values().slice(extent.start, extent.len()))?,
        rows: extent.len(),
        times: spread(&groups.times),
        window_starts: spread(&groups.window_starts),
        window_ends: spread(&groups.window_ends),
        panes: spread(&groups.panes),
    })
}
