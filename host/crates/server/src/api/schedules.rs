//! The routes that make, change and show a tenant's schedules. [`schedules`](crate::schedules) runs them.

use cofferdam_data::base::text;
use serde::Deserialize;

use super::{check_label, check_name, random_hex, runs};
use crate::http::{Created, Json, JsonBody, Request};
use crate::model::{Fault, Missed, Overlap, Page, Policy, Schedule, ScheduleSettings, ScheduledJob};
use crate::problem::{Answer, Problem};
use crate::schedules::{self, StoredSchedule, now, planning};
use crate::store::{Database, Tenant};

const NEXT_TIMES: usize = 5;

fn find(database: &Database, tenant: i64, name: &str) -> Answer<Option<StoredSchedule>> {
    database.one(&format!("{} WHERE tenant = ? AND name = ?", StoredSchedule::SELECT), (tenant, name))
}

/// The schedule that the route names.
pub fn named(database: &Database, request: &Request) -> Answer<StoredSchedule> {
    let name = request.text("name");
    find(database, request.tenant()?.id, name)?.ok_or_else(|| Problem::not_found("schedule", name))
}

fn summary(request: &Request, stored: StoredSchedule) -> Answer<Schedule> {
    let timetable = stored.policy.timetable()?;
    let times = std::iter::successors(stored.next_time, |time| timetable.after(*time));
    let sql = format!("{} WHERE schedule = ? AND attempts > 0 ORDER BY id DESC LIMIT 1", runs::SELECT);
    let last_run = request.app.store.database().one(&sql, [stored.id])?;
    Ok(Schedule {
        name: stored.name,
        policy: stored.policy,
        paused: stored.is_paused,
        created: stored.created,
        next_times: times.take(NEXT_TIMES).map(|time| timetable.format(time)).collect(),
        last_run,
        job: None,
    })
}

fn describe(request: &Request) -> Answer<Schedule> {
    #[derive(Deserialize)]
    struct Job {
        job: String,
    }
    let database = request.app.store.database();
    let stored = named(&database, request)?;
    let Job { job } = database.only("SELECT job_json AS job FROM schedules WHERE id = ?", [stored.id])?;
    drop(database);
    Ok(Schedule { job: Some(serde_json::from_str(&job)?), ..summary(request, stored)? })
}

pub fn list(request: &mut Request) -> Answer<Page<Schedule>> {
    let limit = request.limit()?;
    let sql = format!("{} WHERE tenant = ? AND name > ? ORDER BY name LIMIT ?", StoredSchedule::SELECT);
    let stored = request.app.store.database().all(&sql, (request.tenant()?.id, request.text("cursor"), limit + 1))?;
    let schedules = stored.into_iter().map(|schedule| summary(request, schedule)).collect::<Answer<_>>()?;
    Ok(Page::of(schedules, limit, |schedule| schedule.name.clone()))
}

pub fn get(request: &mut Request) -> Answer<Json<Schedule>> {
    Ok(Json(describe(request)?))
}

impl ScheduleSettings {
    fn applied_to(&self, policy: Policy) -> Answer<Policy> {
        let policy = Policy {
            cron: self.cron.clone().unwrap_or(policy.cron),
            timezone: self.timezone.clone().unwrap_or(policy.timezone),
            retries: self.retries.unwrap_or(policy.retries),
            retry_delay_seconds: self.retry_delay_seconds.unwrap_or(policy.retry_delay_seconds),
            missed: self.missed.unwrap_or(policy.missed),
            overlap: self.overlap.unwrap_or(policy.overlap),
        };
        if policy.retries > Self::MOST_RETRIES {
            return Err(Problem::bad_request(format!("`retries` may be at most {}", Self::MOST_RETRIES)));
        }
        if policy.retry_delay_seconds > Self::LONGEST_DELAY {
            return Err(Problem::bad_request(format!("`retry_delay_seconds` may be at most {}", Self::LONGEST_DELAY)));
        }
        Ok(policy)
    }
}

/// Fails unless `policy` has a time to come, and `job` passes the check as a run for the present, but for input
/// that may be yet to come. Gives the job's JSON.
fn check(request: &Request, policy: &Policy, job: Option<&ScheduledJob>) -> Answer<Option<String>> {
    let timetable = policy.timetable()?;
    let tenant = request.tenant()?;
    let now = now();
    // The search for a day that never comes goes through centuries, so a tenant may have only a few at once.
    let permit = request.app.throttle.worker_permit(tenant.id);
    let first = timetable.after(now);
    drop(permit);
    if first.is_none() {
        return Err(Problem::bad_request(format!("no day has a time that fits `{}`", policy.cron)));
    }
    let Some(job) = job else { return Ok(None) };
    check_label("a job's name", job.name.as_deref().unwrap_or_default())?;
    let checked = schedules::check_for(&request.app, &tenant, job, &random_hex::<8>(), now, &timetable.format(now));
    match checked {
        Err(problem) if problem.fault.reason.as_deref() != Some(Fault::NO_INPUT) => Err(problem),
        _ => Ok(Some(serde_json::to_string(job)?)),
    }
}

