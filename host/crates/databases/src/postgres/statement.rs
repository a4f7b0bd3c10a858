//! Running the user's own statement once for each row, with the row's values as its parameters.

use bytes::BytesMut;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use super::PostgresSession;
use crate::cells::Cells;
use crate::session::Reply;

/// So many are sent before the first has its answer.
const IN_FLIGHT: usize = 256;

pub async fn run(session: &mut PostgresSession, sql: &str, cells: &Cells) -> Reply<()> {
    let statement = session.prepared(number_parameters(sql)).await?;
    let client = &session.client;
    let execute = |row: usize| client.execute_raw(&statement, Vec::from_iter(cells.row(row).map(Parameter)));
    let mut answers = stream::iter(0..cells.rows).map(execute).buffered(IN_FLIGHT);
    while answers.try_next().await?.is_some() {}
    Ok(())
}

#[derive(Debug)]
struct Parameter<'a>(Option<&'a [u8]>);

impl ToSql for Parameter<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.unwrap_or_default());
        Ok(if self.0.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// Turns JDBC's `?` into `$1`, `$2` and so on, and its `??` into the operator `?`.
pub fn number_parameters(mut rest: &str) -> String {
    let mut numbered = String::new();
    let mut count = 0;
    while let Some(first) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("??") {
            numbered.push('?');
            rest = after;
        } else if first == '?' {
            count += 1;
            numbered.push_str(&format!("${count}"));
            rest = &rest[1..];
        } else {
            let (token, after) = rest.split_at(quoted_length(rest).unwrap_or(first.len_utf8()));
            numbered.push_str(token);
            rest = after;
        }
    }
    numbered
}

/// The length of the string, quoted name or comment that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let pairs = [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/"), ("$$", "$$")];
    let (start, end) = pairs.into_iter().find(|(start, _)| text.starts_with(start))?;
    Some(text[start.len()..].find(end).map_or(text.len(), |length| start.len() + length + end.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_question_mark_is_a_parameter() {
        let sql = "insert into \"a?\" values (?, 'é?''?', ? ?? 'k') /* ? */ -- ?";
        assert_eq!(number_parameters(sql), "insert into \"a?\" values ($1, 'é?''?', $2 ? 'k') /* ? */ -- ?");
    }
}
