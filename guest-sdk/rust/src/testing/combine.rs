//! The host's part in a Combine, for one group.

use super::outcome::RowError;
use super::reply::Reply;
use super::session::{Session, as_a_whole};
use crate::abi::{Part, Parts};
use crate::{Bytes, Data, Result, ensure};

/// Replies with `extract`'s result, and the errors of the values that `add` rejected.
pub fn one_group<T: Data>(mut values: Vec<T>, session: &mut Session) -> Result<()> {
    let second_half = values.split_off(values.len() / 2);
    let mut halves = [values, second_half];
    let mut added = session.call("add", &[Part::column("groups", &halves)])?;

    let errors = Parts(&added).find("errors").cloned();
    if errors.is_some() {
        let rejected = RowError::all_in(&added)?;
        let mut kept = (0..).map(|index| rejected.binary_search_by_key(&index, |error| error.index).is_err());
        for half in &mut halves {
            half.retain(|_| kept.next() == Some(true));
        }
        added = session.call("add", &[Part::column("groups", &halves)])?;
        ensure!(Parts(&added).find("errors").is_none(), "`add_input` rejected a value that it had accepted before");
    }

    let partials: Vec<Bytes> = Parts(&added).require("accumulators")?.values()?;
    let merged = as_a_whole(session.call("merge", &[Part::column("groups", &[partials])])?)?;
    let mut reply = as_a_whole(session.call("extract", &merged)?)?;
    reply.extend(errors);
    session.replies.push(Reply::new(reply, &[])?);
    Ok(())
}
