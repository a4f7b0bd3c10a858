//! Which stage keeps which part of a stream's state.
//!
//! A scheduler keeps state under a stage's id, and cannot move it to another. So a changed pipeline's stages take over the
//! ids of those that had their parts, and a change that would move a part is refused before the job is submitted.

use std::collections::BTreeSet;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::log::LogLevel;
use serde::{Deserialize, Serialize};

use super::graph::{Topology, Vertex};
use crate::engine::bind_widest::Bound;
use crate::engine::checkpoint::{self, Owner, Part, Restart};
use crate::engine::cluster::placement::Placement;
use crate::graph::numbered_names;
use crate::operator::{Run, SourceEstimates, Work};

/// What a later run must know of a stream's plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    /// Each with the ids of the stages that have it. A table may be in several.
    parts: Vec<(Part, BTreeSet<String>)>,
    /// What the job's joins were planned by.
    pub(super) estimates: Option<SourceEstimates>,
}

/// The parts of a stream's plan.
pub fn parts(bound: &Bound) -> impl Iterator<Item = (Part, Owner)> + use<> {
    let (parts, owners) = checkpoint::list_parts(bound, &Run { is_continuous: true, ..Run::default() });
    parts.into_iter().zip(owners)
}

pub fn is_in(bound: &Bound, placement: &Placement, owner: Owner) -> bool {
    match owner {
        Owner::Step(step) => placement.runs(step),
        Owner::Sink(sink) => placement.sinks(bound).contains(&sink),
    }
}

impl Layout {
    /// Gives each vertex its id: that which one of its parts had in the `earlier` layout, or else a new one.
    pub(super) fn assign(
        bound: &Bound,
        topology: &Topology<'_>,
        vertices: &mut [Vertex],
        earlier: Option<&Self>,
    ) -> Self {
        let stages_of = |owner| {
            let holders =
                vertices.iter().enumerate().filter(|(_, vertex)| is_in(bound, topology.whole(vertex.stage), owner));
            holders.map(|(position, _)| position).collect::<Vec<_>>()
        };
        let placed: Vec<_> = parts(bound).map(|(part, owner)| (part, stages_of(owner))).collect();
        let mut taken = BTreeSet::new();
        for (part, holders) in &placed {
            if let ([holder], Some(ids)) = (&holders[..], earlier.and_then(|earlier| earlier.ids_of(part)))
                && let [id] = Vec::from_iter(ids)[..]
                && vertices[*holder].id.is_empty()
                && taken.insert(id.clone())
            {
                vertices[*holder].id.clone_from(id);
            }
        }
        for (position, vertex) in vertices.iter_mut().enumerate().filter(|(_, vertex)| vertex.id.is_empty()) {
            let first = placed.iter().find(|(_, holders)| holders[..] == [position]);
            let name = first.map_or(vertex.name.clone(), |(part, _)| format!("{} [{}]", part.transform, part.role));
            vertex.id = numbered_names(&name).find(|id| taken.insert(id.clone())).unwrap_or_default();
        }
        let with_ids = placed.into_iter().map(|(mut part, holders)| {
            part.signature.conceal(&bound.context.secrets);
            (part, holders.into_iter().map(|holder| vertices[holder].id.clone()).collect())
        });
        Self { parts: with_ids.collect(), estimates: bound.estimates.clone() }
    }

    /// Fails unless a job of this layout can go on from the state of the `earlier` one.
    pub(super) fn check_change(&self, earlier: &Self, restart: &Restart<'_>) -> Result<()> {
        let bound = restart.bound;
        let (mut parts, owners): (Vec<_>, Vec<_>) = parts(bound).unzip();
        let ids: BTreeSet<_> = self.parts.iter().flat_map(|(_, ids)| ids).collect();
        // Only a stage's own workers can tell whether it has rows in quarantine, and one that has gone has no workers.
        let doubted = |(part, own): &(Part, BTreeSet<String>)| Part {
            holds_rows: part.signature.is_transient() && own.iter().any(|id| !ids.contains(id)),
            ..part.clone()
        };
        let saved: Vec<_> = earlier.parts.iter().map(doubted).collect();
        let losses = restart.adopt(&mut parts, &owners, &saved).map_err(checkpoint::cannot_resume)?;
        for ((part, owner), (_, own)) in parts.iter().zip(owners).zip(&self.parts) {
            let before = earlier.ids_of(part).filter(|_| part.saved_signature.is_some());
            let is_table = matches!(owner, Owner::Step(step) if bound.plan.steps[step].fills_table());
            let is_stream =
                matches!(owner, Owner::Step(step) if matches!(bound.plan.steps[step].work, Work::Stream(_)));
            // The stage that finds late rows would not know which windows a later one has closed already.
            let change = match (before, &part.saved_signature) {
                (Some(before), _) if before != own && !(is_table && own.is_subset(before)) => {
                    "would move to another stage"
                }
                (_, Some(saved)) if saved.lateness < part.signature.lateness => "allows more lateness",
                (None, _) if is_stream => "is a new stream",
                _ => continue,
            };
            let message =
                format!("`{}` {change}, which a job on a cluster cannot take", text::printable(&part.transform));
            return Err(checkpoint::cannot_resume(Error::invalid(message)));
        }
        for (transform, loss) in losses {
            let text = bound.context.secrets.mask(&format!("dropping its state, as allowed: {loss}"));
            bound.context.log(&transform, LogLevel::Warn, &text);
        }
        Ok(())
    }

    fn ids_of(&self, part: &Part) -> Option<&BTreeSet<String>> {
        self.parts.iter().find(|(known, _)| known.is(part)).map(|(_, ids)| ids)
    }
}
