//! A session with MySQL or MariaDB.
//!
//! The connection has no handler for `LOAD DATA LOCAL`, so a server that asks for a file gets none.

mod load;
mod types;

use async_trait::async_trait;
use cofferdam_data::base::Error;
use mysql_async::prelude::Queryable;
use mysql_async::{
    BinaryProtocol, ClientIdentity, Conn, DriverError, IoError, OptsBuilder, QueryResult, Row, ServerError, SslOpts,
    Value,
};

use crate::cells::{Cells, Page};
use crate::columns::{Column, Kind};
use crate::database::{KEEPALIVE, io_fault, tls_refusal};
use crate::endpoint::{Endpoint, TlsMode};
use crate::session::{Fault, Load, Purpose, Reply, Session, TextRow};

/// A reader takes its rows only as fast as the job uses them, which the server's own timeout would not allow. A wait for
/// a table's lock becomes an outage, so that the log tells of it.
const SETUP: &str =
    "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, net_write_timeout = 86400, lock_wait_timeout = 60";
/// In any other mode, the server may change a value that does not fit, or read an escape as text.
const STRICT: &str = "SET sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,\
    NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'";

pub struct MySqlSession {
    connection: Conn,
    /// The server's `max_allowed_packet`.
    packet_bytes: usize,
}

impl MySqlSession {
    pub async fn connect(endpoint: &Endpoint, purpose: Purpose) -> Reply<Self> {
        let options = OptsBuilder::default()
            .ip_or_hostname(&endpoint.host)
            .tcp_port(endpoint.port)
            .db_name(endpoint.database.as_ref())
            .user(endpoint.user.as_ref())
            .pass(endpoint.password.as_ref())
            .tcp_keepalive(Some(KEEPALIVE))
            // The library would otherwise move to whichever Unix socket the server names.
            .prefer_socket(false);
        let connection = match Conn::new(options.clone().ssl_opts(tls_options(endpoint)?)).await {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                if endpoint.tls_mode() == TlsMode::Prefer =>
            {
                Conn::new(options).await?
            }
            connection => connection?,
        };
        let mut session = Self { connection, packet_bytes: 0 };
        for statement in endpoint.init.iter().map(String::as_str).chain([SETUP]) {
            session.execute(statement).await?;
        }
        if purpose == Purpose::Values {
            session.execute(STRICT).await?;
            let [bytes] = crate::session::one_row(&mut session, "SELECT @@max_allowed_packet").await?;
            session.packet_bytes = bytes.parse().map_err(Error::internal)?;
        }
        Ok(session)
    }
}

fn tls_options(endpoint: &Endpoint) -> Reply<Option<SslOpts>> {
    let mode = endpoint.tls_mode();
    let roots = Vec::from_iter(crate::tls::trusted(endpoint)?.into_iter().map(|root| root.to_vec().into()));
    let identity = endpoint.identity()?;
    let identity =
        identity.map(|(certificate, key)| ClientIdentity::new(certificate.to_owned().into(), key.to_owned().into()));
    let options = SslOpts::default()
        // The library needs some root even where it checks nothing.
        .with_disable_built_in_roots(!roots.is_empty())
        .with_root_certs(roots)
        .with_client_identity(identity)
        .with_danger_accept_invalid_certs(matches!(mode, TlsMode::Prefer | TlsMode::Require))
        .with_danger_skip_domain_validation(mode == TlsMode::VerifyCa);
    Ok((mode != TlsMode::Disable).then_some(options))
}

#[async_trait]
impl Session for MySqlSession {
    async fn query(&mut self, statements: &str) -> Reply<Vec<TextRow>> {
        let text = |value: Value| match value {
            Value::Bytes(text) => Some(String::from_utf8_lossy(&text).into_owned()),
            _ => None,
        };
        let mut result = self.connection.query_iter(statements).await?;
        let rows: Vec<Row> = result.collect().await?;
        result.drop_result().await?;
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
    }

    async fn describe(&mut self, query: &str) -> Reply<Vec<Column>> {
        let columns = self.connection.prep(query).await?.columns();
        let describe =
            |column: &mysql_async::Column| Column { name: column.name_str().into(), kind: types::kind_of(column) };
        Ok(columns.iter().map(describe).collect())
    }

    async fn parameters(&mut self, statement: &str) -> Reply<Vec<Option<Kind>>> {
        Ok(vec![None; self.connection.prep(statement).await?.num_params().into()])
    }

    /// It is a prepared statement, since a plain query's result has only six digits of a FLOAT.
    async fn open(&mut self, query: &str) -> Reply<()> {
        // The rows stay pending on the connection.
        let _pending = self.connection.exec_iter(query, ()).await?;
        Ok(())
    }

    async fn fetch(&mut self, width: usize, most_rows: usize) -> Reply<Cells> {
        let mut page = Page::new(width);
        let mut scratch = Vec::new();
        let mut pending = QueryResult::<BinaryProtocol>::new(&mut self.connection);
        while page.has_room(most_rows)
            && let Some(row) = pending.next().await?
        {
            for (index, column) in row.columns_ref().iter().enumerate() {
                page.push(row.as_ref(index).and_then(|value| types::text_of(value, column, &mut scratch)));
            }
        }
        Ok(page.finish())
    }

    async fn load(&mut self, load: &Load, cells: &Cells) -> Reply<()> {
        load::run(self, load, cells).await
    }
}

impl From<mysql_async::Error> for Fault {
    fn from(error: mysql_async::Error) -> Self {
        use mysql_async::Error::{Driver, Io, Server};
        match error {
            Server(refusal) => of_refusal(refusal),
            Io(IoError::Io(cause)) => io_fault(&cause),
            Io(IoError::Tls(cause)) => tls_refusal(&cause.to_string()),
            Driver(DriverError::NoClientSslFlagFromServer) => tls_refusal("server does not support TLS"),
            Driver(DriverError::LocalInfile(_)) => {
                Error::failed("the server asked for a file of this machine, which it may not have").into()
            }
            // A server that closes an idle connection says so out of turn.
            Driver(cause @ (DriverError::ConnectionClosed | DriverError::PacketOutOfOrder)) => {
                Self::Transient(cause.to_string())
            }
            other => Error::failed(cofferdam_data::base::text::root_cause(&other)).into(),
        }
    }
}

/// The numbers are those of MySQL's "Error Message Reference", and MariaDB's 1927 and 4025.
fn of_refusal(ServerError { code, message, state }: ServerError) -> Fault {
    match (state.get(..2).unwrap_or_default(), code) {
        // A connection or a deadlock; too many connections; a shutdown; a lock; a killed query; an idle session.
        ("08" | "40", _) | (_, 1040 | 1203 | 1053 | 1205 | 1317 | 1927 | 4031) => Fault::Transient(message),
        (_, 1146) => Fault::NoSuchTable(message),
        // A value, a constraint, a subquery's rows, or a trigger's SIGNAL.
        ("21" | "22" | "23" | "45", _) => Fault::Data(message),
        // The same under general states: a row's size, a cut value, its characters, a missing default, a view's check, no
        // partition, a JSON's depth, and a CHECK.
        (_, 1118 | 1265 | 1300 | 1366 | 3988 | 1364 | 1369 | 1526 | 3157 | 3819 | 4025) => Fault::Data(message),
        // A key with a character that its column's character set lacks, in MySQL and in MariaDB.
        (_, 3854 | 1267) => Fault::Data(message),
        _ => Error::failed(message).into(),
    }
}
