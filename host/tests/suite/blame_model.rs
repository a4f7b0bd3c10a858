//! Errors, panics, spins and memory hogs at random rows: no row is lost, doubled or wrongly blamed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{CONFIGURATIONS, Project, acts, around, function, pick, sorted};

const FAULTS: [(&str, &str); 6] = [
    ("error", "error"),
    ("panic", "trap"),
    ("abort", "trap"),
    ("hog", "memory"),
    ("try-hog", "memory"),
    ("spin", "timeout"),
];

fn limits() -> Value {
    json!({"timeout": "60ms", "memory": "8MiB"})
}

/// Each row's act, and the kind of dead letter that it must become.
fn random_acts(seed: u64) -> Vec<(&'static str, Option<&'static str>)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (rows, one_in) = [(600, 40), (150, 6), (30, 1)][seed as usize % 3];
    let mut spins_left = 2;
    let mut next = || match FAULTS[random.usize(..FAULTS.len())] {
        _ if random.usize(..one_in) > 0 => (if random.bool() { "fine" } else { "leak 40000" }, None),
        ("spin", _) if spins_left == 0 => ("fine", None),
        (act, kind) => {
            spins_left -= usize::from(act == "spin");
            (act, Some(kind))
        }
    };
    (0..rows).map(|_| next()).collect()
}

fn expected_dead(rows: &[(&str, Option<&str>)]) -> Value {
    sorted(rows.iter().enumerate().filter_map(|(id, (_, kind))| Some(json!([id, (*kind)?])))).into()
}

fn check_rows(seeds: std::ops::Range<u64>, kind: &str, config: Value, outputs: &[&str]) {
    for seed in seeds {
        let (rows, project) = (random_acts(seed), Project::new());
        let pipeline = around(acts(rows.iter().map(|(act, _)| act)), kind, config.clone(), outputs);
        let survivors =
            sorted(rows.iter().enumerate().filter(|(_, (_, kind))| kind.is_none()).map(|(id, _)| json!([id])));
        for flags in CONFIGURATIONS {
            project.run(&pipeline, &flags).exits(0);
            assert_eq!(pick(&project.rows("out"), &["/id"]), json!(survivors), "seed {seed}, {flags:?}");
            assert_eq!(
                pick(&project.rows("dead"), &["/element/id", "/kind"]),
                expected_dead(&rows),
                "seed {seed}, {flags:?}"
            );
            if kind == "ParDo" {
                let finished = rows.iter().filter(|(_, kind)| matches!(kind, None | Some("error"))).count();
                assert_eq!(
                    project.report("T")["counters"]["processed"],
                    finished,
                    "a lost call's counts must not stand"
                );
            }
        }
    }
}

#[test]
fn in_a_do_fn() {
    check_rows(0..9, "ParDo", json!({"fn": function("misbehaving", "do_fn", json!({})), "limits": limits()}), &["T"]);
}

#[test]
fn in_a_partition_fn() {
    let config =
        json!({"by": function("misbehaving", "partition_fn", json!({})), "outputs": ["a", "b"], "limits": limits()});
    check_rows(10..13, "Partition", config, &["T.a", "T.b"]);
}

#[test]
#[ignore = "slow"]
fn in_two_fields_of_one_row() {
    let fields = json!({"id": function("misbehaving", "map_fn", json!({})), "kept": function("misbehaving", "filter_fn", json!({}))});
    check_rows(20..23, "MapToFields", json!({"fields": fields, "limits": limits()}), &["T"]);
}

/// A row may fail in a built-in, a filter, a map or a CombineFn, or in several. Those under a guard must not.
#[test]
fn in_a_query() {
    const QUERY: &str = "
        select id % 3 as k, count(*) as n, sum(case when guarded then 0 else f(id, of_map) + 0 * (1 / divisor) end) as ids,
            sum(cast(digits as bigint)) as ones, combined(of_combiner) as counted
        from PCOLLECTION where guarded or keep(id, of_filter) group by 1";
    let functions = json!({
        "f": function("misbehaving", "map_fn", json!({})),
        "keep": function("misbehaving", "filter_fn", json!({})),
        "combined": function("misbehaving", "combine_fn", json!({})),
    });
    let config = json!({"query": QUERY, "functions": functions, "limits": limits()});
    for seed in 50..53 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rows = Vec::new();
        let mut dead = Vec::new();
        let mut groups = BTreeMap::<usize, (usize, usize)>::new();
        for (id, (act, kind)) in random_acts(seed).into_iter().enumerate() {
            let place = ["of_filter", "of_map", "of_combiner"][random.usize(..3)];
            let is_guarded = random.usize(..4) == 0;
            let divisor = usize::from(random.usize(..10) > 0);
            let digits = if random.usize(..10) > 0 { "1" } else { "one" };
            let mut row = json!({"id": id, "guarded": is_guarded, "divisor": divisor, "digits": digits});
            for field in ["of_filter", "of_map", "of_combiner"] {
                row[field] = if field == place { act } else { "fine" }.into();
            }
            rows.push(row);
            let fails_in_function = kind.is_some() && (place == "of_combiner" || !is_guarded);
            if fails_in_function || digits == "one" || (divisor == 0 && !is_guarded) {
                dead.push(json!([id]));
                continue;
            }
            let (count, ids) = groups.entry(id % 3).or_default();
            *count += 1;
            *ids += if is_guarded { 0 } else { id };
        }
        let expected = sorted(groups.iter().map(|(k, (count, ids))| json!([k, count, ids, count, count])));
        let project = Project::new();
        for flags in CONFIGURATIONS {
            project.run(&around(rows.clone().into(), "Sql", config.clone(), &["T"]), &flags).exits(0);
            let found = pick(&project.rows("out"), &["/k", "/n", "/ids", "/ones", "/counted"]);
            assert_eq!(found, json!(expected), "seed {seed}, {flags:?}");
            assert_eq!(
                pick(&project.rows("dead"), &["/element/id"]),
                json!(sorted(dead.clone())),
                "seed {seed}, {flags:?}"
            );
        }
    }
}

