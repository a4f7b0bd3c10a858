//! Which database a transform may use, and what of it. That comes from its own settings, or on a server from a connection.

use std::sync::Arc;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::context::Secrets;
use cofferdam_engine::graph::{Node, Settings};
use cofferdam_engine::resolver::Address;
use cofferdam_engine::tenancy::{Access, Connection};
use cofferdam_engine::transforms::Binder;

use crate::database::Database;
use crate::dialect::Dialect;
use crate::endpoint::Endpoint;
use crate::name::TableName;

/// The keys of every transform here.
pub const KEYS: &[&str] =
    &["url", "username", "password", "connection_properties", "connection_init_sql", "table", "connection"];
/// Beam's keys for finding its driver and its password.
pub const JDBC_KEYS: &[&str] = &["type", "driver_class_name", "driver_jars", "secret_manager"];
/// Those that a connection stands for.
const OWN_KEYS: [&str; 5] = ["url", "username", "password", "connection_properties", "connection_init_sql"];
const SETTINGS: [&str; 8] =
    ["url", "username", "password", "ca.location", "certificate.location", "key.location", "queries", "changes"];

/// What a transform does with its table or query.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    Follow,
}

#[derive(Clone)]
pub enum Subject {
    /// The names that the table may have, of which the first is as the pipeline spells it.
    Table(Vec<TableName>),
    Query(String),
}

pub struct Grant<'a> {
    pub database: Arc<Database>,
    pub subject: Subject,
    /// The setting that names the subject.
    pub at: &'a Node,
    pub settings: Settings<'a>,
    pub tenant: Option<String>,
}

impl<'a> Grant<'a> {
    /// `dialect` is the one that the transform's type names, if it names one.
    pub fn find(binder: &Binder<'a>, dialect: Option<Dialect>, used: Use) -> Result<Self> {
        let settings = binder.settings()?;
        let resolver = &binder.resolver;
        let connection = resolver.connection_name(settings, &OWN_KEYS)?;
        if let Some(node) = settings.get("secret_manager") {
            return Err(node.error("there is no secret manager here").help("write `password: {secret: NAME}`"));
        }
        let dialect = dialect.or(settings.read("type", read_type)?);
        let (at, subject) = read_subject(binder, settings)?;
        let what = describe(&subject, used);
        let allows = |connection: &Connection| {
            dialect.is_none_or(|dialect| dialect.system() == connection.system)
                && permitted(&subject, used, connection).is_some()
        };
        let address = resolver.address(connection, &what, &allows).map_err(|error| error.at(at.span))?;
        let (endpoint, subject, tenant) = match address {
            Address::Granted { tenant, connection } => {
                let subject =
                    permitted(&subject, used, connection).ok_or_else(|| Error::internal("a grant is lost"))?;
                (of_connection(connection, &binder.job.secrets)?, subject, Some(tenant.to_owned()))
            }
            Address::Own { .. } => {
                let url = settings.require("url")?;
                let mut endpoint = own_endpoint(binder, settings)?;
                if let Some(dialect) = dialect.filter(|dialect| *dialect != endpoint.dialect) {
                    return Err(url.error(format!(
                        "the URL is {}'s, not {}'s",
                        endpoint.dialect.name(),
                        dialect.name()
                    )));
                }
                for path in endpoint.files() {
                    *path = resolver.asset(&path.to_string_lossy())?;
                }
                let subject = with_other_spellings(subject, endpoint.dialect);
                (endpoint, subject, None)
            }
        };
        endpoint.identity()?;
        if endpoint.user.is_none() {
            return Err(binder.config.error(format!("{} needs the key `username`", binder.kind)));
        }
        Ok(Self { database: Arc::new(Database::new(endpoint, binder)), subject, at, settings, tenant })
    }
}

fn read_type(node: &Node) -> Result<Dialect> {
    Dialect::named(node.text()?).ok_or_else(|| node.expected("`postgres` or `mysql`"))
}

fn read_subject<'a>(binder: &Binder<'_>, settings: Settings<'a>) -> Result<(&'a Node, Subject)> {
    match (settings.get("table"), settings.get("query")) {
        (Some(node), None) => {
            let name = TableName::parse(node.text()?).ok_or_else(|| node.expected("`table` or `schema.table`"))?;
            Ok((node, Subject::Table(vec![name])))
        }
        (None, Some(node)) if node.text()?.contains('\0') => Err(node.error("a query cannot have a NUL character")),
        (None, Some(node)) => {
            let query = node.text()?.trim_end_matches(|letter: char| letter == ';' || letter.is_whitespace());
            Ok((node, Subject::Query(query.to_owned())))
        }
        _ => Err(binder.config.error(format!("{} needs either `table` or `query`", binder.kind))),
    }
}

