//! `WindowInto`, and the `windowing` key of any transform.
//!
//! A row that has no time has no window either, and is kept in the global one until it gets a time. That is a mistake
//! only for a step that uses windows, and each such step says so with [`require_windows`].

mod custom;
mod firing;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, PerRow, key};
use cofferdam_data::window::{Firing, Window, Windowing};

use super::{Binder, Outputs};
use crate::graph::{Node, Settings};
use crate::operator::{Collection, Projection};
use crate::registry::{FUNCTION_KEYS, TransformType};

pub const WINDOW_INTO: TransformType =
    TransformType { name: "WindowInto", keys: &[&["windowing"], FUNCTION_KEYS], bind };

/// A row is copied into each of its windows, so their number must have a bound.
const MAX_WINDOWS_PER_ROW: i64 = 100_000;
const ASSIGN_FIRST: &str = "put AssignTimestamps before it, to name the field that holds the event time";

fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    if let Some(misplaced) = firing::KEYS.iter().find_map(|key| Some((key, binder.config.get(key)?))) {
        return Err(misplaced.1.error(format!("`{}` belongs inside `windowing`", misplaced.0)));
    }
    let settings = binder.settings()?;
    let node = settings.require("windowing")?;
    let input = binder.input()?;
    match node.get("fn") {
        Some(function) => custom::bind(binder, settings, function, parse(node)?),
        None => {
            binder.reads(&input, Projection::default(), true);
            // The other keys are for a function.
            binder.config.settings(binder.kind, &["windowing", super::output_schema::KEY])?;
            apply_setting(binder, "", &input, node).map(Outputs::from)
        }
    }
}

/// Applies the `windowing` in `node`.
pub fn apply_setting(
    binder: &mut Binder<'_>,
    role: &'static str,
    input: &Collection,
    node: &Node,
) -> Result<Collection> {
    let (windowing, firing) = parse_plain(node)?;
    Ok(Collection { firing, ..apply(binder, role, input, windowing) })
}

pub fn apply(binder: &mut Binder<'_>, role: &'static str, input: &Collection, windowing: Windowing) -> Collection {
    if (input.windowing, windowing) == (Windowing::Global, Windowing::Global) {
        return input.clone();
    }
    let schema = input.schema.clone();
    let windowed = binder
        .stateless(role, input, schema, move |batch, out| assign(&batch, windowing, &mut |batch| out.emit(batch)));
    Collection { windowing, ..windowed }
}

/// For a step that uses the windows of `rows`, and is added next. Refuses rows that are known to have none, and fails
/// the job at any that turns out so.
pub fn require_windows(binder: &mut Binder<'_>, rows: &Collection) -> Result<()> {
    refuse_untimed(rows)?;
    if needs_times(rows.windowing) {
        binder.stateless("check windows", rows, rows.schema.clone(), |batch, _| {
            if batch.window_starts.all(|start| start != Window::GLOBAL.start) { Ok(()) } else { Err(untimed_row()) }
        });
    }
    Ok(())
}

/// The part of [`require_windows`] that needs no rows.
pub fn refuse_untimed(rows: &Collection) -> Result<()> {
    if needs_times(rows.windowing) && !rows.may_have_times {
        let cause = format!("these rows have no timestamps, so they cannot be put in {}", rows.windowing);
        return Err(Error::invalid(cause).help(ASSIGN_FIRST));
    }
    Ok(())
}

pub fn untimed_row() -> Error {
    Error::failed("a row has no timestamp, so it cannot be put in a window").help(ASSIGN_FIRST)
}

pub fn needs_times(windowing: Windowing) -> bool {
    !matches!(windowing, Windowing::Global | Windowing::Custom(_))
}

/// Reads a windowing that needs no function.
pub fn parse_plain(node: &Node) -> Result<(Windowing, Firing)> {
    match parse(node)? {
        (Windowing::Custom(_), _) => Err(node
            .error("custom windows need a WindowInto of their own")
            .help("their function has its `limits` and `error_handling` there")),
        parsed => Ok(parsed),
    }
}

