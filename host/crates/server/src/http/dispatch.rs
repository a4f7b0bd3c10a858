//! Takes a request to its route's handler. On the way, its token is checked at the [`gate`], its tenant's rate is
//! counted, and a change or a refusal is audited. No handler has to do any of that.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::body::BodyDataStream;
use axum::extract::rejection::{QueryRejection, RawPathParamsRejection};
use axum::extract::{Query, RawPathParams};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Router, middleware};
use futures_util::StreamExt;

use super::reply::Identity;
use super::route::Route;
use super::routes::ROUTES;
use super::{CLIENT_TIMEOUT, Peer, Request, console, gate, reply};
use crate::App;
use crate::access::Credential;
use crate::api::tenants;
use crate::problem::{Answer, Problem};
use crate::throttle::Throttle;

type Parameters =
    (Result<RawPathParams, RawPathParamsRejection>, Result<Query<HashMap<String, String>>, QueryRejection>);

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
];

pub fn router(app: &Arc<App>) -> Router {
    let mut router = console::router();
    for route in ROUTES.iter() {
        let app = app.clone();
        let methods = MethodFilter::try_from(route.method()).unwrap_or(MethodFilter::GET);
        let handler = move |peer, parameters, request| answer(app, route, peer, parameters, request);
        router = router.route(&route.path().replace("{path}", "{*path}"), on(methods, handler));
    }
    router
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such route; /openapi.json lists them")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this route has no such method")
        })
        .layer(middleware::map_response(async |mut response: Response| {
            response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
            response
        }))
}

async fn answer(
    app: Arc<App>,
    route: &'static Route,
    Extension(Peer(address)): Extension<Peer>,
    (path, query): Parameters,
    request: axum::extract::Request,
) -> Response {
    let parameters = path.ok().zip(query.ok()).map(|(path, Query(mut all))| {
        all.extend(path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
        all
    });
    let started = Instant::now();
    let (head, body) = request.into_parts();
    let (attempt, verdict) = gate::admit(&app, route, parameters.as_ref(), &head.headers, address);
    // This future is dropped when its client hangs up.
    let client = Arc::new(());
    let mut request = Request {
        app,
        attempt,
        parameters: HashMap::new(),
        headers: head.headers,
        body: body.into_data_stream(),
        client: Arc::downgrade(&client),
    };
    let handled = match verdict {
        Ok(()) => tokio::task::spawn_blocking(move || conclude(handle(route, &mut request, parameters), request)).await,
        Err(refusal) => Ok(conclude(Err(refusal), request)),
    };
    let Handled { response, token, mut unread } = match handled {
        Ok(handled) => handled,
        Err(panic) => return Problem::internal(panic).into_response(),
    };
    // A client that is still sending would see a broken connection in place of the refusal.
    let drain = async move { while let Some(Ok(_)) = unread.next().await {} };
    tokio::spawn(tokio::time::timeout(CLIENT_TIMEOUT / 6, drain));
    // The route stands for the URL, which is the caller's own text.
    tracing::debug!(
        route = route.line,
        tenant = token.as_ref().and_then(|token| token.tenant.as_ref()).map(|tenant| tenant.name.as_str()),
        status = response.status().as_u16(),
        millis = started.elapsed().as_millis() as u64,
        "answered a request"
    );
    response
}

/// What is left of a request once it has its response.
struct Handled {
    response: Response,
    token: Option<Arc<Credential>>,
    unread: BodyDataStream,
}

/// It audits a refusal, and does so on the handler's thread since the client may have gone. It does not block.
fn conclude(result: Answer<Response>, request: Request) -> Handled {
    let Request { app, attempt, body, .. } = request;
    let token = attempt.token.clone();
    if let Err(problem) = &result
        && problem.status.is_client_error()
    {
        app.audit.refused(attempt, problem);
    }
    Handled { response: result.into_response(), token, unread: body }
}

fn handle(route: &Route, request: &mut Request, parameters: Option<HashMap<String, String>>) -> Answer<Response> {
    let admit = if route.is_call { Throttle::admit_call } else { Throttle::admit };
    let permit = request.caller().map(|tenant| admit(&request.app.throttle, tenant)).transpose()?;
    request.parameters = parameters.ok_or_else(|| Problem::bad_request("the URL is not UTF-8"))?;
    refuse_unknown_parameters(route, request)?;
    let response = if route.is_change { change(route, request) } else { (route.handler)(request) }?;
    Ok(reply::holding(response, permit))
}

/// A mistyped filter must not widen what a request deletes. A `GET` does no harm, and may carry a cache buster.
fn refuse_unknown_parameters(route: &Route, request: &Request) -> Answer<()> {
    if route.method() == Method::GET {
        return Ok(());
    }
    match request.parameters.keys().find(|name| !route.has_in_url(name)) {
        Some(name) => Err(Problem::bad_request(format!(
            "`{}` takes no parameter `{name}`; /openapi.json lists those that it takes",
            route.line
        ))),
        None => Ok(()),
    }
}

/// Runs the handler of a change, which is not tried unless its entry is in the audit log.
fn change(route: &Route, request: &mut Request) -> Answer<Response> {
    let app = request.app.clone();
    if request.caller().is_none()
        && route.path().contains("{tenant}")
        && let Ok(tenant) = tenants::named(request)
    {
        request.concerns(&tenant);
    }
    let entry = app.audit.begin(&app.store.database(), &request.attempt)?;
    let mut result = (route.handler)(request);
    let status = match &mut result {
        Ok(response) => {
            let Identity { id, name, version } = response.extensions_mut().remove().unwrap_or_default();
            for (key, value) in [("id", id), ("name", name), ("version", version)] {
                if let Some(value) = value {
                    request.note(key, value);
                }
            }
            response.status()
        }
        Err(problem) => problem.status,
    };
    let database = app.store.database();
    // A failure has been logged, and leaves the entry with no status. The caller must still learn what was done.
    let _ = if status.is_client_error() {
        app.audit.withdraw(&database, entry)
    } else {
        app.audit.finish(&database, entry, &request.attempt, status.as_u16())
    };
    result
}
