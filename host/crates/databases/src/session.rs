//! One connection to a database, and the ways in which a request to it can fail.

use async_trait::async_trait;
use cofferdam_data::base::Error;

use crate::cells::Cells;
use crate::columns::{Column, Kind};
use crate::name::TableName;

pub enum Fault {
    /// It may pass, as an outage or a deadlock does. The session is of no more use.
    Transient(String),
    /// The database refuses some value among those that it was given.
    Data(String),
    NoSuchTable(String),
    Fatal(Error),
}

pub type Reply<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Fault {
    pub fn into_error(self) -> Error {
        match self {
            Self::Transient(cause) | Self::Data(cause) | Self::NoSuchTable(cause) => Error::failed(cause),
            Self::Fatal(error) => error,
        }
    }

    /// Says what was being done, if the fault is here to stay.
    pub fn during(self, action: &str) -> Self {
        match self {
            Self::Transient(_) => self,
            lasting => Self::Fatal(lasting.into_error().prefixed(&format!("cannot {action}"))),
        }
    }
}

/// Whose SQL a session runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It reads, for as long as the job takes to use the rows.
    Scan,
    /// Its statements hold the rows' values.
    Values,
}

/// How rows go into a database.
pub struct Load {
    pub columns: Vec<Column>,
    pub method: Method,
}

pub enum Method {
    Insert(TableName),
    /// With the names of the key's columns.
    Upsert(TableName, Vec<String>),
    /// The user's statement, with a `?` for each column.
    Statement(String),
}

/// A row of a small result, as text.
pub type TextRow = Vec<Option<String>>;

#[async_trait]
pub trait Session: Send {
    /// Runs statements of our own, and returns the rows of the one that has any.
    async fn query(&mut self, statements: &str) -> Reply<Vec<TextRow>>;

    /// The columns of a query's result, without running it. It fails unless `query` is one whole statement.
    async fn describe(&mut self, query: &str) -> Reply<Vec<Column>>;

    /// For each parameter of a [`Method::Statement`], its kind if the database can tell.
    async fn parameters(&mut self, statement: &str) -> Reply<Vec<Option<Kind>>>;

    /// Starts a query. Until [`fetch`](Self::fetch) has given all its rows, the session can do nothing else.
    async fn open(&mut self, query: &str) -> Reply<()>;

    /// Up to `most_rows` more rows, of `width` columns. There are none only at the end.
    async fn fetch(&mut self, width: usize, most_rows: usize) -> Reply<Cells>;

    /// Writes the rows in the open transaction. If it fails, some of them may have been written.
    async fn load(&mut self, load: &Load, cells: &Cells) -> Reply<()>;

    async fn execute(&mut self, statements: &str) -> Reply<()> {
        self.query(statements).await.map(drop)
    }

    /// The first row's values, with an empty text for null.
    async fn first_row(&mut self, query: &str) -> Reply<Option<Vec<String>>> {
        let row = self.query(query).await?.into_iter().next();
        Ok(row.map(|row| row.into_iter().map(Option::unwrap_or_default).collect()))
    }
}

/// The `N` values of a query that has one row.
pub async fn one_row<const N: usize>(session: &mut dyn Session, query: &str) -> Reply<[String; N]> {
    let row = session.first_row(query).await?.and_then(|row| row.try_into().ok());
    Ok(row.ok_or_else(|| Error::failed("the database gave no answer to a question about itself"))?)
}
