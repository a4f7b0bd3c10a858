//! A tenant's files. Each is in the tenant's folder, and has a row in the database with its size and its digest.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use axum::http::StatusCode;
use cofferdam_engine::tenancy::{Tenancy, refuse_links};
use serde::Deserialize;

use crate::http::{Download, FileBody, Json, Request};
use crate::model::{self, Fault, Page};
use crate::problem::{Answer, Problem};
use crate::store::{Database, FILE_BYTES, disk};
use crate::worker::inputs::Input;

const SELECT: &str = "SELECT path, bytes, sha256, updated FROM files WHERE tenant = ?1";

/// The file that the route's `path` names under `root`.
pub fn within(root: &Path, request: &Request) -> Answer<PathBuf> {
    let path = request.text("path");
    let is_name =
        |name: &str| !matches!(name, "" | "." | "..") && name.len() <= 255 && !name.contains(char::is_control);
    if path.len() > 1024 || path.matches('/').count() >= 32 || !path.split('/').all(is_name) {
        let rule = "is up to 32 names and 1,024 bytes, with no `.`, `..`, empty name or control character";
        return Err(Problem::bad_request(format!("a file's path {rule}")));
    }
    let file = root.join(path);
    refuse_links(root, &file).map_err(|_| Problem::not_found("file", path))?;
    Ok(file)
}

pub fn download(root: &Path, request: &Request) -> Answer<Download> {
    let path = within(root, request)?;
    match File::open(&path).ok().filter(|_| path.is_file()) {
        Some(file) => Ok(Download(file)),
        None => Err(Problem::not_found("file", request.text("path"))),
    }
}

fn root(request: &Request) -> Answer<PathBuf> {
    Ok(request.app.store.tenant_folder(request.tenant()?.id).join(Tenancy::FILES))
}

pub fn list(request: &mut Request) -> Answer<Page<model::File>> {
    let tenant = request.tenant()?.id;
    let limit = request.limit()?;
    let sql = format!("{SELECT} AND path > ?2 AND path >= ?3 AND path < ?3 || char(1114111) ORDER BY path LIMIT ?4");
    let parameters = (tenant, request.text("cursor"), request.text("prefix"), limit + 1);
    let files = request.app.store.database().all::<model::File>(&sql, parameters)?;
    Ok(Page::of(files, limit, |file| file.path.clone()))
}

pub fn get(request: &mut Request) -> Answer<Download> {
    download(&root(request)?, request)
}

pub fn put(request: &mut Request, body: FileBody) -> Answer<Json<model::File>> {
    let app = request.app.clone();
    let tenant = request.tenant()?;
    let root = root(request)?;
    let file = within(&root, request)?;
    let path = request.text("path").to_owned();
    let old_bytes = format!("SELECT sum({FILE_BYTES}) FROM files WHERE tenant = ? AND path = ?");
    let replaced = app.store.database().count(&old_bytes, (tenant.id, &path))?;
    let upload = request.upload(body, replaced)?;

    let folder = file.parent().unwrap_or(&root);
    let database = app.store.database();
    // The upload took time, in which the old file may have changed.
    let replaced = database.count(&old_bytes, (tenant.id, &path))?;
    let other_contents = "SELECT count(*) FROM files WHERE tenant = ? AND path = ? AND sha256 != ?";
    if database.count(other_contents, (tenant.id, &path, &upload.sha256))? > 0 {
        refuse_if_in_use(&database, tenant.id, &path)?;
    }
    let least = disk::LEAST_BYTES * path.split('/').count() as u64;
    database.check_storage(&tenant, least.max(upload.bytes).saturating_sub(replaced))?;
    database.atomically(|| {
        let sql = "REPLACE INTO files (tenant, path, bytes, sha256) VALUES (?, ?, ?, ?)";
        database.run(sql, (tenant.id, &path, upload.bytes as i64, &upload.sha256))?;
        fs::create_dir_all(folder).map_err(name_clash)?;
        // A rename leaves the old contents to the jobs that have pinned them.
        fs::rename(&upload.path, &file).map_err(name_clash)
    })?;
    let stored = database.only(&format!("{SELECT} AND path = ?2"), (tenant.id, &path))?;
    drop(database);
    // The file may have been deleted since.
    let _ = disk::sync_folders(&app.store.tenant_folder(tenant.id), folder);
    Ok(Json(stored))
}

/// A bounded job opens its inputs when it runs, and again after a restart, so they must stay as they are until it ends.
fn refuse_if_in_use(database: &Database, tenant: i64, path: &str) -> Answer<()> {
    #[derive(Deserialize)]
    struct Reader {
        id: String,
        inputs: Option<Vec<Input>>,
    }
    let sql = "SELECT id, plan_json -> '$.inputs' AS inputs_json
        FROM jobs JOIN versions ON job = id AND versions.version = jobs.version
        WHERE tenant = ? AND state IN ('queued', 'running') AND NOT is_stream";
    let jobs: Vec<Reader> = database.all(sql, [tenant])?;
    let Some(job) = jobs.into_iter().find(|job| job.inputs.iter().flatten().any(|input| input.may_read(path))) else {
        return Ok(());
    };
    let message = format!("job {} may read `{path}`; wait for it or cancel it, or use another path", job.id);
    Err(Problem::of(StatusCode::CONFLICT, Fault { job: Some(job.id.into()), ..Fault::new("file_in_use", message) }))
}

fn name_clash(error: std::io::Error) -> Problem {
    match error.kind() {
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::AlreadyExists => {
            Problem::conflict("one name cannot be both a file and a folder")
        }
        _ => error.into(),
    }
}

pub fn delete(request: &mut Request) -> Answer<()> {
    let root = root(request)?;
    let file = within(&root, request)?;
    let path = request.text("path");
    let database = request.app.store.database();
    if file.is_file() {
        refuse_if_in_use(&database, request.tenant()?.id, path)?;
    }
    let listed = database.run("DELETE FROM files WHERE tenant = ? AND path = ?", (request.tenant()?.id, path))?;
    // A file that a killed server stored, and did not list, goes too.
    if listed == 0 && !file.is_file() {
        return Err(Problem::not_found("file", path));
    }
    // A large file is freed when its last handle closes, which must not keep the database waiting.
    let contents = File::open(&file);
    let removed = disk::remove_file(&root, &file);
    drop(database);
    drop(contents);
    Ok(removed?)
}
