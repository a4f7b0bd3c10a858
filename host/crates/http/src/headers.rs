//! The headers of a transform's calls. They are fixed when the pipeline is checked, so no row has a say in them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cofferdam_data::base::{Error, Result};
use cofferdam_engine::graph::Settings;
use cofferdam_engine::transforms::Binder;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::credentials::Credentials;
use crate::grant::Grant;

pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const SET_BY_CLIENT: [&str; 7] =
    ["accept-encoding", "connection", "content-length", "host", "te", "transfer-encoding", "upgrade"];
/// With one of these, many servers take a request for one of another method or path than a connection has allowed.
const OVERRIDES: [&str; 5] =
    ["x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url"];

/// The error does not quote the value.
pub fn parse(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = HeaderName::try_from(name).map_err(|_| Error::invalid(format!("`{name}` cannot name a header")))?;
    if SET_BY_CLIENT.contains(&parsed.as_str()) {
        return Err(Error::invalid(format!("the header `{name}` cannot be set")));
    }
    if parsed == IDEMPOTENCY_KEY {
        return Err(Error::invalid(format!("each call gets its own `{name}`"))
            .help("to make it from a row's fields, name them in `idempotency_key`"));
    }
    let mut value = HeaderValue::try_from(value.trim())
        .map_err(|_| Error::invalid(format!("the header `{name}` has a line break or a control character")))?;
    value.set_sensitive(true);
    Ok((parsed, value))
}

/// The `Authorization` that these settings make.
pub fn authorization(token: Option<&str>, username: Option<&str>, password: Option<&str>) -> Result<Option<String>> {
    match (token, username, password) {
        (None, None, None) => Ok(None),
        (Some(token), None, None) => Ok(Some(format!("Bearer {}", token.trim()))),
        (None, Some(username), Some(password)) => {
            Ok(Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))))
        }
        _ => Err(Error::invalid("credentials are a `username` with a `password`, or a `token`")),
    }
}

/// The transform's own headers, and those of its connection.
pub fn read(
    binder: &Binder<'_>,
    settings: Settings<'_>,
    grant: Option<&Grant>,
    credentials: &mut Credentials,
) -> Result<HeaderMap> {
    let mut headers = grant.map(|grant| grant.headers.clone()).unwrap_or_default();
    for value in headers.values() {
        credentials.add(&String::from_utf8_lossy(value.as_bytes()));
    }
    let mut add = |name: &str, value: &str| {
        let (parsed, value) = parse(name, value)?;
        if grant.is_some() && OVERRIDES.contains(&parsed.as_str()) {
            return Err(Error::invalid(format!("the header `{name}` cannot be set on a server")));
        }
        let is_granted = grant.is_some_and(|grant| grant.headers.contains_key(&parsed));
        match headers.insert(parsed, value) {
            Some(_) if is_granted => Err(Error::invalid(format!("the connection already sets the header `{name}`"))),
            Some(_) => Err(Error::invalid(format!("the header `{name}` is set twice"))),
            None => Ok(()),
        }
    };
    for (name, node) in settings.entries("headers")? {
        let value = binder.text_or_secret(node)?;
        if node.is_map() || name.text()?.eq_ignore_ascii_case(AUTHORIZATION.as_str()) {
            credentials.add(&value);
        } else {
            credentials.add_if_named_so(name.text()?, &value);
        }
        add(name.text()?, &value).map_err(|error| error.at(name.span))?;
    }

    let keys = ["token", "username", "password"];
    let Some(first) = keys.iter().find_map(|key| settings.get(key)) else { return Ok(headers) };
    let [token, username, password] = keys.map(|key| settings.read(key, |node| binder.text_or_secret(node)));
    let password = password?;
    credentials.add_if_named_so("password", password.as_deref().unwrap_or_default());
    let value = authorization(token?.as_deref(), username?.as_deref(), password.as_deref());
    if let Some(value) = value.map_err(|error| error.at(first.span))? {
        credentials.add(&value);
        add("Authorization", &value).map_err(|error| error.at(first.span))?;
    }
    Ok(headers)
}
