//! The client of a server's API. It adds the token, waits out the quota on requests, follows the pages of a list, and
//! turns a refusal into an [`Error`].

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use cofferdam_data::base::{Error, Result, text};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Certificate, Method, StatusCode, Url};
use serde_json::Value;

use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The server's URL. The token is read from COFFERDAM_TOKEN
    #[arg(long, global = true, value_name = "URL", env = "COFFERDAM_SERVER", default_value = "http://127.0.0.1:8470")]
    server: Url,
    /// Trust only the certificates in this PEM file
    #[arg(long, global = true, value_name = "FILE", env = "COFFERDAM_CA_FILE")]
    ca_file: Option<PathBuf>,
}

pub struct Client {
    url: Url,
    token: String,
    http: reqwest::blocking::Client,
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        let token = std::env::var("COFFERDAM_TOKEN").ok().filter(|token| !token.trim().is_empty());
        let token = token.ok_or_else(|| {
            Error::invalid("COFFERDAM_TOKEN is not set").help("the server's operator gives out tokens")
        })?;
        if !matches!(self.server.scheme(), "http" | "https") {
            return Err(Error::invalid("the server's URL must start with `http://` or `https://`"));
        }
        let mut builder = reqwest::blocking::Client::builder().timeout(None).connect_timeout(Duration::from_secs(20));
        // A proxy's redirect to plain HTTP would send an upload or a secret in the clear.
        builder = builder.https_only(self.server.scheme() == "https");
        if let Some(path) = &self.ca_file {
            let pem = std::fs::read(path).map_err(|error| Error::unreadable(path, &error))?;
            let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
            builder = builder.tls_certs_only(
                certificates.ok_or_else(|| Error::invalid(format!("{} has no certificate", path.display())))?,
            );
        } else if self.server.scheme() == "http" {
            // Reading the system's certificates takes longer than most requests.
            builder = builder.tls_certs_only([]);
        }
        let http = builder
            .build()
            .map_err(|error| Error::failed(format!("cannot start an HTTP client: {}", text::root_cause(&error))))?;
        Ok(Client { url: self.server.clone(), token: token.trim().to_owned(), http })
    }
}

/// What a request is for: the parts of its path after `/v1`, and its query.
pub type Target<'a> = (&'a [&'a str], &'a [(&'a str, &'a str)]);