fn parse(node: &Node) -> Result<(Windowing, Firing)> {
    let kinds: [(&str, &[&str]); 5] = [
        ("global", &["type"]),
        ("fixed", &["type", "size", "offset"]),
        ("sliding", &["type", "size", "period", "offset"]),
        ("sessions", &["type", "gap"]),
        ("custom", &["type", "fn"]),
    ];
    let all_keys = [["type", "size", "period", "offset", "gap", "fn"].as_slice(), &firing::KEYS].concat();
    let kind = node.settings("`windowing`", &all_keys)?.require("type")?;
    let owner = format!("`type: {}`", kind.text()?);
    let settings = node.settings(&owner, &[kind.choice("window type", &kinds)?, &firing::KEYS].concat())?;
    Ok((parse_windows(node, kind.text()?, settings)?, firing::parse(settings)?))
}

fn parse_windows(node: &Node, kind: &str, settings: Settings<'_>) -> Result<Windowing> {
    let length = |key| settings.require(key)?.positive_micros();
    let offset = settings.read("offset", Node::micros)?.unwrap_or(0);
    let (size, period) = match kind {
        "global" => return Ok(Windowing::Global),
        "custom" => return Ok(Windowing::Custom(key::hash(&key::encoded(&settings.require("fn")?.to_value())))),
        "sessions" => return Ok(Windowing::Sessions { gap: length("gap")? }),
        "fixed" => (length("size")?, length("size")?),
        _ => (length("size")?, length("period")?),
    };
    sliding(size, period, offset).map_err(|error| error.at(node.span))
}

/// `size` and `period` are above zero.
pub fn sliding(size: i64, period: i64, offset: i64) -> Result<Windowing> {
    if size / period > MAX_WINDOWS_PER_ROW {
        return Err(Error::invalid(format!("each row would be in {} windows, and 100,000 is the most", size / period)));
    }
    Ok(Windowing::Sliding { size, period, offset: offset.rem_euclid(period) })
}

/// Gives `emit` the rows of `batch` in their new windows. Rows in custom windows stay where they are.
pub fn assign(batch: &Batch, windowing: Windowing, emit: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
    if needs_times(windowing) && !batch.times.all(Window::is_real_time) {
        let (timed, untimed) = batch.partition(|row| Window::is_real_time(batch.times.at(row)))?;
        assign(&untimed, Windowing::Global, emit)?;
        return if timed.rows == 0 { Ok(()) } else { assign(&timed, windowing, emit) };
    }
    let in_one = |window_starts: PerRow, length| Batch {
        window_ends: window_starts.map(|start| start + length),
        window_starts,
        ..batch.clone()
    };
    match windowing {
        Windowing::Global => {
            let Window { start, end } = Window::GLOBAL;
            emit(Batch { window_starts: PerRow::Same(start), window_ends: PerRow::Same(end), ..batch.clone() })
        }
        Windowing::Custom(_) => emit(batch.clone()),
        Windowing::Sessions { gap } | Windowing::MergedSessions { gap } => emit(in_one(batch.times.clone(), gap)),
        // Each row is then in as many windows as the next, so all rows can go to each without a copy.
        Windowing::Sliding { size, period, offset } if size % period == 0 && size / period <= batch.rows as i64 => {
            let latest = period_starts(batch, period, offset);
            for back in 0..size / period {
                emit(in_one(latest.map(|start| start - back * period), size))?;
            }
            Ok(())
        }
        Windowing::Sliding { size, period, .. } => {
            let rows_at_once = (16 * Batch::ROWS as i64 / (size / period + 1)).max(1) as usize;
            for piece in batch.pieces(rows_at_once) {
                copy_into_windows(&piece, windowing, emit)?;
            }
            Ok(())
        }
    }
}

/// `batch` must not be empty.
fn period_starts(batch: &Batch, period: i64, offset: i64) -> PerRow {
    let start_of = |time: i64| time - (time - offset).rem_euclid(period);
    let first = start_of(batch.times.at(0));
    if batch.times.all(|time| (first..first + period).contains(&time)) {
        PerRow::Same(first)
    } else {
        batch.times.map(start_of)
    }
}

fn copy_into_windows(batch: &Batch, windowing: Windowing, emit: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
    let copies =
        (0..batch.rows).flat_map(|row| windowing.assign(batch.times.at(row)).map(move |window| (row as u32, window)));
    let (rows, windows): (Vec<u32>, Vec<Window>) = copies.unzip();
    batch.bounded_runs(&rows).into_iter().try_for_each(|run| {
        emit(Batch {
            window_starts: windows[run.clone()].iter().map(|window| window.start).collect(),
            window_ends: windows[run.clone()].iter().map(|window| window.end).collect(),
            ..batch.take(&rows[run])?
        })
    })
}
