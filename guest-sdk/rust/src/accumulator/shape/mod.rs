//! Finds a type's serde shape by deserializing sample values and noting what the type asks for.
//!
//! One value shows one variant of each enum, so there is a further pass for each variant. A type that rejects its
//! sample (1, or an empty string) ends that pass early, and hides the fields after it.

mod access;
mod deserializer;

use std::collections::{BTreeMap, BTreeSet};

use serde::de::value::Error;
use serde::de::{DeserializeOwned, Error as _};

/// Ends the descent into a recursive type that has no small value.
const MAX_DEPTH: usize = 64;

/// The variant to take at each enum's path. The default is the first.
type Plan = BTreeMap<String, usize>;

/// A line for each place in `T`, or none if `T` needs a format that describes itself.
pub fn trace<T: DeserializeOwned>() -> Option<BTreeSet<String>> {
    let mut tracer = Tracer { pending: vec![Plan::new()], ..Tracer::default() };
    while let Some(plan) = tracer.pending.pop() {
        tracer.plan = plan;
        let _ = T::deserialize(&mut tracer);
    }
    (!tracer.needs_self_description).then_some(tracer.lines)
}

#[derive(Default)]
struct Tracer {
    lines: BTreeSet<String>,
    needs_self_description: bool,
    plan: Plan,
    pending: Vec<Plan>,
    path: String,
    /// The visitors of the containers on the path. Their names reveal recursion, and never reach `lines`.
    containers: Vec<&'static str>,
    /// Set inside a type's own recurrence, where the only aim is to finish the value.
    recurring: bool,
}

impl Tracer {
    /// Notes what stands at the current path, and tells whether that is news.
    fn note(&mut self, what: &str) -> bool {
        !self.recurring && self.lines.insert(format!("{}: {what}", self.path))
    }

    /// Runs `visit` one step further down the path.
    fn at<R>(&mut self, step: &str, visit: impl FnOnce(&mut Self) -> R) -> R {
        let length = self.path.len();
        self.path.extend(["/", step]);
        let result = visit(self);
        self.path.truncate(length);
        result
    }

    /// Notes a container whose visitor is `V`, and runs `visit` inside it.
    fn container<V, R>(&mut self, what: &str, visit: impl FnOnce(&mut Self) -> Result<R, Error>) -> Result<R, Error> {
        if self.containers.len() == MAX_DEPTH {
            return Err(Error::custom("too deep"));
        }
        let (visitor, was_recurring) = (std::any::type_name::<V>(), self.recurring);
        if let Some(depth) = self.containers.iter().position(|outer| *outer == visitor) {
            self.note(&format!("as at depth {depth}"));
            self.recurring = true;
        }
        self.note(what);
        self.containers.push(visitor);
        let result = visit(self);
        self.containers.pop();
        self.recurring = was_recurring;
        result
    }

    /// Picks a variant of the innermost container, and plans a pass for each of the others.
    fn choose(&mut self, variants: &[&str]) -> usize {
        if self.recurring {
            // Each recurrence tries the next variant, until one does not recur.
            let recurrences = self.containers.iter().filter(|outer| Some(*outer) == self.containers.last()).count();
            return recurrences.saturating_sub(2) % variants.len();
        }
        if self.note(&variants.join(" | ")) {
            for variant in 1..variants.len() {
                let mut plan = self.plan.clone();
                plan.insert(self.path.clone(), variant);
                self.pending.push(plan);
            }
        }
        self.plan.get(&self.path).copied().unwrap_or(0)
    }
}
