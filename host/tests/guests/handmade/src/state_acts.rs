//! What a guest can try through the `state` interface.

use crate::cofferdam::function::state;

/// Runs a row's acts, which `;` separates. Gives what the last one read, or none if the row is to be listed as failed.
pub fn perform(row: u32, acts: &str) -> Option<String> {
    let (mut item, mut cell, mut read) = (row, 0, String::new());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    for act in acts.split(';').map(str::trim) {
        let (name, argument) = act.split_once(' ').unwrap_or((act, ""));
        let number: u32 = argument.parse().unwrap_or(0);
        match name {
            "item" => item = number,
            "cell" => cell = number,
            "put" => state::put(item, cell, &[], argument.as_bytes()),
            "append" => state::append(item, cell, argument.as_bytes()),
            "clear" => state::clear(item, cell),
            "get" => read = state::get(item, cell, &[]).map_or("none".into(), |value| text(&value)),
            "scan" => {
                let values = state::scan(item, cell, None, number).into_iter().map(|(_, value)| text(&value));
                read = Vec::from_iter(values).join(",");
            }
            "timer" => state::set_timer(item, number, "", 0, None),
            "long-tag" => state::set_timer(item, 0, &"x".repeat(number as usize), 0, None),
            "append-for-ever" => loop {
                state::append(item, cell, &vec![0; number as usize]);
            },
            "undo" => state::undo(item),
            "fail" => return None,
            _ => {}
        }
    }
    Some(read)
}
