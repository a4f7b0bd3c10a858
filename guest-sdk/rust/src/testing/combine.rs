//! The host's part in a Combine, for one group.

use super::Call;
use super::outcome::RowError;
use crate::abi::{Part, Parts};
use crate::{Bytes, Data, Error, Result, ensure};

/// Gives `extract`'s result, and the errors of the values that `add` rejected.
pub fn one_group<T: Data>(mut values: Vec<T>, call: Call<'_>) -> Result<Vec<Part>> {
    let second_half = values.split_off(values.len() / 2);
    let mut halves = [values, second_half];
    let mut added = call("add", &[Part::column("groups", &halves)])?;

    let errors = Parts(&added).find("errors").cloned();
    if errors.is_some() {
        let rejected = RowError::all_in(&added)?;
        let mut kept = (0..).map(|index| rejected.binary_search_by_key(&index, |error| error.index).is_err());
        for half in &mut halves {
            half.retain(|_| kept.next() == Some(true));
        }
        added = call("add", &[Part::column("groups", &halves)])?;
        ensure!(Parts(&added).find("errors").is_none(), "`add_input` rejected a value that it had accepted before");
    }

    let partials: Vec<Bytes> = Parts(&added).require("accumulators")?.values()?;
    let merged = whole_group(call("merge", &[Part::column("groups", &[partials])])?)?;
    let mut reply = whole_group(call("extract", &merged)?)?;
    reply.extend(errors);
    Ok(reply)
}

/// With only one group, that group's failure is the test's.
fn whole_group(reply: Vec<Part>) -> Result<Vec<Part>> {
    match RowError::all_in(&reply)?.pop() {
        None => Ok(reply),
        Some(RowError { message, class: None, .. }) => Err(Error::new(message)),
        Some(RowError { message, class: Some(class), .. }) => Err(Error::new(message).with_class(class)),
    }
}
