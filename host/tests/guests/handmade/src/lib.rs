//! A component written against the bare WIT. Its functions take strings.
//!
//! A call of the operation `args.operation` that holds the string `bad` is answered with `args.reply`, a list of
//! `[label, rows, buffers]`. Otherwise `do_fn` gives what [`acts::perform`] makes of each row, `partition_fn` gives
//! 0, and `combine_fn` joins its values. `do_fn` has a second output, `x`, of the type `args.type`.
//! Given `args.input`, it takes that type and gives nothing.
//!
//! `stateful_fn` gives what [`state_acts::perform`] makes of each row. It has one cell and one family of event-time
//! timers, or else those of `args.state` and `args.timers`. A timer that fires does nothing. Its
//! `args.input` may be a struct of one string, which lets rows with different acts share a key.

#![cfg(target_arch = "wasm32")]

mod acts;
mod state_acts;

use std::cell::RefCell;

use exports::cofferdam::function::guest::{Guest, Part};
use serde_json::{Value, json};

wit_bindgen::generate!({ path: ["../../../../wit", "wasi.wit"], world: "test:handmade/handmade", generate_all });

thread_local! {
    static CONFIG: RefCell<Value> = const { RefCell::new(Value::Null) };
}

struct Handmade;

export!(Handmade);

impl Guest for Handmade {
    fn describe() -> String {
        let functions = json!([
            {"name": "do_fn", "kind": "do", "abilities": ["set-timestamps", "from-the-future"], "new-key": 1},
            {"name": "partition_fn", "kind": "partition"},
            {"name": "combine_fn", "kind": "combine"},
            {"name": "stateful_fn", "kind": "do", "abilities": ["state"]},
            {"name": "demanding", "kind": "do", "requires": ["from-the-future"]},
            {"name": "novel", "kind": "from-the-future"},
        ]);
        json!({"abi": 1, "name": "hand\u{1b}[2Jmade", "functions": functions}).to_string()
    }

    fn call(operation: String, parts: Vec<Part>) -> Vec<Part> {
        if matches!(operation.as_str(), "bind" | "setup") {
            CONFIG.set(serde_json::from_slice(&parts[0].buffers[0]).unwrap());
        }
        let config = CONFIG.with_borrow(Value::clone);
        let (function, args) = (config["function"].as_str().unwrap(), &config["args"]);
        let data = parts.first().and_then(|part| part.buffers.last());
        if args["operation"] == *operation && data.is_some_and(|data| data.windows(3).any(|text| text == b"bad")) {
            return scripted(&args["reply"]);
        }
        match (operation.as_str(), function) {
            ("process", _) if function != "stateful_fn" && args.get("input").is_some() => Vec::new(),
            ("bind", _) => vec![part("binding", 0, vec![binding(function, args).to_string().into()])],
            ("process", "do_fn") => vec![strings("out:", texts(&parts[0]).iter().map(|act| acts::perform(act)))],
            ("process", "stateful_fn") => {
                with_errors((0..).zip(texts(&parts[0])).map(|(row, acts)| state_acts::perform(row, &acts)))
            }
            ("timers", _) => vec![strings("out:", std::iter::empty()), part("parents:", 0, vec![vec![], vec![]])],
            ("process", _) => vec![part("out:", parts[0].rows, vec![vec![], vec![0; 4 * parts[0].rows as usize]])],
            ("add" | "merge", _) => {
                let (values, groups) = (texts(&parts[0]), offsets(&parts[0].buffers[1]));
                vec![strings("accumulators", groups.windows(2).map(|group| values[group[0]..group[1]].concat()))]
            }
            ("extract", _) => vec![strings("out:", texts(&parts[0]).into_iter())],
            _ => vec![part("from-the-future", 7, vec![])],
        }
    }
}

fn binding(function: &str, args: &Value) -> Value {
    let string = json!({"type": "string"});
    let outputs = match function {
        "do_fn" => json!([{"tag": "", "type": string}, {"tag": "x", "type": args.get("type").unwrap_or(&string)}]),
        "partition_fn" => json!([{"tag": "", "type": {"type": "int32"}}]),
        _ => json!([{"tag": "", "type": string}]),
    };
    let mut binding = json!({"input": string, "outputs": outputs});
    if function == "stateful_fn" {
        binding["state"] = json!([{"name": "cell", "fingerprint": "bytes"}]);
        binding["timers"] = json!([{"name": "timer", "domain": "event"}]);
    }
    for key in ["input", "outputs", "state", "timers"].into_iter().filter(|key| args.get(key).is_some()) {
        binding[key] = args[key].clone();
    }
    binding
}

/// The reply to rows that each give a string, or fail.
fn with_errors(results: impl Iterator<Item = Option<String>>) -> Vec<Part> {
    let results = Vec::from_iter(results);
    let failed = Vec::from_iter((0_u32..).zip(&results).filter(|(_, result)| result.is_none()).map(|(row, _)| row));
    let column = |text: &str| strings("", failed.iter().map(|_| text.to_owned())).buffers;
    let indices = vec![vec![], vec![], failed.iter().flat_map(|row| row.to_le_bytes()).collect()];
    let errors = [indices, column("the row says to fail"), column("Act"), column("")].concat();
    vec![strings("out:", results.into_iter().flatten()), part("errors", failed.len() as u32, errors)]
}

/// A buffer is a list of bytes, or `{"head": bytes, "repeat": bytes, "times": n}`.
fn scripted(reply: &Value) -> Vec<Part> {
    let bytes = |list: &Value| serde_json::from_value::<Vec<u8>>(list.clone()).unwrap_or_default();
    let buffer = |spec: &Value| {
        spec["times"]
            .as_u64()
            .map_or_else(|| bytes(spec), |n| [bytes(&spec["head"]), bytes(&spec["repeat"]).repeat(n as usize)].concat())
    };
    let parts = reply.as_array().unwrap().iter().map(|spec| {
        part(
            spec[0].as_str().unwrap(),
            spec[1].as_u64().unwrap() as u32,
            spec[2].as_array().unwrap().iter().map(buffer).collect(),
        )
    });
    parts.collect()
}

fn part(label: &str, rows: u32, buffers: Vec<Vec<u8>>) -> Part {
    Part { label: label.into(), rows, buffers }
}

fn offsets(buffer: &[u8]) -> Vec<usize> {
    buffer.as_chunks().0.iter().map(|offset| u32::from_le_bytes(*offset) as usize).collect()
}

/// The strings in a part's last two buffers.
fn texts(part: &Part) -> Vec<String> {
    let [.., ends, data] = &part.buffers[..] else { unreachable!() };
    offsets(ends).windows(2).map(|text| String::from_utf8_lossy(&data[text[0]..text[1]]).into_owned()).collect()
}

fn strings(label: &str, texts: impl Iterator<Item = String>) -> Part {
    let (mut ends, mut data) = (vec![0; 4], Vec::new());
    for text in texts {
        data.extend(text.bytes());
        ends.extend((data.len() as u32).to_le_bytes());
    }
    part(label, ends.len() as u32 / 4 - 1, vec![vec![], ends, data])
}
