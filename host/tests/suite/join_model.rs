//! Joins of several inputs, against a model that tries every pair of rows.

use std::collections::BTreeSet;

use cofferdam::Options;
use serde_json::{Map, Value, json};

use crate::lives;
use crate::support::{CONFIGURATIONS, Project, sorted};

const KEYS: [&str; 2] = ["x", "y"];

/// A row of the result: for each input, the position of its row, if it has one there.
type Joined = Vec<Option<usize>>;

struct Case {
    /// For each input, each row's values of [`KEYS`].
    inputs: Vec<Vec<[Option<u8>; 2]>>,
    /// Sets of an input and a key of it.
    equalities: Vec<Vec<(usize, usize)>>,
    kind: Value,
    outer: Vec<usize>,
}

impl Case {
    fn random(random: &mut fastrand::Rng) -> Self {
        let count = random.usize(2..=5);
        let mut inputs = Vec::new();
        for _ in 0..count {
            let rows = random.usize(1..=5);
            inputs.push((0..rows).map(|_| KEYS.map(|_| Some(random.u8(0..5)).filter(|&key| key > 0))).collect());
        }
        // A random tree, which is sometimes a star and sometimes a chain, in no relation to the inputs' order.
        let mut order: Vec<usize> = (0..count).collect();
        random.shuffle(&mut order);
        let mut equalities: Vec<Vec<(usize, usize)>> = Vec::new();
        for (position, &input) in order.iter().enumerate().skip(1) {
            let own = (input, random.usize(..2));
            match equalities.last_mut() {
                Some(shared) if random.u8(..4) == 0 => shared.push(own),
                _ => equalities.push(vec![own, (order[random.usize(..position)], random.usize(..2))]),
            }
        }
        if random.u8(..4) == 0 {
            equalities.push(vec![(order[0], 1), (order[count - 1], 1)]);
        }
        random.shuffle(&mut equalities);
        let (kind, outer) = match random.u8(..8) {
            0 => (json!("inner"), vec![]),
            1 => (json!("left"), vec![0]),
            2 => (json!("right"), vec![count - 1]),
            3 => (json!("outer"), order),
            _ => {
                random.shuffle(&mut order);
                order.truncate(random.usize(1..=2));
                (json!({"outer": order.iter().map(|&input| alias(input)).collect::<Vec<_>>()}), order)
            }
        };
        Self { inputs, equalities, kind, outer }
    }

    /// Its transforms, which write to the sink `name`.
    fn transforms(&self, name: &str) -> Vec<Value> {
        let mut transforms = Vec::new();
        let mut inputs = Map::new();
        let mut fields = Map::new();
        for (input, rows) in self.inputs.iter().enumerate() {
            let source = format!("{name}_{input}");
            let rows: Vec<_> = rows.iter().enumerate().map(|(id, [x, y])| json!({"id": id, "x": x, "y": y})).collect();
            transforms.push(json!({"type": "Create", "name": source, "config": {"elements": rows}}));
            inputs.insert(alias(input), source.into());
            fields.insert(alias(input), json!({alias(input): "id"}));
        }
        let spell = |columns: &Vec<(usize, usize)>| -> Value {
            columns.iter().map(|&(input, key)| (alias(input), KEYS[key])).collect()
        };
        let equalities: Vec<_> = self.equalities.iter().map(spell).collect();
        let config = json!({"type": self.kind, "equalities": equalities, "fields": fields});
        transforms.push(json!({"type": "Join", "name": name, "input": inputs, "config": config}));
        transforms.push(json!({"type": "WriteToJson", "input": name, "config": {"path": name}}));
        transforms
    }

    fn is_linked(&self, joined: &[usize], next: usize) -> bool {
        self.equalities.iter().any(|columns| {
            columns.iter().any(|(input, _)| *input == next) && columns.iter().any(|(input, _)| joined.contains(input))
        })
    }

    fn matches(&self, joined: &[usize], so_far: &Joined, next: usize, row: usize) -> bool {
        self.equalities.iter().all(|columns| {
            let earlier: Vec<_> = columns.iter().filter(|(input, _)| joined.contains(input)).collect();
            let Some((_, own)) = columns.iter().find(|(input, _)| *input == next && !earlier.is_empty()) else {
                return true;
            };
            let key = earlier.iter().find_map(|(input, key)| self.inputs[*input][so_far[*input]?][*key]);
            key.is_some() && key == self.inputs[next][row][*own]
        })
    }

