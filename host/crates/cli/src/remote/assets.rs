//! `cofferdam functions`, `files` and `secrets` manage what a tenant keeps on a server.

use std::path::PathBuf;

use clap::Subcommand;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::tenancy::SourceLanguage;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, print};
use super::{json_or_text, read_stdin};
use crate::{parse_pair, terminal};

#[derive(Subcommand)]
pub enum Functions {
    /// Add a component, or a file of Python or JavaScript, as a function's next version, and print that as NAME@VERSION
    Upload {
        name: String,
        /// A .py or .js file is source, and any other is a component
        file: PathBuf,
    },
    /// List all versions, with their signatures
    List,
    /// Call one of its functions on JSON Lines from standard input
    Call {
        #[arg(value_name = "NAME[@VERSION]")]
        reference: String,
        /// It may be left out if the version has only one
        function: Option<String>,
        /// Set an argument. The value is JSON, or else text
        #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = parse_pair)]
        args: Vec<(String, String)>,
        /// Grant one of the files on the server
        #[arg(long = "file", value_name = "NAME=PATH", value_parser = parse_pair)]
        files: Vec<(String, String)>,
        /// The time limit of each call, up to the quota's
        #[arg(long, value_name = "TIME")]
        timeout: Option<String>,
        /// The function's memory limit, up to the quota's
        #[arg(long, value_name = "SIZE")]
        memory: Option<String>,
        /// Take any number of rows from each, as a FlatMap does
        #[arg(long)]
        flat_map: bool,
    },
    /// Delete a version. Jobs that use it keep their copy
    Delete {
        #[arg(value_name = "NAME@VERSION")]
        reference: String,
    },
}

impl Functions {
    pub fn execute(self, client: &Client) -> Result<()> {
        match self {
            Self::Upload { name, file } => {
                let language = SourceLanguage::of_file(&file).map_or("", |language| language.interpreter().name());
                let stored =
                    client.upload_to(Method::POST, (&["functions", &name], &[("language", language)]), &file)?;
                terminal::print(&format!("{name}@{}\n", stored["version"]))
            }
            Self::List => client.print_list((&["functions"], &[])),
            Self::Call { reference, function, args, files, timeout, memory, flat_map } => {
                let (name, version) = reference.split_once('@').unwrap_or((&reference, "latest"));
                let rows =
                    serde_json::Deserializer::from_str(&read_stdin()?).into_iter().collect::<Result<Vec<Value>, _>>();
                let rows = rows.map_err(|error| Error::invalid(format!("stdin is not JSON Lines: {error}")))?;
                let args = Value::from_iter(args.into_iter().map(|(name, value)| (name, json_or_text(&value))));
                let limits = [("timeout", timeout), ("memory", memory)].into_iter();
                let limits = Value::from_iter(limits.filter_map(|(key, value)| Some((key, json_or_text(&value?)))));
                let body = json!({
                    "function": function,
                    "rows": rows,
                    "args": args,
                    "files": Value::from_iter(files),
                    "limits": limits,
                    "flat_map": flat_map,
                });
                print(&client.call(Method::POST, &["functions", name, version, "call"], &body)?)
            }
            Self::Delete { reference } => {
                let (name, version) = reference
                    .split_once('@')
                    .ok_or_else(|| Error::invalid("name the version to delete, as NAME@VERSION"))?;
                client.call(Method::DELETE, &["functions", name, version], &Value::Null).map(drop)
            }
        }
    }
}

#[derive(Subcommand)]
pub enum Files {
    /// Upload a file
    Put {
        file: PathBuf,
        /// Its path on the server [default: its name]
        path: Option<String>,
    },
    /// Download a file
    Get {
        path: String,
        /// Where it goes [default: its name, here]
        file: Option<PathBuf>,
    },
    /// List the files, or those whose paths start so
    List { prefix: Option<String> },
    /// Delete a file
    Delete { path: String },
}

impl Files {
    pub fn execute(self, client: &Client) -> Result<()> {
        match self {
            Self::Put { file, path } => {
                let path = path.unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().into_owned());
                print(&client.upload(Method::PUT, &["files", &path], &file)?)
            }
            Self::Get { path, file } => client.download(
                &["files", &path],
                &file.unwrap_or_else(|| path.rsplit('/').next().unwrap_or_default().into()),
            ),
            Self::List { prefix } => client.print_list((&["files"], &[("prefix", &prefix.unwrap_or_default())])),
            Self::Delete { path } => client.call(Method::DELETE, &["files", &path], &Value::Null).map(drop),
        }
    }
}

#[derive(Subcommand)]
pub enum Secrets {
    /// Set a secret to standard input, less its last line end
    Set { name: String },
    /// List their names
    List,
    /// Delete a secret
    Delete { name: String },
}

impl Secrets {
    pub fn execute(self, client: &Client) -> Result<()> {
        match self {
            Self::Set { name } => {
                if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
                    terminal::tell(&format!("Type the value of {}, then Enter and Ctrl-D.", text::printable(&name)));
                }
                let text = read_stdin()?;
                let value = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text);
                client.call(Method::PUT, &["secrets", &name], &json!({"value": value})).map(drop)
            }
            Self::List => client.print_list((&["secrets"], &[])),
            Self::Delete { name } => client.call(Method::DELETE, &["secrets", &name], &Value::Null).map(drop),
        }
    }
}
