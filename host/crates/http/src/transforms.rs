//! The settings of `CallHttp` and `WriteToHttp`. The second is the first with a POST by default, and no use for the reply.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cofferdam_data::base::Result;
use cofferdam_data::row::Selector;
use cofferdam_engine::async_io::{self, Options};
use cofferdam_engine::graph::{Content, Node, Settings};
use cofferdam_engine::operator::{Collection, Port};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::resolver::Address;
use cofferdam_engine::transforms::errors::ErrorHandling;
use cofferdam_engine::transforms::{Binder, Outputs};
use reqwest::Method;
use reqwest::header::{ACCEPT, HeaderValue};
use url::{Position, Url};

use crate::body::Body;
use crate::client::Client;
use crate::credentials::Credentials;
use crate::grant::{self, Grant};
use crate::headers;
use crate::reply::Replies;
use crate::service::{OwnKey, Shared, WebService};
use crate::template::Template;

const REQUEST_KEYS: &[&str] = &[
    "url",
    "method",
    "query",
    "headers",
    "token",
    "username",
    "password",
    "body",
    "body_format",
    "timeout",
    "idempotency_key",
    "connection",
    "error_handling",
];
const REPLY_KEYS: &[&str] = &["into", "schema", "reply_format", "max_reply", "null_on", "cache"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub const CALL_HTTP: TransformType = TransformType {
    name: "CallHttp",
    keys: &[REQUEST_KEYS, REPLY_KEYS, async_io::KEYS],
    bind: |binder| bind(binder, false),
};
pub const WRITE_TO_HTTP: TransformType =
    TransformType { name: "WriteToHttp", keys: &[REQUEST_KEYS, async_io::KEYS], bind: |binder| bind(binder, true) };

fn bind(binder: &mut Binder<'_>, is_sink: bool) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let method = read_method(settings, is_sink)?;
    let mut credentials = Credentials::new(binder.job);
    let (template, example) = read_url(binder, settings, &mut credentials)?;
    let grant = find_grant(binder, settings, &method, &example)?;
    let mut headers = headers::read(binder, settings, grant.as_ref(), &mut credentials)?;
    if !is_sink && settings.get("reply_format").is_none() {
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
    }
    let has_body = method != Method::GET && (method != Method::DELETE || names_body(settings).is_some());
    let own_key = read_own_key(binder, settings, &input)?;
    let options = read_options(settings, &input, &method)?;
    let timeout = settings.read("timeout", Node::duration)?.unwrap_or(DEFAULT_TIMEOUT);
    let service = WebService {
        url_fields: url_fields(binder, settings.require("url")?, &template, &input)?,
        template,
        body: has_body.then(|| Body::read(binder, settings, &input)).transpose()?,
        replies: (!is_sink).then(|| Replies::read(settings, &input)).transpose()?,
        own_key,
        client: Client { method, headers, timeout, credentials, grant, pool: OnceLock::new() },
    };

    let schema = service.replies.as_ref().map_or_else(|| input.schema.clone(), Replies::schema);
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    if let Some(timeout) = settings.get("error_handling").and_then(|node| node.get("timeout")) {
        return Err(timeout.error("this `timeout` limits functions").help("set `timeout` beside `url`"));
    }
    let system = example.origin().ascii_serialization();
    let step = async_io::add_step(binder, &input, system, options, &errors.catcher, Shared(Arc::new(service)));
    errors.attach(binder, &input, &[step], input.derive(step, Port::MAIN, schema).into())
}

/// The first of the settings that only a request with a body has.
fn names_body(settings: Settings<'_>) -> Option<&Node> {
    ["body", "body_format", "batch"].iter().find_map(|key| settings.get(key))
}

fn read_method(settings: Settings<'_>, is_sink: bool) -> Result<Method> {
    let Some(node) = settings.get("method") else {
        return Ok(if is_sink || names_body(settings).is_some() { Method::POST } else { Method::GET });
    };
    let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    let choices = Vec::from_iter(methods.iter().map(|method| (method.as_str(), method.clone())));
    let method = Node::new(Content::Text(node.text()?.to_ascii_uppercase()), node.span).choice("method", &choices)?;
    match names_body(settings) {
        Some(body) if method == Method::GET => Err(body.error("a GET has no body").help("set `method: POST`")),
        _ => Ok(method),
    }
}

/// Also gives one of the URLs that it can make.
fn read_url(binder: &Binder<'_>, settings: Settings<'_>, credentials: &mut Credentials) -> Result<(Template, Url)> {
    let node = settings.require("url")?;
    let mut template = Template::parse(&binder.text_or_secret(node)?).map_err(|reason| node.error(reason))?;
    if node.is_map() && template.fields.is_empty() {
        // The secret part of a webhook's URL is its path, which is also all that its server sees and can repeat.
        credentials.add(&template.example().map_err(|reason| node.error(reason))?[Position::BeforePath..]);
    }
    if node.is_map() {
        // An error's page often repeats the path or a parameter, with the row's values in their places.
        for text in template.fixed_texts() {
            credentials.hide_in_messages(&text);
        }
    }
    for (name, value) in settings.entries("query")? {
        let text = binder.text_or_secret(value)?;
        if value.is_map() {
            credentials.add(&text);
        }
        template.add_parameter(name.text()?, &text);
    }
    let example = template.example().map_err(|reason| node.error(reason))?;
    for (name, value) in example.query_pairs() {
        credentials.add_if_named_so(&name, &value);
    }
    Ok((template, example))
}

fn url_fields(binder: &mut Binder<'_>, url: &Node, template: &Template, input: &Collection) -> Result<Vec<Selector>> {
    template.fields.iter().map(|name| binder.field(input, &Node::new(Content::Text(name.clone()), url.span))).collect()
}

fn find_grant(binder: &Binder<'_>, settings: Settings<'_>, method: &Method, example: &Url) -> Result<Option<Grant>> {
    let name = binder.resolver.connection_name(settings, &[])?;
    let what = format!("a {method} to {}", &example[..Position::AfterPath]);
    let address = binder.resolver.address(name, &what, &|connection| grant::allows(connection, method, example));
    let url = settings.require("url")?;
    match address.map_err(|error| error.at(url.span))? {
        Address::Own { .. } => Ok(None),
        Address::Granted { connection, .. } => Grant::of(connection).map(Some),
    }
}

fn read_own_key(binder: &mut Binder<'_>, settings: Settings<'_>, input: &Collection) -> Result<Option<OwnKey>> {
    let Some(node) = settings.get("idempotency_key") else { return Ok(None) };
    if settings.get("batch").is_some() {
        return Err(node.error("a `batch` has one key for all its rows, so it cannot come from their fields"));
    }
    let fields = node.distinct_names()?.iter().map(|name| binder.field(input, name)).collect::<Result<_>>()?;
    Ok(Some(OwnKey { transform: binder.monitor.transform.clone(), fields }))
}

fn read_options(settings: Settings<'_>, input: &Collection, method: &Method) -> Result<Options> {
    let options = Options::default().read(settings, input)?;
    let is_cached = options.cache.is_some();
    if is_cached && ![Method::GET, Method::POST].contains(method) {
        return Err(settings.require("cache")?.error(format!("a {method} cannot be cached")));
    }
    // A POST whose reply may be kept only asks for something.
    let has_effects = !method.is_safe() && !is_cached;
    Ok(Options { has_effects, has_own_keys: settings.get("idempotency_key").is_some(), ..options })
}
