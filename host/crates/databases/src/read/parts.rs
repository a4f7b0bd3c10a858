//! Cutting a table into parts that can be read at once.
//!
//! A part is a condition on rows. The first and the last are open-ended, so the parts cover every row once, whatever the
//! table has come to hold since it was measured.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Type, Value, column};
use cofferdam_engine::transforms::Binder;

use crate::cells;
use crate::columns::{self, Column, Kind};
use crate::dialect::Dialect;
use crate::grant::Grant;
use crate::postgres::literal;
use crate::relation::Relation;
use crate::session::{Reply, Session, one_row};

/// Each of MySQL's parts has a connection of its own from the start.
const MOST_MYSQL_PARTS: u64 = 64;
const MOST_PARTS: u64 = 1024;
const PARTS_BY_COLUMN: u64 = 8;
const PAGES_IN_PART: u64 = 2048;
/// The first version of PostgreSQL that can read a range of pages without reading the others.
const READS_PAGE_RANGES: u64 = 140_000;

#[derive(Clone, Default)]
pub struct Partitioning {
    column: Option<Column>,
    count: Option<u64>,
}

impl Partitioning {
    pub fn new(binder: &Binder<'_>, grant: &Grant<'_>, relation: &Relation) -> Result<Self> {
        let is_mysql = grant.database.dialect == Dialect::MySql;
        let most = if is_mysql { MOST_MYSQL_PARTS } else { MOST_PARTS };
        let count = grant.settings.read("num_partitions", |node| {
            Some(node.positive_count()?)
                .filter(|&count| count <= most)
                .ok_or_else(|| node.expected(&format!("at most {most}")))
        })?;
        let Some(node) = grant.settings.get("partition_column") else {
            if count.is_some_and(|count| count > 1) && (is_mysql || relation.table.is_none()) {
                return Err(grant.settings.require("num_partitions")?.error("here it needs a `partition_column`"));
            }
            return Ok(Self { column: None, count });
        };
        let position = columns::require(&relation.columns, node.text()?, &relation.shown());
        let column = relation.columns[position.map_err(|error| error.at(node.span))?].clone();
        if !matches!(
            column.kind,
            Kind::Integer(_) | Kind::Decimal { scale: Some(0) } | Kind::Timestamp { .. } | Kind::Date
        ) {
            return Err(node.error(format!(
                "`{}` is {}, and not an integer, a date or a timestamp",
                column.name,
                column.kind.ty()
            )));
        }
        if is_mysql && (relation.table.is_none() || binder.is_distributed()) {
            return Err(node
                .error("MySQL's connections can share a snapshot only of a `table`, and only within one process")
                .help("leave `partition_column` out, and one connection reads it all"));
        }
        Ok(Self { column: Some(column), count })
    }

    pub fn is_by_column(&self) -> bool {
        self.column.is_some()
    }

    pub async fn conditions(
        &self,
        session: &mut dyn Session,
        dialect: Dialect,
        relation: &Relation,
    ) -> Reply<Vec<String>> {
        match (&self.column, dialect) {
            (Some(column), _) => {
                by_column(session, dialect, relation, column, self.count.unwrap_or(PARTS_BY_COLUMN)).await
            }
            (None, Dialect::Postgres) if relation.table.is_some() => by_pages(session, relation, self.count).await,
            (None, _) => Ok(between("", &[])),
        }
    }
}

/// A part before each of `bounds`, and one after the last.
fn between(value: &str, bounds: &[String]) -> Vec<String> {
    let (Some(first), Some(last)) = (bounds.first(), bounds.last()) else { return vec!["TRUE".into()] };
    let inner = bounds.windows(2).map(|pair| format!("{value} >= {} AND {value} < {}", pair[0], pair[1]));
    [format!("{value} < {first}")].into_iter().chain(inner).chain([format!("{value} >= {last}")]).collect()
}

/// By the rows' places on disk, which needs no index. In a partitioned table, a part has those pages of each partition.
async fn by_pages(session: &mut dyn Session, relation: &Relation, count: Option<u64>) -> Reply<Vec<String>> {
    let [version] = one_row(session, "SHOW server_version_num").await?;
    if version.parse().is_ok_and(|version: u64| version < READS_PAGE_RANGES) {
        return Ok(between("", &[]));
    }
    let table = literal(&relation.sql);
    // A view or a foreign table has no pages.
    let query = format!(
        "SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int * bool_and(relkind IN ('r', 'p', 'm'))::int \
         FROM pg_class WHERE oid = {table}::regclass OR oid IN (SELECT relid FROM pg_partition_tree({table}::regclass))"
    );
    let [pages] = one_row(session, &query).await?;
    let pages: u64 = pages.parse().map_err(Error::internal)?;
    let count = count.unwrap_or(pages.div_ceil(PAGES_IN_PART)).min(pages).min(MOST_PARTS);
    Ok(between("ctid", &Vec::from_iter((1..count).map(|part| format!("'({},0)'::tid", pages * part / count)))))
}

/// In equal steps from the column's least value to its greatest.
async fn by_column(
    session: &mut dyn Session,
    dialect: Dialect,
    relation: &Relation,
    column: &Column,
    count: u64,
) -> Reply<Vec<String>> {
    let name = dialect.quote(&column.name);
    session.open(&format!("SELECT min({name}), max({name}) FROM {}", relation.sql)).await?;
    let (extremes, _) = cells::decode(&session.fetch(2, 2).await?, &[column.clone(), column.clone()], dialect)?;
    let number = |values| match column::value_at(values, 0) {
        Value::Int(number) | Value::Timestamp(number) => Some(i128::from(number)),
        Value::Date(days) => Some(days.into()),
        Value::Decimal(number) => i64::try_from(number.units).ok().map(i128::from),
        _ => None,
    };
    let (Some(least), Some(greatest)) = (number(&extremes.columns[0]), number(&extremes.columns[1])) else {
        return Ok(between("", &[]));
    };
    let mut steps =
        Vec::from_iter((1..count).map(|part| least + (greatest + 1 - least) * i128::from(part) / i128::from(count)));
    steps.dedup();
    let (ty, value): (Type, fn(i64) -> Value) = match column.kind {
        Kind::Timestamp { .. } => (Type::Timestamp, Value::Timestamp),
        Kind::Date => (Type::Date, |days| Value::Date(days as i32)),
        _ => (Type::Int64, Value::Int),
    };
    let bound = Column { name: column.name.clone(), kind: Kind::of(&ty) };
    let steps = column::from_values(&ty, steps.into_iter().map(|step| value(step as i64)))?;
    let mut bounds = Vec::new();
    for text in cells::encode(&steps, &bound, dialect, &mut Vec::new()).iter().flatten() {
        let mut sql = Vec::new();
        dialect.write_literal(Some(text), &bound.kind, &mut sql);
        bounds.push(String::from_utf8_lossy(&sql).into_owned());
    }
    let mut conditions = between(&name, &bounds);
    conditions[0].push_str(&format!(" OR {name} IS NULL"));
    Ok(conditions)
}
