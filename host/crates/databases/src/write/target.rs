//! The table or the statement that a sink writes to, and how rows are fitted to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow_array::ArrayRef;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::failure::{Failure, FailureKind, Failures, merge_failures};
use cofferdam_data::row::{Batch, ConversionErrors, Schema, Type, Value, column};

use super::create;
use super::options::Options;
use crate::cells::{self, Cells};
use crate::columns::{self, Column, Kind};
use crate::dialect::Dialect;
use crate::grant::Subject;
use crate::name::TableName;
use crate::relation::Relation;
use crate::session::{Load, Method, Reply, Session};

pub struct Target {
    dialect: Dialect,
    shape: Shape,
    /// None for a statement.
    pub table: Option<TableName>,
}

enum Shape {
    /// Each field has its column, in order.
    Fixed(Arc<Load>),
    /// Each row has fields of its own, and the other columns get their defaults.
    Open { table: TableName, columns: Vec<Column>, key: Vec<String> },
}

/// Some rows of a batch that all set the same columns.
pub struct Group {
    pub load: Arc<Load>,
    pub rows: Vec<u32>,
    pub cells: Cells,
}

pub fn rejected(reason: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Rejected, reason)
}

impl Target {
    /// Makes the table if it must and may.
    pub async fn open(session: &mut dyn Session, dialect: Dialect, options: &Options) -> Reply<Self> {
        let names = match &options.subject {
            Subject::Table(names) => names,
            Subject::Query(statement) => return Self::of_statement(session, dialect, statement, &options.schema).await,
        };
        let Relation { table: Some(table), columns, .. } = find_or_create(session, dialect, names, options).await?
        else {
            return Err(Error::internal("a table has no name").into());
        };
        let owner = format!("`{table}`");
        let find = |name: &str| Ok(columns[columns::require(&columns, name, &owner)?].clone());
        let key = options.key.iter().map(|name| Ok(find(name)?.name)).collect::<Result<Vec<_>>>()?;
        if dialect == Dialect::MySql {
            check_engine(session, &table).await?;
        }
        if !key.is_empty() {
            check_key(session, dialect, &table, &key).await?;
        }
        let shape = if options.schema == Schema::Open {
            Shape::Open { table: table.clone(), columns, key }
        } else {
            let filled = options.schema.names().map(find).collect::<Result<Vec<_>>>();
            let filled = filled.map_err(|error| error.help("to leave a field out, `drop` it in a MapToFields"))?;
            Shape::Fixed(load_of(&table, filled, &key))
        };
        Ok(Self { dialect, shape, table: Some(table) })
    }

    async fn of_statement(
        session: &mut dyn Session,
        dialect: Dialect,
        statement: &str,
        schema: &Schema,
    ) -> Reply<Self> {
        let kinds = session.parameters(statement).await.map_err(|fault| fault.during("prepare the query"))?;
        if kinds.len() != schema.fields().len() {
            let parameters = text::count(kinds.len() as u64, "parameter");
            let fields = text::count(schema.fields().len() as u64, "field");
            let error = Error::invalid(format!("the query has {parameters}, and the rows have {fields}"));
            return Err(error.help(format!("it needs a `?` for each of {schema}, in that order")).into());
        }
        let columns = schema.fields().iter().zip(kinds).map(|(field, kind)| Column {
            name: field.name.clone(),
            kind: kind.unwrap_or_else(|| Kind::of(&field.ty)),
        });
        let load = Load { columns: columns.collect(), method: Method::Statement(statement.into()) };
        Ok(Self { dialect, shape: Shape::Fixed(Arc::new(load)), table: None })
    }

    /// The rows that can be sent, in the order in which they must be, and the others.
    pub fn encode(&self, batch: &Batch) -> Result<(Vec<Group>, Failures)> {
        let mut failures = Failures::new();
        let groups = match &self.shape {
            Shape::Fixed(load) => {
                vec![self.group(load.clone(), (0..batch.rows as u32).collect(), &batch.columns, &mut failures)?]
            }
            Shape::Open { table, columns, key } => {
                let mut groups = Vec::new();
                for run in sort_by_fields(batch, columns, !key.is_empty(), &mut failures) {
                    let load = load_of(table, run.columns.iter().map(|&index| columns[index].clone()).collect(), key);
                    let values = run.values.into_iter().map(|values| column::from_values(&Type::Any, values));
                    groups.push(self.group(load, run.rows, &values.collect::<Result<Vec<_>>>()?, &mut failures)?);
                }
                groups
            }
        };
        merge_failures(&mut failures, []);
        Ok((groups, failures))
    }

    fn group(&self, load: Arc<Load>, rows: Vec<u32>, values: &[ArrayRef], failures: &mut Failures) -> Result<Group> {
        let mut errors = ConversionErrors::new();
        let encode = |(values, column)| cells::encode(values, column, self.dialect, &mut errors);
        let cells = Cells { columns: values.iter().zip(&load.columns).map(encode).collect(), rows: rows.len() };
        if let Method::Upsert(_, key) = &load.method {
            // A null equals no key, so each such row would be added, and added again by the next run.
            for name in key {
                let position = columns::position(&load.columns, name);
                let lacking =
                    (0..cells.rows).filter(|&row| position.is_none_or(|column| cells.get(row, column).is_none()));
                errors.extend(lacking.map(|row| (row as u32, format!("the key `{name}` is null"))));
            }
        }
        if errors.is_empty() {
            return Ok(Group { load, rows, cells });
        }
        errors.sort_by_key(|(row, _)| *row);
        errors.dedup_by_key(|(row, _)| *row);
        let sound = Batch::rows_except(cells.rows, errors.iter().map(|(row, _)| *row));
        failures.extend(errors.into_iter().map(|(row, reason)| (rows[row as usize], rejected(reason))));
        Ok(Group { load, rows: sound.iter().map(|&row| rows[row as usize]).collect(), cells: cells.take(&sound)? })
    }
}

