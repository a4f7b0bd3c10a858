//! Deletes a job's committed dead letters, also while it runs. They go a file at a time, and a file has one transform's
//! from one commit.

use std::fs;
use std::io::ErrorKind;

use cofferdam_engine::tenancy::Tenancy;

use super::results::{self, Cursor, PlacedFile};
use crate::App;
use crate::http::{Json, Request};
use crate::model::Freed;
use crate::problem::{Answer, Problem};
use crate::store::{Database, disk};

pub fn delete(request: &mut Request) -> Answer<Json<Freed>> {
    let app = &request.app;
    let tenant = request.tenant()?.id;
    let job = request.text("job");
    app.store.database().status(tenant, job)?;
    if is_being_replayed(&app.store.database(), tenant, job)? {
        return Err(Problem::conflict("a replay is reading the job's dead letters; wait for it, or cancel it"));
    }
    let transform = request.filter("transform")?;
    let mut files = results::placed_dead_letters(&app.store.job_folder(tenant, job), transform);
    if request.filter("cursor")?.is_some() {
        let cursor = Cursor::of(request)?;
        files.retain(|file| cursor.has_passed(file));
    }
    Ok(Json(Freed { bytes: remove(app, tenant, job, &files)? }))
}

/// Deletes those that were written before `time`, in microseconds since the epoch.
pub fn expire(app: &App, tenant: i64, job: &str, time: i64) -> Answer<()> {
    let mut files = results::placed_dead_letters(&app.store.job_folder(tenant, job), None);
    let cursor = Cursor::at_time(time.max(0) as u128 * 1000);
    files.retain(|file| cursor.has_passed(file));
    if !files.is_empty() && !is_being_replayed(&app.store.database(), tenant, job)? {
        remove(app, tenant, job, &files)?;
    }
    Ok(())
}

fn is_being_replayed(database: &Database, tenant: i64, job: &str) -> Answer<bool> {
    let sql = "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running') AND tenant = ? AND replay_of = ?";
    Ok(database.count(sql, (tenant, job))? > 0)
}

/// Returns the storage that it has freed.
fn remove(app: &App, tenant: i64, job: &str, files: &[PlacedFile]) -> Answer<u64> {
    let folder = app.store.job_folder(tenant, job).join(Tenancy::DEAD_LETTERS);
    let mut bytes = 0;
    for PlacedFile { file, .. } in files {
        match fs::remove_file(folder.join(&file.path)) {
            Ok(()) => bytes += file.bytes.max(disk::LEAST_BYTES),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
    }
    app.store.database().run("UPDATE jobs SET bytes = max(bytes - ?, 0) WHERE id = ?", (bytes as i64, job))?;
    Ok(bytes)
}
