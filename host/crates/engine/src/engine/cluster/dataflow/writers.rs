//! Each subtask that writes to a stream's sink is a *writer*, with an id and a log of its own. To the sink, it is a job that
//! takes checkpoints under that id.
//!
//! After a restart, a writer's log comes to the subtask that owns the writer's first key group. That goes on as the first
//! writer that it gets, and *ends* any other, which then commits all that it has. No later attempt goes on as one that has
//! been ended, though it may start from the same checkpoint with more subtasks.

use std::collections::BTreeMap;
use std::path::Path;

use cofferdam_data::base::Result;

use super::graph::Continuous;
use super::notes::Note;
use super::snapshot::Snapshot;
use super::state::State;
use crate::context::Division;
use crate::engine::bind_widest::Bound;
use crate::engine::checkpoint::Owner;
use crate::operator::{Checkpoints, LateFolder, Run};

pub struct Writers<'a> {
    pub bound: &'a Bound,
    pub division: Division,
    pub folder: &'a Path,
    pub continuous: &'a Continuous,
    pub snapshot: &'a Snapshot,
    /// Binds the job once more, since a sink can be opened only once.
    pub rebind: &'a dyn Fn() -> Result<Bound>,
}

impl Writers<'_> {
    /// Opens the sinks at the positions `own`. Returns the id of each one's writer, by the position of its part.
    pub fn open(&self, state: &State<'_>, own: &[usize], new_id: &str) -> Result<BTreeMap<usize, String>> {
        let Self { bound, snapshot, .. } = self;
        let mut ids = BTreeMap::new();
        for (position, owner) in state.owners.iter().enumerate() {
            let Owner::Sink(sink) = *owner else { continue };
            let mut continued = None;
            for (id, part, subtask) in self.earlier_writers(state.saved_positions[position]) {
                let ended = Note::ended(self.folder, id, &state.parts[position]);
                if continued.is_none() && own.contains(&sink) && !ended.exists()? {
                    continued = Some((id, part, subtask));
                    continue;
                }
                ended.leave()?;
                let run = Run { is_finished: true, ..self.run(id) };
                (self.rebind)()?.with_sink(sink, |sink| sink.open(&run, &mut snapshot.records_of(part, subtask)))?;
            }
            if own.contains(&sink) {
                let id = continued.map_or(new_id, |(id, ..)| id);
                let mut saved = continued.into_iter().flat_map(|(_, part, subtask)| snapshot.records_of(part, subtask));
                bound.with_sink(sink, |sink| sink.open(&self.run(id), &mut saved))?;
                ids.insert(position, id.to_owned());
            }
        }
        Ok(ids)
    }

    /// The writers of a saved part whose logs have come here: each one's id, that part, and its subtask.
    fn earlier_writers(&self, part: Option<usize>) -> Vec<(&str, usize, usize)> {
        let heads = self.snapshot.heads.iter().filter(|head| self.division.owns(head.division.first_key_group()));
        heads.filter_map(|head| Some((head.writers.get(&part?)?.as_str(), part?, head.division.index))).collect()
    }

    fn run(&self, id: &str) -> Run {
        Run {
            is_continuous: true,
            checkpoints: Some(Checkpoints { job_id: id.to_owned(), folder: self.folder.to_owned() }),
            late_rows: LateFolder { writer: Some(id.to_owned()), ..self.continuous.late_rows.clone() },
            ..Run::default()
        }
    }
}
