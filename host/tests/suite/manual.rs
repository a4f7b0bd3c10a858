//! Holds the manual to the registry, so that neither has a type or a key that the other lacks.

use std::collections::BTreeSet;

use crate::support::repository;

/// The pages whose tables of keys are all about a transform's `config`.
const REFERENCE: [&str; 10] = [
    "transforms",
    "sql",
    "files",
    "writing-files",
    "kafka",
    "bigquery",
    "databases",
    "iceberg",
    "hosted-events",
    "http",
];

fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join(format!("docs/{name}.md"))).unwrap()
}

/// The first word of each piece of code in `text`.
fn code_words(text: &str) -> impl Iterator<Item = &str> {
    let is_outside_word = |letter: char| !letter.is_alphanumeric() && letter != '_';
    text.lines()
        .flat_map(|line| line.split('`').skip(1).step_by(2))
        .filter_map(move |code| code.split(is_outside_word).next())
}

#[test]
fn it_has_every_type_and_key() {
    let manual = REFERENCE.iter().chain(&["streams", "continuous"]).map(|name| page(name)).collect::<String>();
    let words: BTreeSet<_> = code_words(&manual).collect();
    let mut missing = BTreeSet::new();
    for ty in cofferdam::registry().types() {
        if !manual.contains(ty.name) {
            missing.insert(ty.name);
        }
        missing.extend(ty.all_keys().into_iter().filter(|key| !words.contains(key)));
    }
    assert_eq!(missing, BTreeSet::new());
}

#[test]
fn its_tables_have_only_keys_that_exist() {
    let registry = cofferdam::registry();
    let mut unknown = Vec::new();
    for name in REFERENCE {
        let page = page(name);
        let tables = page.split("\n#").flat_map(|section| {
            let heading = section.lines().next().unwrap_or_default();
            section.split("\n\n").filter(|block| block.starts_with("| Key |")).map(move |table| (heading, table))
        });
        for (heading, table) in tables {
            // A table is about the types that its heading names, if it names any.
            let is_named = |name| heading.split([' ', ',']).any(|word| word == name);
            let names_any = registry.names().any(is_named);
            let types = registry.types().filter(|ty| !names_any || is_named(ty.name));
            let keys: Vec<_> = types.flat_map(|ty| ty.all_keys()).collect();
            // In a row's first cell, a colon parts the keys from their values.
            let listed = table.lines().filter_map(|row| row.split(['|', ':']).nth(1)).flat_map(code_words);
            unknown.extend(listed.filter(|key| !keys.contains(key)).map(|key| format!("{name}.md,{heading}: {key}")));
        }
    }
    assert_eq!(unknown, Vec::<String>::new());
}
