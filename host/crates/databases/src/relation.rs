//! A table or a query, with the columns that the database says it has.

use std::collections::HashSet;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::transforms::InferredSchema;

use crate::columns::Column;
use crate::dialect::Dialect;
use crate::grant::{Grant, Subject};
use crate::name::TableName;
use crate::session::{Fault, Purpose, Reply, Session};

#[derive(Clone)]
pub struct Relation {
    /// None for a query.
    pub table: Option<TableName>,
    /// What stands for it after `FROM`.
    pub sql: String,
    pub columns: Vec<Column>,
}

impl InferredSchema for Relation {}

impl Relation {
    pub fn of(grant: &Grant<'_>) -> Result<Self> {
        let database = &grant.database;
        let ask = async || {
            let mut session = database.connect(Purpose::Scan).await?;
            Self::describe(session.as_mut(), database.dialect, &grant.subject).await
        };
        database.retry(ask).map_err(|error| error.at(grant.at.span))
    }

    async fn describe(session: &mut dyn Session, dialect: Dialect, subject: &Subject) -> Reply<Self> {
        match subject {
            Subject::Table(names) => match Self::of_table(session, dialect, names).await? {
                Some(relation) if !relation.columns.is_empty() => Ok(relation),
                Some(_) => Err(Error::invalid(format!("`{}` has no columns", names[0])).into()),
                None => Err(Error::invalid(format!("there is no table `{}`", names[0])).into()),
            },
            Subject::Query(query) => {
                Self::of_query(session, query).await.map_err(|fault| fault.during("run the query"))
            }
        }
    }

    /// The first of `names` that exists.
    pub async fn of_table(session: &mut dyn Session, dialect: Dialect, names: &[TableName]) -> Reply<Option<Self>> {
        for name in names {
            let sql = name.sql(dialect);
            match session.describe(&format!("SELECT * FROM {sql}")).await {
                Ok(columns) => return Ok(Some(Self { table: Some(name.clone()), sql, columns })),
                Err(Fault::NoSuchTable(_)) => {}
                Err(fault) => return Err(fault.during(&format!("open `{name}`"))),
            }
        }
        Ok(None)
    }

    async fn of_query(session: &mut dyn Session, query: &str) -> Reply<Self> {
        // Only a query that is a whole statement by itself is sure to stay within the parentheses.
        let columns = session.describe(query).await?;
        if columns.is_empty() {
            return Err(Error::invalid("it must be a SELECT that gives columns").into());
        }
        let mut names = HashSet::new();
        if let Some(column) = columns.iter().find(|column| !names.insert(&column.name)) {
            let error = Error::invalid(format!("it gives two columns called `{}`", column.name));
            return Err(error.help("name each with `AS`").into());
        }
        let sql = format!("({query}\n) AS cofferdam_query");
        let columns = session.describe(&format!("SELECT * FROM {sql}")).await?;
        Ok(Self { table: None, sql, columns })
    }

    /// As messages name it.
    pub fn shown(&self) -> String {
        self.table.as_ref().map_or("the query".into(), |table| format!("`{table}`"))
    }

    /// As a dead letter's `file` names it.
    pub fn label(&self) -> String {
        self.table.as_ref().map_or("query".into(), TableName::to_string)
    }
}
