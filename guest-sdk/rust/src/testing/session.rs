//! The host's part in one instance's life.

use std::collections::BTreeMap;

use super::outcome::RowError;
use super::reply::Reply;
use super::side_input::load_all;
use crate::abi::{Config, Dispatcher, Export, Part, Parts};
use crate::function::PaneRow;
use crate::host::imports::state::{Item, with_store};
use crate::{Error, Result, ensure};

/// Ends a test of a function that would go on for ever.
const MAX_BUNDLES: usize = 100_000;

/// A function that has been set up, and its replies so far.
pub struct Session {
    function: Export,
    dispatcher: Dispatcher,
    side_inputs: Part,
    pub replies: Vec<Reply>,
}

impl Session {
    pub fn start(function: Export, config: &Config, side_inputs: &BTreeMap<String, Part>) -> Result<Self> {
        let no_side_inputs = Part::json("side-inputs", &());
        let mut session =
            Self { function, dispatcher: Dispatcher::default(), side_inputs: no_side_inputs, replies: Vec::new() };
        let config = [Part::json("config", config)];
        session.call("bind", &config)?;
        session.call("setup", &config)?;
        session.side_inputs = load_all(&(function.signature)(), side_inputs, &mut session)?;
        Ok(session)
    }

    pub fn call(&mut self, operation: &str, request: &[Part]) -> Result<Vec<Part>> {
        let request = [request, std::slice::from_ref(&self.side_inputs)].concat();
        self.dispatcher.try_call(&[self.function], operation, &request)
    }

    /// Makes a call about some rows or timers, adding their times, windows and panes, and keeps its reply.
    pub fn bundle(&mut self, operation: &str, items: &[Item], request: &[Part]) -> Result<&mut Reply> {
        ensure!(self.replies.len() < MAX_BUNDLES, "the function is still at work after {MAX_BUNDLES} calls");
        let about_items = [
            Part::column("timestamps", &Vec::from_iter(items.iter().map(|item| item.timestamp))),
            Part::column("windows", &Vec::from_iter(items.iter().map(|item| item.window))),
            Part::column("panes", &Vec::from_iter(items.iter().map(|item| PaneRow::from(item.pane)))),
        ];
        with_store(|store| store.begin_call(items.to_vec()));
        let (parts, position) = (self.call(operation, &[request, &about_items].concat())?, self.replies.len());
        self.replies.push(Reply::new(parts, items)?);
        Ok(&mut self.replies[position])
    }

    /// Finalizes each bundle, as if its output were now durable, and tears the instance down.
    pub fn end(mut self) -> Result<Vec<Reply>> {
        let replies = std::mem::take(&mut self.replies);
        for tokens in replies.iter().filter_map(|reply| Parts(&reply.parts).find("finalize")) {
            as_a_whole(self.call("finalize", &[Part { label: "tokens".to_owned(), ..tokens.clone() }])?)?;
        }
        self.call("teardown", &[])?;
        Ok(replies)
    }
}

/// Makes the failure of any item the test's.
pub fn as_a_whole(reply: Vec<Part>) -> Result<Vec<Part>> {
    match RowError::all_in(&reply)?.into_iter().next() {
        None => Ok(reply),
        Some(RowError { message, class: None, .. }) => Err(Error::new(message)),
        Some(RowError { message, class: Some(class), .. }) => Err(Error::new(message).with_class(class)),
    }
}