/// A rejected row joins no aggregate, not even a built-in one, and does not bridge two sessions.
#[test]
#[ignore = "slow"]
fn in_a_combine_fn_over_sessions() {
    const KEYS: usize = 3;
    for seed in 30..36 {
        let (rows, project) = (random_acts(seed), Project::new());
        let elements: Vec<_> =
            rows.iter().enumerate().map(|(id, (act, _))| json!({"id": id, "act": act, "key": id % KEYS})).collect();
        let combine = json!({"first": {"value": "id", "fn": "min"}, "rows": {"value": "act", "fn": function("misbehaving", "combine_fn", json!({}))}});
        let config =
            json!({"group_by": "key", "combine": combine, "limits": limits(), "error_handling": {"output": "bad"}});
        let pipeline = json!({"pipeline": {"type": "chain", "transforms": [
            {"type": "Create", "config": {"elements": elements}},
            {"type": "AssignTimestamps", "config": {"timestamp": "id"}},
            {"type": "Combine", "windowing": {"type": "sessions", "gap": KEYS + 1}, "config": config},
            {"type": "WriteToJson", "config": {"path": "out"}},
        ], "extra_transforms": [{"type": "WriteToJson", "input": "Combine.bad", "config": {"path": "dead"}}]}});

        let mut sessions = BTreeMap::<usize, usize>::new();
        for id in (0..rows.len()).filter(|&id| rows[id].1.is_none()) {
            let unbroken = (0..=id).rev().step_by(KEYS).take_while(|&earlier| rows[earlier].1.is_none());
            *sessions.entry(unbroken.last().unwrap()).or_default() += 1;
        }
        for flags in CONFIGURATIONS {
            project.run(&pipeline, &flags).exits(0);
            let expected = sorted(sessions.iter().map(|session| json!(session)));
            assert_eq!(pick(&project.rows("out"), &["/first", "/rows"]), json!(expected), "seed {seed}, {flags:?}");
            assert_eq!(
                pick(&project.rows("dead"), &["/element/id", "/kind"]),
                expected_dead(&rows),
                "seed {seed}, {flags:?}"
            );
        }
    }
}

/// Slow rows and timers go to quarantine and park their keys, while the other keys' state goes to disk and comes back.
#[test]
fn in_a_stateful_function_whose_state_spills() {
    const KEYS: usize = 300;
    for (seed, flags) in (40..).zip(CONFIGURATIONS) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut faults = vec![("", None); 1500];
        let odd =
            [(" spin", Some("timeout")), (" work:40000000", None), (" panic", Some("trap")), (" error", Some("error"))];
        for fault in odd.repeat(2) {
            faults[random.usize(..1500)] = fault;
        }
        let keys: Vec<usize> = faults.iter().map(|_| random.usize(..KEYS)).collect();
        let rows = faults.iter().zip(&keys).enumerate().map(|(id, ((fault, _), key))| {
            let at_end = if *key == 0 { "work:40000000" } else { "" };
            json!({"id": id, "k": key.to_string(), "ops": format!("sum:{id} fill:4000 event:a:end:{at_end}{fault}")})
        });
        let limits = json!({"timeout": "400ms"});
        let config = json!({"fn": function("fixtures", "scripted_state", json!({})), "key": "k", "limits": limits});
        let project = Project::new();
        let flags = [&flags[..], &["--memory", "4MiB"]].concat();
        project.run(&around(rows.collect(), "ParDo", config, &["T"]), &flags).exits(0).says("Spilled ");

        let mut sums = BTreeMap::<String, usize>::new();
        for (id, key) in keys.iter().enumerate().filter(|(id, _)| faults[*id].1.is_none()) {
            *sums.entry(key.to_string()).or_default() += id;
        }
        let mut at_end = project.rows("out");
        at_end.retain(|row| row["source"].as_str().unwrap().starts_with("event"));
        assert_eq!(pick(&at_end, &["/key", "/sum"]), json!(sorted(sums.iter().map(|sum| json!(sum)))), "seed {seed}");
        assert_eq!(pick(&project.rows("dead"), &["/element/id", "/kind"]), expected_dead(&faults), "seed {seed}");
    }
}
