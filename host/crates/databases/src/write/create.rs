//! The table that is made for rows which have none.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Schema, Type};

use crate::dialect::Dialect;
use crate::name::TableName;
use crate::session::{Fault, Reply, Session};

const MOST_MYSQL_SCALE: u8 = 30;

/// The collation for the text in a key. Under MySQL's default, two keys that differ in case would be one, and under
/// `utf8mb4_bin` two that differ in their last spaces. MySQL and MariaDB each have their own name for the exact one.
pub async fn exact_collation(session: &mut dyn Session, dialect: Dialect) -> Reply<Option<String>> {
    if dialect == Dialect::Postgres {
        return Ok(None);
    }
    let query = "SELECT collation_name FROM information_schema.collations \
        WHERE collation_name IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin')";
    Ok(session.first_row(query).await?.map(|row| row.concat()))
}

/// `key` becomes the primary key.
pub fn definition(schema: &Schema, key: &[String], collation: Option<&str>, dialect: Dialect) -> Result<String> {
    if *schema == Schema::Open {
        return Err(Error::invalid("the rows have no fixed fields")
            .help("make the table yourself, or give the rows a type with `output_schema`"));
    }
    let mut parts = Vec::new();
    for field in schema.fields() {
        let ty = match dialect {
            Dialect::Postgres => postgres_type(&field.ty),
            Dialect::MySql => mysql_type(&field.ty, key.contains(&field.name), collation),
        };
        let ty = ty.ok_or_else(|| {
            Error::invalid(format!("`{}` is {}, for which there is no one type of column", field.name, field.ty))
                .help("make the table yourself, or give the field a type with `output_type` or `output_schema`")
        })?;
        parts.push(format!("{} {ty}", dialect.quote(&field.name)));
    }
    if !key.is_empty() {
        parts.push(format!("PRIMARY KEY ({})", dialect.quote_all(key)));
    }
    Ok(parts.join(", "))
}

pub async fn table(session: &mut dyn Session, dialect: Dialect, name: &TableName, definition: &str) -> Reply<()> {
    let engine = if dialect == Dialect::MySql { " ENGINE = InnoDB CHARACTER SET utf8mb4" } else { "" };
    let create = format!("CREATE TABLE IF NOT EXISTS {} ({definition}){engine}", name.sql(dialect));
    match session.execute(&create).await {
        // Another job is making it too, and PostgreSQL's catalog has refused the second.
        Err(Fault::Data(_)) => session.execute(&create).await,
        done => done,
    }
}

fn postgres_type(ty: &Type) -> Option<String> {
    Some(match ty {
        Type::Bool => "boolean".into(),
        Type::Int32 => "integer".into(),
        Type::Int64 => "bigint".into(),
        Type::Float32 => "real".into(),
        Type::Float64 => "double precision".into(),
        Type::String => "text".into(),
        Type::Bytes => "bytea".into(),
        Type::Timestamp => "timestamptz".into(),
        Type::Date => "date".into(),
        Type::Decimal { scale } => format!("numeric(38, {scale})"),
        Type::List(item) if !matches!(**item, Type::List(_) | Type::Map(..) | Type::Struct(_) | Type::Any) => {
            postgres_type(item)? + "[]"
        }
        Type::List(_) | Type::Map(..) | Type::Struct(_) => "jsonb".into(),
        Type::Any => return None,
    })
}

/// An index needs a length.
fn mysql_type(ty: &Type, is_in_key: bool, collation: Option<&str>) -> Option<String> {
    Some(match ty {
        Type::Bool => "BOOLEAN".into(),
        Type::Int32 => "INT".into(),
        Type::Int64 => "BIGINT".into(),
        Type::Float32 => "FLOAT".into(),
        Type::Float64 => "DOUBLE".into(),
        Type::String if is_in_key => format!("VARCHAR(255) COLLATE {}", collation?),
        Type::String => "LONGTEXT".into(),
        Type::Bytes if is_in_key => "VARBINARY(255)".into(),
        Type::Bytes => "LONGBLOB".into(),
        Type::Timestamp => "DATETIME(6)".into(),
        Type::Date => "DATE".into(),
        Type::Decimal { scale } => format!("DECIMAL(38, {})", MOST_MYSQL_SCALE.min(*scale)),
        Type::List(_) | Type::Map(..) | Type::Struct(_) => "JSON".into(),
        Type::Any => return None,
    })
}
