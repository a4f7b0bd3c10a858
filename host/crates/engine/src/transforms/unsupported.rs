//! What Beam YAML has and Cofferdam has not. Each is refused by name, with the nearest thing that works.

use cofferdam_data::base::{Error, Result, text};

use crate::graph::Transform;

const OWN_FUNCTION: &str = "write it as a function of a ParDo, inline or in a project that `cofferdam new` starts";
const MODEL: &str = "a function in Rust, C or pure Python can read a model from its `files`, and run it in a ParDo";

/// A type, why it cannot run here, and what to use.
const TRANSFORMS: [(&str, &str, &str); 6] = [
    ("PyTransform", "a function cannot build a part of the pipeline", OWN_FUNCTION),
    ("MLTransform", "it needs native Python packages", MODEL),
    ("RunInference", "it needs native Python packages", MODEL),
    ("AnomalyDetection", "it needs native Python packages", MODEL),
    (
        "Enrichment",
        "a function has no network",
        "use CallHttp, or read the other data too and use Join or a side input",
    ),
    ("DicomSearch", "a function has no network", "export the records to files, and read those"),
];

/// Beam's connectors, by what follows `ReadFrom` or `WriteTo`.
const SYSTEMS: &str = "BigQueryCDC BigTable Datadog Debezium Delta DeltaCDC Firestore IbmMQ \
    IcebergCDC Jms Kinesis MongoDB Oracle PubSub PubSubLite Snowflake Spanner \
    SpannerCDC Splunk SqlServer TFRecord";

/// `known` has the types that exist here.
pub fn refuse(transform: &Transform, known: &[&str]) -> Result<()> {
    let kind = transform.kind.text()?;
    super::call::dependencies::read(&transform.config)?;
    match refusal(kind, known).filter(|_| !known.contains(&kind)) {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

fn refusal(kind: &str, known: &[&str]) -> Option<Error> {
    if let Some((_, cause, instead)) = TRANSFORMS.iter().find(|(name, ..)| *name == kind) {
        return Some(Error::invalid(format!("Beam's `{kind}` cannot run here: {cause}")).help(*instead));
    }
    let connector = if kind == "IcebergAddFiles" { "WriteToIcebergCDC" } else { kind };
    let (prefix, system) =
        ["ReadFrom", "WriteTo"].into_iter().find_map(|prefix| Some((prefix, connector.strip_prefix(prefix)?)))?;
    let others: Vec<_> = known.iter().copied().filter(|name| name.starts_with(prefix)).collect();
    SYSTEMS.split_whitespace().any(|known| known == system).then(|| {
        Error::invalid(format!("Beam's `{kind}` cannot run here: there is no such connector"))
            .help(format!("move the data through one of {}", text::quoted_list(&others)))
    })
}
