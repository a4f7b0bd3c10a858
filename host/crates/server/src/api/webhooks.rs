//! The routes that keep a tenant's webhooks, and show their deliveries. [`webhooks`](crate::webhooks) sends those.

use axum::http::StatusCode;
use cofferdam_data::base::url;
use serde_json::json;

use super::check_name;
use crate::http::{Created, JsonBody, Request};
use crate::model::{Delivery, NewWebhook, Page, Webhook, WebhookEvent};
use crate::problem::{Answer, Problem};
use crate::store::{Database, Store};
use crate::webhooks::outbox::{self, Masker, StoredDelivery};
use crate::webhooks::{Endpoint, StoredWebhook, allowance, new_secret};

const MOST_WEBHOOKS: u64 = 10;
const DEFAULT_EVENTS: [WebhookEvent; 3] = [WebhookEvent::JobFailed, WebhookEvent::JobDegraded, WebhookEvent::RunFailed];

fn find(database: &Database, request: &Request) -> Answer<Option<StoredWebhook>> {
    let sql = format!("{} WHERE tenant = ? AND name = ?", StoredWebhook::SELECT);
    database.one(&sql, (request.tenant()?.id, request.text("name")))
}

fn named(database: &Database, request: &Request) -> Answer<StoredWebhook> {
    find(database, request)?.ok_or_else(|| Problem::not_found("webhook", request.text("name")))
}

fn describe(store: &Store, stored: StoredWebhook) -> Answer<Webhook> {
    let url = url::masked(&stored.endpoint(store)?.url);
    Ok(Webhook { name: stored.name, url, events: stored.events, created: stored.created, secret: None })
}

pub fn list(request: &mut Request) -> Answer<Page<Webhook>> {
    let store = &request.app.store;
    let sql = format!("{} WHERE tenant = ? ORDER BY name", StoredWebhook::SELECT);
    let stored = store.database().all(&sql, [request.tenant()?.id])?;
    Ok(Page::only(stored.into_iter().map(|webhook| describe(store, webhook)).collect::<Answer<_>>()?))
}

pub fn put(request: &mut Request, body: JsonBody<NewWebhook>) -> Answer<Created<Webhook>> {
    let NewWebhook { url, events, rotate_secret } = request.json(body)?;
    let store = &request.app.store;
    let tenant = request.tenant()?;
    let name = check_name("webhook", request.text("name"))?;
    let events = events.unwrap_or(DEFAULT_EVENTS.to_vec());
    if events.is_empty() || (1..events.len()).any(|index| events[..index].contains(&events[index])) {
        return Err(Problem::bad_request("`events` must name at least one event, and each only once"));
    }
    let Some(url) = allowance::parse(&url) else {
        let rule = "must start with `https://` or `http://`, have no user or fragment, and be at most 2,048 bytes";
        return Err(Problem::bad_request(format!("`url` {rule}")));
    };
    if !allowance::allows(&tenant.quota.webhook_urls, &url) {
        let message = "the operator has not allowed this address; it must be under one of the quota's `webhook_urls`";
        return Err(Problem::new(StatusCode::FORBIDDEN, "webhook_urls", message));
    }

    let database = store.database();
    let earlier = find(&database, request)?;
    if earlier.is_none()
        && database.count("SELECT count(*) FROM webhooks WHERE tenant = ?", [tenant.id])? >= MOST_WEBHOOKS
    {
        return Err(Problem::full("webhooks", format!("a tenant may have {MOST_WEBHOOKS} webhooks")));
    }
    let kept = earlier.as_ref().filter(|_| !rotate_secret);
    let secret = match kept {
        Some(kept) => kept.endpoint(store)?.secret,
        None => new_secret(),
    };
    let endpoint = Endpoint { url: url.into(), secret };
    let sql = "INSERT INTO webhooks (tenant, name, events_json, sealed) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET events_json = ?3, sealed = ?4";
    database.run(sql, (tenant.id, name, serde_json::to_string(&events)?, endpoint.seal(store, tenant.id, name)?))?;
    let secret = kept.is_none().then_some(endpoint.secret);
    let webhook = Webhook { secret, ..describe(store, named(&database, request)?)? };
    Ok(if earlier.is_none() { Created::New(webhook) } else { Created::Existing(webhook) })
}

pub fn delete(request: &mut Request) -> Answer<()> {
    let database = request.app.store.database();
    database.run("DELETE FROM webhooks WHERE id = ?", [named(&database, request)?.id])?;
    Ok(())
}

pub fn test(request: &mut Request) -> Answer<Created<Delivery>> {
    let database = request.app.store.database();
    let webhook = named(&database, request)?;
    let data = json!({"webhook": webhook.name});
    let number = database.atomically(|| outbox::add(&database, webhook.tenant, webhook.id, "webhook.test", &data))?;
    let stored: StoredDelivery = database.only(&format!("{} WHERE number = ?", StoredDelivery::SELECT), [number])?;
    Ok(Created::New(stored.delivery))
}

pub fn deliveries(request: &mut Request) -> Answer<Page<Delivery>> {
    let store = &request.app.store;
    let limit = request.limit()?;
    let webhook = named(&store.database(), request)?;
    let sql = format!("{} WHERE webhook = ? AND number < ? ORDER BY number DESC LIMIT ?", StoredDelivery::SELECT);
    let stored = store.database().all::<StoredDelivery>(&sql, (webhook.id, request.numbered_cursor()?, limit + 1))?;
    let Page { items, next } = Page::of(stored, limit, |stored| stored.number.to_string());
    let masker = Masker::of_tenant(store, webhook.tenant)?;
    let mut items: Vec<Delivery> = items.into_iter().map(|stored| stored.delivery).collect();
    for delivery in &mut items {
        masker.mask(&mut delivery.payload);
    }
    Ok(Page { items, next })
}