pub fn put(request: &mut Request, body: JsonBody<ScheduleSettings>) -> Answer<Created<Schedule>> {
    let settings = request.json(body)?;
    let name = check_name("schedule", request.text("name"))?;
    if settings.cron.is_none() || settings.job.is_none() {
        return Err(Problem::bad_request("the body needs a `cron` and a `job`"));
    }
    let policy = settings.applied_to(Policy {
        cron: String::new(),
        timezone: "UTC".into(),
        retries: 0,
        retry_delay_seconds: 60,
        missed: Missed::All,
        overlap: Overlap::Wait,
    })?;
    let job = check(request, &policy, settings.job.as_ref())?.unwrap_or_default();
    let tenant = request.tenant()?;
    let database = request.app.store.database();
    let earlier = find(&database, tenant.id, name)?;
    let is_new = earlier.is_none();
    database.atomically(|| match earlier {
        Some(earlier) => update(&database, &tenant, earlier, &policy, Some(job)),
        None => insert(&database, &tenant, name, &policy, job),
    })?;
    drop(database);
    let schedule = describe(request)?;
    Ok(if is_new { Created::New(schedule) } else { Created::Existing(schedule) })
}

pub fn change(request: &mut Request, body: JsonBody<ScheduleSettings>) -> Answer<Json<Schedule>> {
    let settings = request.json(body)?;
    let policy = named(&request.app.store.database(), request)?.policy;
    let job = check(request, &settings.applied_to(policy)?, settings.job.as_ref())?;
    let database = request.app.store.database();
    // The check took time, in which other keys may have changed.
    let earlier = named(&database, request)?;
    let policy = settings.applied_to(earlier.policy.clone())?;
    database.atomically(|| update(&database, &request.tenant()?, earlier, &policy, job))?;
    drop(database);
    get(request)
}

fn insert(database: &Database, tenant: &Tenant, name: &str, policy: &Policy, job: String) -> Answer<()> {
    let most = u64::from(tenant.quota.schedules);
    if database.count("SELECT count(*) FROM schedules WHERE tenant = ?", [tenant.id])? >= most {
        return Err(Problem::full("schedules", format!("the quota is {}", text::count(most, "schedule"))));
    }
    database.check_storage(tenant, job.len() as u64)?;
    let sql = "INSERT INTO schedules (tenant, name, next_time, policy_json, job_json) VALUES (?, ?, ?, ?, ?)";
    database.run(sql, (tenant.id, name, policy.timetable()?.after(now()), serde_json::to_string(policy)?, job))?;
    Ok(())
}

fn update(
    database: &Database,
    tenant: &Tenant,
    mut schedule: StoredSchedule,
    policy: &Policy,
    job: Option<String>,
) -> Answer<()> {
    let has_other_times = policy.cron != schedule.policy.cron || policy.timezone != schedule.policy.timezone;
    if has_other_times && !schedule.is_paused {
        let now = now();
        planning::close(database, &mut schedule, now)?;
        schedule.next_time = policy.timetable()?.after(now);
    }
    let old_bytes = database.count("SELECT octet_length(job_json) FROM schedules WHERE id = ?", [schedule.id])?;
    let added_bytes = job.as_ref().map_or(0, |job| (job.len() as u64).saturating_sub(old_bytes));
    if added_bytes > 0 {
        database.check_storage(tenant, added_bytes)?;
    }
    let sql = "UPDATE schedules SET next_time = ?, policy_json = ?, job_json = coalesce(?, job_json) WHERE id = ?";
    database.run(sql, (schedule.next_time, serde_json::to_string(policy)?, job, schedule.id))?;
    Ok(())
}

pub fn pause(request: &mut Request) -> Answer<Json<Schedule>> {
    let database = request.app.store.database();
    let mut schedule = named(&database, request)?;
    database.atomically(|| {
        planning::close(&database, &mut schedule, now())?;
        database.run("UPDATE schedules SET is_paused = true, next_time = NULL WHERE id = ?", [schedule.id])
    })?;
    drop(database);
    get(request)
}

pub fn resume(request: &mut Request) -> Answer<Json<Schedule>> {
    let database = request.app.store.database();
    let schedule = named(&database, request)?;
    let sql = "UPDATE schedules SET is_paused = false, next_time = ? WHERE id = ? AND is_paused";
    database.run(sql, (schedule.policy.timetable()?.after(now()), schedule.id))?;
    drop(database);
    get(request)
}

pub fn delete(request: &mut Request) -> Answer<()> {
    let database = request.app.store.database();
    database.run("DELETE FROM schedules WHERE id = ?", [named(&database, request)?.id])?;
    Ok(())
}
