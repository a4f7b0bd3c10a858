//! A session with PostgreSQL. Rows go both ways by `COPY`.

mod copy;
mod load;
mod statement;
mod types;

use std::collections::HashMap;
use std::error::Error as _;
use std::pin::Pin;

use async_trait::async_trait;
use cofferdam_data::base::Error;
use futures_util::TryStreamExt;
use tokio::task::AbortHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::DbError;
use tokio_postgres::{Client, Config, CopyOutStream, SimpleQueryMessage, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::cells::{Cells, Page};
use crate::columns::{Column, Kind};
use crate::database::{KEEPALIVE, io_fault, tls_refusal};
use crate::dialect::Dialect;
use crate::endpoint::{Endpoint, TlsMode};
use crate::session::{Fault, Load, Reply, Session, TextRow};

/// The first three fix how values are spelled. A wait for a lock becomes an outage, so that the log tells of it. The
/// keepalives make the server drop the transaction of a machine that has vanished, whose locks a restart would wait for.
const SETUP: &str = "SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex; SET lock_timeout = '60s'; \
    SET idle_in_transaction_session_timeout = 0; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10";

pub struct PostgresSession {
    pub client: Client,
    connection: AbortHandle,
    statements: HashMap<String, Statement>,
    rows: Option<Pin<Box<CopyOutStream>>>,
}

impl PostgresSession {
    pub async fn connect(endpoint: &Endpoint, tls: rustls::ClientConfig) -> Reply<Self> {
        let mut config = Config::new();
        config.host(&endpoint.host).port(endpoint.port).application_name(&endpoint.application);
        config.user(endpoint.user.clone().unwrap_or_default()).password(endpoint.password.clone().unwrap_or_default());
        config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE / 3).tcp_user_timeout(KEEPALIVE * 4);
        config.ssl_mode(match endpoint.tls_mode() {
            TlsMode::Disable => SslMode::Disable,
            TlsMode::Prefer => SslMode::Prefer,
            TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => SslMode::Require,
        });
        if let Some(database) = &endpoint.database {
            config.dbname(database);
        }
        if let Some(options) = &endpoint.options {
            config.options(options);
        }
        let (client, connection) = config.connect(MakeRustlsConnect::new(tls)).await.map_err(|error| {
            // The library has no type for a server that lacks TLS, which is its only failure here with a cause of text.
            let is_plain_text =
                error.code().is_none() && error.source().is_some_and(|cause| !cause.is::<std::io::Error>());
            match error.source().filter(|_| is_plain_text && config.get_ssl_mode() == SslMode::Require) {
                Some(cause) => tls_refusal(&cause.to_string()),
                None => error.into(),
            }
        })?;
        let connection = tokio::spawn(connection).abort_handle();
        let mut session = Self { client, connection, statements: HashMap::new(), rows: None };
        if let Some(schemas) = &endpoint.schema {
            session.execute(&format!("SELECT set_config('search_path', {}, false)", literal(schemas))).await?;
        }
        for statement in endpoint.init.iter().map(String::as_str).chain([SETUP]) {
            session.execute(statement).await?;
        }
        Ok(session)
    }

    async fn prepared(&mut self, sql: String) -> Reply<Statement> {
        if let Some(statement) = self.statements.get(&sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&sql).await?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }
}

pub fn literal(text: &str) -> String {
    Dialect::Postgres.literal(text)
}

#[async_trait]
impl Session for PostgresSession {
    async fn query(&mut self, statements: &str) -> Reply<Vec<TextRow>> {
        let mut rows = Vec::new();
        for message in self.client.simple_query(statements).await? {
            if let SimpleQueryMessage::Row(row) = message {
                let text = |column| Ok(row.try_get(column)?.map(str::to_owned));
                rows.push((0..row.len()).map(text).collect::<Reply<_>>()?);
            }
        }
        Ok(rows)
    }

    async fn describe(&mut self, query: &str) -> Reply<Vec<Column>> {
        let statement = self.client.prepare(query).await?;
        let columns = statement.columns().iter().map(|column| Column {
            name: column.name().to_owned(),
            kind: types::kind_of(column.type_(), column.type_modifier()),
        });
        Ok(columns.collect())
    }

    async fn parameters(&mut self, statement: &str) -> Reply<Vec<Option<Kind>>> {
        let statement = self.prepared(statement::number_parameters(statement)).await?;
        Ok(statement.params().iter().map(|ty| Some(types::kind_of(ty, types::NO_MODIFIER))).collect())
    }

    async fn open(&mut self, query: &str) -> Reply<()> {
        self.rows = Some(Box::pin(self.client.copy_out(&format!("COPY ({query}) TO STDOUT")).await?));
        Ok(())
    }

    async fn fetch(&mut self, width: usize, most_rows: usize) -> Reply<Cells> {
        let mut page = Page::new(width);
        let mut scratch = Vec::new();
        while let Some(rows) = self.rows.as_mut().filter(|_| page.has_room(most_rows)) {
            // The server sends each row in a message of its own.
            match rows.try_next().await? {
                Some(line) => copy::read_row(&line, &mut page, &mut scratch),
                None => self.rows = None,
            }
        }
        Ok(page.finish())
    }

    async fn load(&mut self, load: &Load, cells: &Cells) -> Reply<()> {
        load::run(self, load, cells).await
    }
}

impl Drop for PostgresSession {
    fn drop(&mut self) {
        // The connection would otherwise read the rest of the result before it closed.
        if self.rows.is_some() {
            self.connection.abort();
        }
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            return of_refusal(refusal);
        }
        match error.source() {
            None => Self::Transient(error.to_string()),
            Some(cause) => match cause.downcast_ref() {
                Some(cause) => io_fault(cause),
                None => Error::failed(format!("{error}: {cause}")).into(),
            },
        }
    }
}

/// The codes are those of the appendix "PostgreSQL Error Codes" of its manual.
fn of_refusal(refusal: &DbError) -> Fault {
    let code = refusal.code().code();
    let mut cause = refusal.message().to_owned();
    if let Some(detail) = refusal.detail() {
        cause = format!("{cause}: {}", cofferdam_data::base::text::shorten(detail, 500));
    }
    match (code.get(..2).unwrap_or_default(), code) {
        // The connection, the server's resources, a conflict with another transaction, a lock, or a shutdown.
        ("08" | "53" | "40", _) | (_, "55P03" | "55006" | "57P01" | "57P02" | "57P03" | "57P05" | "25P04") => {
            Fault::Transient(cause)
        }
        // A value, a constraint, a key that comes twice, a view's check, a size, or an exception that a trigger raises.
        ("21" | "22" | "23" | "44" | "P0", _) | (_, "54000") => Fault::Data(cause),
        (_, "42P01") => Fault::NoSuchTable(cause),
        _ => refusal.hint().into_iter().fold(Error::failed(cause), Error::help).into(),
    }
}
