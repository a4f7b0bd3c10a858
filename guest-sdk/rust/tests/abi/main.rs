//! Drives the SDK with parts, as the host does, and holds it to `docs/abi.md`.

mod any;
mod batches;
mod combine;
mod contexts;
mod describe;
mod errors;
mod finalizers;
mod layout;
mod pages;
mod params;
mod process;
mod side_inputs;
mod splittable;
mod state;
mod tags;
mod timers;
mod watermarks;
mod windows;

use cofferdam_sdk::__private::{Dispatcher, Export, Part};
use cofferdam_sdk::{FromColumn, Function, Row};
use serde_json::{Value as Json, json};

/// An instance of a component that exports one function.
struct Guest {
    function: Export,
    name: Json,
    dispatcher: Dispatcher,
}

impl Guest {
    fn new<F: Function>() -> Self {
        let name = json!(F::signature())["name"].clone();
        Self { function: Export::of::<F>(), name, dispatcher: Dispatcher::default() }
    }

    fn set_up<F: Function>(args: Json) -> Self {
        let mut guest = Self::new::<F>();
        assert_eq!(guest.configure("setup", args).0, []);
        guest
    }

    fn configure(&mut self, operation: &str, args: Json) -> Reply {
        let config = json!({"function": self.name, "args": args, "input": {"type": "any"}, "from the future": 1});
        self.call(operation, &[Part::json("config", &config)])
    }

    fn call(&mut self, operation: &str, request: &[Part]) -> Reply {
        Reply(self.dispatcher.call(&[self.function], operation, request))
    }
}

#[derive(Debug)]
struct Reply(Vec<Part>);

#[derive(Debug, PartialEq, Row)]
struct ErrorRow<'a> {
    index: i32,
    message: &'a str,
    class: Option<&'a str>,
    stack: Option<&'a str>,
}

impl Reply {
    fn labels(&self) -> Vec<&str> {
        self.0.iter().map(|part| part.label.as_str()).collect()
    }

    fn part(&self, label: &str) -> &Part {
        self.0.iter().find(|part| part.label == label).unwrap_or_else(|| panic!("no `{label}` in {self:?}"))
    }

    fn json(&self, label: &str) -> Json {
        self.part(label).parse().unwrap()
    }

    fn values<'a, T: FromColumn<'a>>(&'a self, label: &str) -> Vec<T> {
        self.part(label).values().unwrap()
    }

    fn errors(&self) -> Vec<(i32, &str)> {
        self.values::<ErrorRow<'_>>("errors").iter().map(|error| (error.index, error.message)).collect()
    }

    fn failure(&self) -> Json {
        assert_eq!(self.labels(), ["failure"]);
        self.json("failure")["message"].clone()
    }
}

/// The abilities that a function lists, and those that it requires.
fn abilities<F: Function>() -> (Json, Json) {
    let signature = json!(F::signature());
    (signature["abilities"].clone(), signature["requires"].clone())
}

fn binding<F: Function>() -> Json {
    Guest::new::<F>().configure("bind", json!({})).json("binding")
}

fn int32s(numbers: &[i32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}
