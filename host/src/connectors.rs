//! Puts together the transforms that this build's Cargo features have.

use crate::Registry;

/// The core transforms and every connector of this build. A program may add its own, for [`Options::registry`].
///
/// [`Options::registry`]: crate::Options::registry
pub fn registry() -> Registry {
    let mut registry = Registry::core();
    for &(feature, types) in FEATURES {
        registry.leave_out(feature, types);
    }
    #[cfg(feature = "files")]
    cofferdam_files::register(&mut registry);
    #[cfg(feature = "kafka")]
    cofferdam_kafka::register(&mut registry);
    #[cfg(feature = "bigquery")]
    cofferdam_bigquery::register(&mut registry);
    #[cfg(feature = "databases")]
    cofferdam_databases::register(&mut registry);
    #[cfg(feature = "http")]
    cofferdam_http::register(&mut registry);
    #[cfg(feature = "sql")]
    cofferdam_sql::register(&mut registry);
    #[cfg(feature = "iceberg")]
    cofferdam_iceberg::register(&mut registry);
    #[cfg(feature = "server")]
    cofferdam_server::register(&mut registry);
    #[cfg(feature = "distribution")]
    cofferdam_distribution::register(&mut registry);
    registry
}

/// The types that each feature adds, so that a build without it can say where one is.
const FEATURES: &[(&str, &[&str])] = &[
    (
        "files",
        &[
            "MatchAll",
            "ReadFromAvro",
            "ReadFromCsv",
            "ReadFromJson",
            "ReadFromParquet",
            "ReadFromText",
            "WriteToAvro",
            "WriteToCsv",
            "WriteToJson",
            "WriteToParquet",
            "WriteToText",
        ],
    ),
    ("kafka", &["ReadFromKafka", "WriteToKafka"]),
    ("bigquery", &["ReadFromBigQuery", "WriteToBigQuery"]),
    (
        "databases",
        &[
            "LookupInMySql",
            "LookupInPostgres",
            "ReadFromJdbc",
            "ReadFromMySql",
            "ReadFromPostgres",
            "ReadFromPostgresCDC",
            "WriteToJdbc",
            "WriteToMySql",
            "WriteToPostgres",
        ],
    ),
    ("http", &["CallHttp", "WriteToHttp"]),
    ("sql", &["Sql"]),
    ("iceberg", &["ReadFromIceberg", "WriteToIceberg"]),
    ("server", &["ReadFromHttp"]),
];

#[cfg(all(test, feature = "files", feature = "kafka", feature = "bigquery", feature = "server"))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Options, Pipeline};

    #[test]
    fn every_connector_belongs_to_a_feature() {
        let listed = FEATURES.iter().flat_map(|(_, types)| types.iter().copied());
        let expected: BTreeSet<_> = Registry::core().names().chain(listed).collect();
        assert_eq!(registry().names().collect::<BTreeSet<_>>(), expected);
    }

    #[test]
    fn a_build_that_cannot_fetch_or_check_signatures_refuses_the_function() {
        for source in ["path: udfs.wasm, signed_by: key.pub", "path: 'oci://localhost/udfs'"] {
            let steps = "{type: Create, config: {elements: [1]}}, {type: ParDo, config: {fn: {SOURCE, name: f}}}";
            let yaml = format!("pipeline: {{type: chain, transforms: [{}]}}", steps.replace("SOURCE", source));
            let pipeline = Pipeline::from_yaml(&yaml, ".", &[]).unwrap();
            let error = pipeline.run(&Options::new().registry(Registry::core())).unwrap_err().to_string();
            assert!(error.contains("lacks the Cargo feature `distribution`"), "{error}");
        }
    }

    #[test]
    fn a_build_with_no_sql_refuses_that_language() {
        let steps =
            "{type: Create, config: {elements: [1]}}, {type: Filter, config: {language: sql, keep: element > 0}}";
        let pipeline =
            Pipeline::from_yaml(&format!("pipeline: {{type: chain, transforms: [{steps}]}}"), ".", &[]).unwrap();
        let error = pipeline.run(&Options::new().registry(Registry::core())).unwrap_err().to_string();
        assert!(error.contains("build it with the Cargo feature `sql`"), "{error}");
    }

    #[test]
    fn a_type_that_is_left_out_names_its_feature() {
        let mut registry = Registry::core();
        registry.leave_out("kafka", &["ReadFromKafka"]);
        let pipeline = Pipeline::from_yaml("pipeline: {transforms: [{type: ReadFromKafka}]}", ".", &[]).unwrap();
        let error = pipeline.run(&Options::new().registry(registry)).unwrap_err().to_string();
        assert!(error.contains("build it with the Cargo feature `kafka`"), "{error}");
    }
}
