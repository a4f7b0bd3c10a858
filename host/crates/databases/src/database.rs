//! A database as one transform reaches it: it makes sessions, and waits out an outage.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::context::JobContext;
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::outage::{Outage, Patience};
use cofferdam_engine::transforms::Binder;
use cofferdam_files::network;

use crate::dialect::Dialect;
use crate::endpoint::Endpoint;
use crate::mysql::MySqlSession;
use crate::postgres::PostgresSession;
use crate::session::{Fault, Purpose, Reply, Session};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A quiet connection is probed this often, so that a NAT keeps it and a dead one is found out.
pub const KEEPALIVE: Duration = Duration::from_secs(30);

pub struct Database {
    pub endpoint: Endpoint,
    pub dialect: Dialect,
    pub outage: Outage,
    pub monitor: Arc<Monitor>,
    pub job: Arc<JobContext>,
    postgres_tls: OnceLock<rustls::ClientConfig>,
}

impl Database {
    pub fn new(endpoint: Endpoint, binder: &Binder<'_>) -> Self {
        Self {
            dialect: endpoint.dialect,
            outage: Outage::new(endpoint.shown(), &binder.monitor, binder.job),
            endpoint,
            monitor: binder.monitor.clone(),
            job: binder.job.clone(),
            postgres_tls: OnceLock::new(),
        }
    }

    pub async fn connect(&self, purpose: Purpose) -> Reply<Box<dyn Session>> {
        Ok(match self.dialect {
            Dialect::Postgres => Box::new(self.connect_to_postgres().await?),
            Dialect::MySql => Box::new(self.in_time(MySqlSession::connect(&self.endpoint, purpose)).await?),
        })
    }

    pub async fn connect_to_postgres(&self) -> Reply<PostgresSession> {
        let tls = match self.postgres_tls.get() {
            Some(tls) => tls,
            None => {
                let tls = crate::tls::configure(&self.endpoint)?;
                self.postgres_tls.get_or_init(|| tls)
            }
        };
        self.in_time(PostgresSession::connect(&self.endpoint, tls.clone())).await
    }

    async fn in_time<S>(&self, connecting: impl Future<Output = Reply<S>>) -> Reply<S> {
        let reply = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await;
        let reply = reply.unwrap_or_else(|_| Err(Fault::Transient("it does not answer".into())));
        let session = reply.map_err(|fault| fault.during(&format!("connect to {}", self.endpoint.shown())))?;
        self.outage.be_patient(Patience::Bounded);
        Ok(session)
    }

    /// Does `work` on this thread, unless the job ends first.
    pub fn wait<T>(&self, work: impl Future<Output = Reply<T>>) -> Reply<T> {
        network::wait(work, || self.outage.check_patience())?
    }

    /// Does `attempt` until it meets no transient fault.
    pub fn retry<T>(&self, mut attempt: impl AsyncFnMut() -> Reply<T>) -> Result<T> {
        self.retry_blocking(|| self.wait(attempt()))
    }

    pub fn retry_blocking<T>(&self, mut attempt: impl FnMut() -> Reply<T>) -> Result<T> {
        self.outage.retry_while_patient(|| match attempt() {
            Ok(value) => Ok(Ok(value)),
            Err(Fault::Transient(cause)) => Ok(Err(cause)),
            Err(fault) => Err(fault.into_error()),
        })
    }
}

/// For a connection that could not be secured.
pub fn tls_refusal(cause: &str) -> Fault {
    let error = Error::failed(format!("TLS failed: {cause}"))
        .help("to trust the server's certificate, name its authority's in the URL: `?sslrootcert=ca.pem`")
        .help(
            "on a network that you trust, `?sslmode=require` takes any certificate, and `?sslmode=disable` needs none",
        );
    Fault::Fatal(error)
}

/// What a failure of the connection's socket means.
pub fn io_fault(error: &std::io::Error) -> Fault {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        Some(cause) => tls_refusal(&cause.to_string()),
        None => Fault::Transient(cofferdam_data::base::text::io_cause(error)),
    }
}