fn load_of(table: &TableName, columns: Vec<Column>, key: &[String]) -> Arc<Load> {
    let table = table.clone();
    Arc::new(Load {
        columns,
        method: if key.is_empty() { Method::Insert(table) } else { Method::Upsert(table, key.to_vec()) },
    })
}

/// Open rows that have the same fields.
struct Run {
    columns: Vec<usize>,
    rows: Vec<u32>,
    /// For each of the columns.
    values: Vec<Vec<Value>>,
}

/// Where it `keeps_order`, a run has only neighbours.
fn sort_by_fields(batch: &Batch, columns: &[Column], keeps_order: bool, failures: &mut Failures) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    let mut known = HashMap::new();
    for (row, value) in (0..).zip(column::values(&batch.columns[0])) {
        let fields = match place_fields(value, columns) {
            Ok(fields) => fields,
            Err(reason) => {
                failures.push((row, rejected(reason)));
                continue;
            }
        };
        let filled = Vec::from_iter(fields.keys().copied());
        if keeps_order && !known.contains_key(&filled) {
            known.clear();
        }
        let run = *known.entry(filled).or_insert_with_key(|filled| {
            runs.push(Run { columns: filled.clone(), rows: Vec::new(), values: vec![Vec::new(); filled.len()] });
            runs.len() - 1
        });
        runs[run].rows.push(row);
        for (values, value) in runs[run].values.iter_mut().zip(fields.into_values()) {
            values.push(value);
        }
    }
    runs
}

/// An open row's values, by the positions of their columns.
fn place_fields(row: Value, columns: &[Column]) -> Result<BTreeMap<usize, Value>, String> {
    let mut fields = BTreeMap::new();
    let Value::Map(entries) = row.into_row() else { return Ok(fields) };
    for (name, value) in entries {
        let position = name.as_str().and_then(|name| columns::position(columns, name));
        let position = position.ok_or_else(|| format!("the table has no column {name}"))?;
        if fields.insert(position, value).is_some() {
            return Err(format!("two fields are for the column `{}`", columns[position].name));
        }
    }
    if fields.is_empty() { Err("the row has no fields".into()) } else { Ok(fields) }
}

async fn find_or_create(
    session: &mut dyn Session,
    dialect: Dialect,
    names: &[TableName],
    options: &Options,
) -> Reply<Relation> {
    let name = &names[0];
    let missing = || Error::invalid(format!("there is no table `{name}`"));
    if let Some(relation) = Relation::of_table(session, dialect, names).await? {
        return Ok(relation);
    }
    if !options.creates {
        return Err(missing().into());
    }
    let action = format!("create `{name}`");
    let collation = create::exact_collation(session, dialect).await?;
    let definition = create::definition(&options.schema, &options.key, collation.as_deref(), dialect);
    let definition = definition.map_err(|error| error.prefixed(&format!("cannot {action}")))?;
    create::table(session, dialect, name, &definition).await.map_err(|fault| fault.during(&action))?;
    Ok(Relation::of_table(session, dialect, names).await?.ok_or_else(missing)?)
}

/// The condition that picks a table in MySQL's `information_schema`.
fn is_mysql_table(table: &TableName) -> String {
    let schema = table.schema.as_ref().map_or("DATABASE()".into(), |schema| Dialect::MySql.literal(schema));
    format!("table_schema = {schema} AND table_name = {}", Dialect::MySql.literal(&table.table))
}

async fn check_engine(session: &mut dyn Session, table: &TableName) -> Reply<()> {
    let query = format!(
        "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine) \
         WHERE {} AND transactions <> 'YES'",
        is_mysql_table(table)
    );
    let Some(engine) = session.first_row(&query).await? else { return Ok(()) };
    let error = Error::invalid(format!("`{table}` is stored by {}, which has no transactions", engine.concat()));
    Err(error.help(format!("run `ALTER TABLE {table} ENGINE = InnoDB`")).into())
}

/// Without a unique index on the key, MySQL would add every row, and PostgreSQL would fail only at the first.
async fn check_key(session: &mut dyn Session, dialect: Dialect, table: &TableName, key: &[String]) -> Reply<()> {
    let query = match dialect {
        Dialect::Postgres => format!(
            "SELECT indexrelid, attname FROM pg_index LEFT JOIN pg_attribute \
             ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) \
             WHERE indrelid = {}::regclass AND indisunique AND indpred IS NULL AND indexprs IS NULL",
            dialect.literal(&table.sql(dialect))
        ),
        Dialect::MySql => format!(
            "SELECT index_name, column_name FROM information_schema.statistics WHERE {} AND non_unique = 0",
            is_mysql_table(table)
        ),
    };
    let mut indexes = BTreeMap::<_, BTreeSet<_>>::new();
    for mut row in session.query(&query).await? {
        let column = row.pop().flatten().unwrap_or_default();
        indexes.entry(row).or_default().insert(column);
    }
    if indexes.into_values().any(|columns| columns == key.iter().cloned().collect()) {
        return Ok(());
    }
    let error =
        Error::invalid(format!("`{table}` has no primary key or unique index on just {}", text::quoted_list(key)));
    Err(error.help(format!("run `ALTER TABLE {table} ADD UNIQUE ({})`", key.join(", "))).into())
}