    fn model(&self) -> Vec<Joined> {
        let count = self.inputs.len();
        let with = |mut so_far: Joined, input: usize, row: usize| {
            so_far[input] = Some(row);
            so_far
        };
        let first = if self.kind == "right" { count - 1 } else { 0 };
        let mut joined = vec![first];
        let mut results: Vec<_> =
            (0..self.inputs[first].len()).map(|row| with(vec![None; count], first, row)).collect();
        while let Some(next) = (0..count).find(|input| !joined.contains(input) && self.is_linked(&joined, *input)) {
            let mut unmatched: BTreeSet<usize> = (0..self.inputs[next].len()).collect();
            for so_far in std::mem::take(&mut results) {
                let partners: Vec<_> =
                    (0..self.inputs[next].len()).filter(|&row| self.matches(&joined, &so_far, next, row)).collect();
                for row in &partners {
                    unmatched.remove(row);
                    results.push(with(so_far.clone(), next, *row));
                }
                if partners.is_empty() && self.outer.iter().any(|&input| so_far[input].is_some()) {
                    results.push(so_far);
                }
            }
            if self.outer.contains(&next) {
                results.extend(unmatched.into_iter().map(|row| with(vec![None; count], next, row)));
            }
            joined.push(next);
        }
        results
    }
}

fn alias(input: usize) -> String {
    format!("in{input}")
}

#[test]
fn joins_agree_with_the_model_and_keep_every_row_of_an_outer_input() {
    for (seed, flags) in (0..).zip(&CONFIGURATIONS) {
        let mut random = fastrand::Rng::with_seed(seed);
        let cases: Vec<_> = (0..30).map(|number| (format!("join{number}"), Case::random(&mut random))).collect();
        let transforms: Vec<_> = cases.iter().flat_map(|(name, case)| case.transforms(name)).collect();
        let project = Project::new();
        project.run(&json!({"pipeline": {"transforms": transforms}}), flags).exits(0);

        for (name, case) in &cases {
            let found = project.rows(name);
            let context = Value::from(case.transforms(name));
            for &input in &case.outer {
                let kept: BTreeSet<_> = found.iter().filter_map(|row| row[alias(input)].as_u64()).collect();
                assert_eq!(kept.len(), case.inputs[input].len(), "rows of input {input} are lost in {context}");
            }
            let spell = |joined: Joined| -> Value {
                joined.into_iter().enumerate().map(|(input, row)| (alias(input), json!(row))).collect()
            };
            assert_eq!(found, sorted(case.model().into_iter().map(spell)), "{context}");
        }
    }
}

/// The table has rows that match in an early life and in no later one. It is in memory, and then on disk.
#[test]
fn an_outer_join_remembers_its_matches_through_restarts() {
    let numbers = |range: std::ops::Range<i32>| Value::from_iter(range.map(|n| json!({"k": n % 500, "n": n})));
    let fields = json!({"large": {"large": "n"}, "small": {"small": "n"}});
    let pipeline = json!({"pipeline": {"transforms": [
        {"type": "Create", "name": "Large", "config": {"elements": numbers(0..700)}},
        {"type": "Create", "name": "Small", "config": {"elements": numbers(-100..300)}},
        {"type": "Join", "input": {"large": "Large", "small": "Small"}, "config": {"type": "outer", "equalities": "k", "fields": fields}},
        {"type": "WriteToJson", "input": "Join", "config": {"path": "out"}},
    ]}});
    let of_large = (0..700).map(|n| json!({"large": n, "small": (n % 500 < 300).then_some(n % 500)}));
    let wanted = sorted(of_large.chain((-100..0).map(|n| json!({"large": null, "small": n}))));
    for memory in [1 << 30, 4 << 10] {
        let project = Project::new();
        let lives = lives::run(&project, &pipeline, &Options::new().batch_rows(1).memory(memory), |_| 0);
        assert!(lives.reports.len() > 10, "it had {} lives", lives.reports.len());
        assert_eq!(project.rows("out"), wanted);
    }
}
