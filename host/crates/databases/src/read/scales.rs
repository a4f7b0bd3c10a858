//! Finding a type for PostgreSQL's `numeric` with no scale, which is also what `sum` and `avg` give.
//!
//! A decimal column has one scale, and any that was fixed beforehand would be too small for some values. So, as a file's
//! types are inferred from its records, this one is from the rows.

use cofferdam_data::base::Result;
use cofferdam_data::row::Decimal;

use crate::columns::Kind;
use crate::database::Database;
use crate::relation::Relation;
use crate::session::Purpose;

const UNKNOWN: Kind = Kind::Decimal { scale: None };

/// Gives each such column the greatest scale among its values. It keeps none if no decimal holds them all.
pub fn infer(database: &Database, mut relation: Relation) -> Result<Relation> {
    let scales = Vec::from_iter(relation.columns.iter().filter(|column| column.kind == UNKNOWN).map(|column| {
        let name = database.dialect.quote(&column.name);
        let scale = format!("coalesce(max(scale({name})), 0)");
        // NaN is greater than any number.
        format!(
            "CASE WHEN coalesce(max(abs({name})), 0) < 10::numeric ^ ({} - {scale}) THEN {scale} END",
            Decimal::MAX_DIGITS
        )
    }));
    if scales.is_empty() {
        return Ok(relation);
    }
    let query = format!("SELECT {} FROM {}", scales.join(", "), relation.sql);
    let found = database.retry(async || {
        let mut session = database.connect(Purpose::Scan).await?;
        session.execute("BEGIN READ ONLY").await?;
        session.first_row(&query).await.map_err(|fault| fault.during(&format!("read {}", relation.shown())))
    })?;
    let unknown = relation.columns.iter_mut().filter(|column| column.kind == UNKNOWN);
    for (column, scale) in unknown.zip(found.unwrap_or_default()) {
        column.kind = Kind::Decimal { scale: scale.parse().ok() };
    }
    Ok(relation)
}