impl Client {
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// It waits out the quota on requests, and a job that needs a file as it is. `finish` adds the headers and the body.
    pub fn send(
        &self,
        method: Method,
        (path, query): Target<'_>,
        finish: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Result<Response> {
        let parts = path.iter().flat_map(|part| part.split('/'));
        if parts.clone().any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::invalid("on a server, a name cannot be empty, `.` or `..`, and a path is relative"));
        }
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(parts);
        }
        url.query_pairs_mut().extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
        for attempt in 1.. {
            let response = finish(self.http.request(method.clone(), url.clone()).bearer_auth(&self.token))?
                .send()
                .map_err(|error| self.failure(&error))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let fault = self.read(response).unwrap_or_default()["error"].take();
            if let Some(id) = fault["job"].as_str().filter(|_| fault["code"] == "file_in_use") {
                terminal::tell(&text::printable(&format!("Waiting for job {id}, which may read the file as it is")));
                while !has_ended(&self.get((&["jobs", id], &[("wait", "10")]))?) {}
                continue;
            }
            if attempt >= 30
                || !matches!(
                    fault["code"].as_str(),
                    Some(
                        "requests_per_second"
                            | "open_requests"
                            | "event_backlog_bytes"
                            | "calls_per_second"
                            | "concurrent_calls"
                    )
                )
            {
                return Err(refusal(status, &fault));
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        Err(Error::internal("a request was never sent"))
    }

    fn failure(&self, error: &reqwest::Error) -> Error {
        Error::failed(format!("cannot reach {}: {}", self.url, text::root_cause(error)))
            .help("`--server` or COFFERDAM_SERVER names the server")
    }

    pub fn text(&self, response: Response) -> Result<String> {
        response.text().map_err(|error| self.failure(&error))
    }

    pub fn read(&self, response: Response) -> Result<Value> {
        let text = self.text(response)?;
        serde_json::from_str(if text.is_empty() { "null" } else { &text })
            .map_err(|_| Error::failed(format!("{} does not answer as Cofferdam does", self.url)))
    }

    pub fn call(&self, method: Method, path: &[&str], body: &Value) -> Result<Value> {
        self.read(self.send(method, (path, &[]), |request| Ok(with_json(request, body)))?)
    }

    pub fn get(&self, target: Target<'_>) -> Result<Value> {
        self.read(self.send(Method::GET, target, Ok)?)
    }

    pub fn upload(&self, method: Method, path: &[&str], file: &Path) -> Result<Value> {
        self.upload_to(method, (path, &[]), file)
    }

    pub fn upload_to(&self, method: Method, target: Target<'_>, file: &Path) -> Result<Value> {
        let with_file = |request: RequestBuilder| {
            if file.is_dir() {
                return Err(Error::unreadable(file, &io::ErrorKind::IsADirectory.into()));
            }
            Ok(request.body(File::open(file).map_err(|error| Error::unreadable(file, &error))?))
        };
        self.read(self.send(method, target, with_file)?)
    }

    pub fn download(&self, path: &[&str], file: &Path) -> Result<()> {
        let mut response = self.send(Method::GET, (path, &[]), Ok)?;
        write_whole(&mut response, file).map_err(|error| Error::unwritable(file, &error))
    }

    /// Gives `take` the JSON text of each item from `cursor` on, and moves that past them.
    pub fn each(
        &self,
        (path, query): Target<'_>,
        cursor: &mut String,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        #[derive(serde::Deserialize)]
        struct Page {
            items: Vec<Box<serde_json::value::RawValue>>,
            next: Option<String>,
        }
        loop {
            let page = self.text(self.send(
                Method::GET,
                (path, &[query, &[("limit", "1000"), ("cursor", cursor)]].concat()),
                Ok,
            )?)?;
            let page: Page = serde_json::from_str(&page)
                .map_err(|error| Error::failed(format!("the server's list is malformed: {error}")))?;
            for item in &page.items {
                take(item.get())?;
            }
            match page.next.filter(|_| !page.items.is_empty()) {
                Some(next) => *cursor = next,
                None => return Ok(()),
            }
        }
    }

    pub fn list(&self, target: Target<'_>) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.each(target, &mut String::new(), |item| {
            items.push(serde_json::from_str(item).map_err(Error::internal)?);
            Ok(())
        })?;
        Ok(items)
    }

    /// As JSON Lines.
    pub fn print_list(&self, target: Target<'_>) -> Result<()> {
        self.each(target, &mut String::new(), |item| terminal::print(&format!("{}\n", text::printable(item))))
    }
}

/// The file appears only once it is complete.
fn write_whole(contents: &mut impl io::Read, file: &Path) -> io::Result<()> {
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut part = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    io::copy(contents, &mut part)?;
    part.persist(file)?;
    Ok(())
}

pub fn with_json(request: RequestBuilder, body: &Value) -> RequestBuilder {
    if body.is_null() { request } else { request.header("content-type", "application/json").body(body.to_string()) }
}

/// The server's whole text, which has several lines.
pub fn detail(fault: &Value, make: fn(String) -> Error) -> Error {
    let text = fault["detail"].as_str().unwrap_or_default();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    make(first.to_owned()).quoting(rest)
}

fn refusal(status: StatusCode, fault: &Value) -> Error {
    match status {
        _ if fault.is_null() => Error::failed(format!("the server answers {status}")),
        StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => detail(fault, Error::invalid),
        _ => detail(fault, Error::failed),
    }
}

pub fn print(value: &Value) -> Result<()> {
    let lines = format!("{value:#}");
    if value.is_null() {
        Ok(())
    } else {
        terminal::print(&lines.lines().map(|line| format!("{}\n", text::printable(line))).collect::<String>())
    }
}

pub fn has_ended(job: &Value) -> bool {
    !matches!(job["state"].as_str(), Some("queued" | "running"))
}
