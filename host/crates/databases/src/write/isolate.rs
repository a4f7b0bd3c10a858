//! Writing rows in bulk, less those that the database refuses.
//!
//! A statement that fails does not say which row was at fault, in any way that a program can rely on. So it is undone, and
//! tried on half as many. A row is blamed only when it fails alone, and the statements grow again as they succeed.

use cofferdam_data::failure::Failures;

use super::target::{Group, rejected};
use crate::session::{Fault, Reply, Session};

const SAVEPOINT: &str = "SAVEPOINT cofferdam_rows";

/// Returns the rows that were refused. Unless it `goes_on`, it writes nothing after the first of those.
pub async fn write(session: &mut dyn Session, groups: &[Group], goes_on: bool) -> Reply<Failures> {
    let mut failures = Failures::new();
    session.execute(SAVEPOINT).await?;
    for Group { load, rows, cells } in groups {
        let mut start = 0;
        let mut size = rows.len();
        while start < rows.len() && (goes_on || failures.is_empty()) {
            size = size.min(rows.len() - start);
            match session.load(load, &cells.slice(start..start + size)).await {
                Ok(()) => {
                    start += size;
                    size *= 2;
                    if start < rows.len() || groups.len() > 1 {
                        session.execute(&format!("RELEASE {SAVEPOINT}; {SAVEPOINT}")).await?;
                    }
                }
                Err(Fault::Data(cause)) => {
                    session.execute(&format!("ROLLBACK TO {SAVEPOINT}")).await?;
                    if size == 1 {
                        failures.push((rows[start], rejected(cause)));
                        start += 1;
                    }
                    size = size.div_ceil(2);
                }
                Err(fault) => return Err(fault),
            }
        }
    }
    session.execute(&format!("RELEASE {SAVEPOINT}")).await?;
    failures.sort_by_key(|(row, _)| *row);
    Ok(failures)
}