fn describe(subject: &Subject, used: Use) -> String {
    let verb = match used {
        Use::Read => "reading",
        Use::Write => "writing",
        Use::Follow => "following the changes of",
    };
    match subject {
        Subject::Table(names) => format!("{verb} the table `{}`", text::shorten(&names[0].to_string(), 200)),
        Subject::Query(_) => format!("{verb} a database with a `query`"),
    }
}

/// People write `ORDERS` for the table that PostgreSQL has as `orders`.
fn with_other_spellings(subject: Subject, dialect: Dialect) -> Subject {
    match subject {
        Subject::Table(mut names) if dialect == Dialect::Postgres => {
            names.push(names[0].in_lower_case());
            names.dedup();
            Subject::Table(names)
        }
        subject => subject,
    }
}

/// The subject as far as `connection` allows it. A table gets its schema, so that no search path can pick another.
fn permitted(subject: &Subject, used: Use, connection: &Connection) -> Option<Subject> {
    let dialect = [Dialect::Postgres, Dialect::MySql].into_iter().find(|each| each.system() == connection.system)?;
    let endpoint = of_connection(connection, &Secrets::default()).ok()?;
    let is_on = |key: &str| connection.settings.get(key).is_some_and(|value| value == "true");
    if used == Use::Follow && !is_on("changes") || used == Use::Write && connection.read_only {
        return None;
    }
    let Subject::Table(mut names) = with_other_spellings(subject.clone(), dialect) else {
        return is_on("queries").then(|| subject.clone());
    };
    let default_schema = match dialect {
        Dialect::Postgres => endpoint.schema.or(Some("public".into())),
        Dialect::MySql => endpoint.database,
    };
    for name in &mut names {
        name.schema = Some(name.schema.take().or(default_schema.clone())?);
    }
    names.retain(|name| connection.allows(connection.system, &name.to_string(), Access::Read));
    (!names.is_empty()).then_some(Subject::Table(names))
}

fn own_endpoint(binder: &Binder<'_>, settings: Settings<'_>) -> Result<Endpoint> {
    let secrets = &binder.job.secrets;
    let url = settings.require("url")?;
    let mut endpoint = Endpoint::parse(&binder.text_or_secret(url)?, secrets).map_err(|error| error.at(url.span))?;
    if let Some(node) = settings.get("connection_properties") {
        endpoint.set_properties(&binder.text_or_secret(node)?, secrets).map_err(|error| error.at(node.span))?;
    }
    if let Some(password) = settings.read("password", |node| binder.text_or_secret(node))? {
        secrets.hide(&password);
        endpoint.password = Some(password);
    }
    endpoint.user = settings.read("username", |node| binder.text_or_secret(node))?.or(endpoint.user);
    for statement in settings.get("connection_init_sql").map(Node::one_or_many).unwrap_or_default() {
        endpoint.init.push(statement.text()?.to_owned());
    }
    Ok(endpoint)
}

fn of_connection(connection: &Connection, secrets: &Secrets) -> Result<Endpoint> {
    let setting = |key: &str| connection.settings.get(key).cloned();
    let mut endpoint = Endpoint::parse(&setting("url").ok_or_else(|| Error::invalid("`url` is needed"))?, secrets)?;
    if endpoint.dialect.system() != connection.system {
        return Err(Error::invalid(format!(
            "`url` is {}'s, which is not the connection's type",
            endpoint.dialect.name()
        )));
    }
    // A worker may read only the files that such settings name.
    if endpoint.files().next().is_some() {
        return Err(Error::invalid("`url` names a file, which belongs in a setting such as `ca.location`"));
    }
    endpoint.root_certificate = setting("ca.location").map(Into::into);
    endpoint.certificate = setting("certificate.location").map(Into::into);
    endpoint.private_key = setting("key.location").map(Into::into);
    endpoint.user = setting("username").or(endpoint.user);
    endpoint.password = setting("password").or(endpoint.password);
    Ok(endpoint)
}

pub fn check_connection(connection: &Connection) -> Result<()> {
    for (key, value) in &connection.settings {
        let fault = match key.as_str() {
            "queries" | "changes" if value != "true" && value != "false" => "is not `true` or `false`".into(),
            // A worker runs in another folder than the server.
            key if key.ends_with(".location") && !value.starts_with('/') => "must be an absolute path".into(),
            key if !SETTINGS.contains(&key) => format!("is not one of {}", text::quoted_list(&SETTINGS)),
            _ => continue,
        };
        return Err(Error::invalid(format!("`{}` {fault}", text::shorten(key, 200))));
    }
    let endpoint = of_connection(connection, &Secrets::default())?;
    endpoint.identity()?;
    endpoint.user.map(drop).ok_or_else(|| Error::invalid("`username` is needed"))
}
