//! A table's name, as a pipeline gives it. Its parts reach SQL only in quotes.

use std::fmt;

use crate::dialect::Dialect;

const QUOTES: [char; 2] = ['"', '`'];

#[derive(Clone, Debug, PartialEq)]
pub struct TableName {
    /// In MySQL, the database.
    pub schema: Option<String>,
    pub table: String,
}

impl TableName {
    /// Reads `table` or `schema.table`. A part with a dot in it needs double quotes or backticks.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, rest) = split_part(text)?;
        let Some(rest) = rest.strip_prefix('.') else {
            return rest.is_empty().then_some(Self { schema: None, table: first });
        };
        let (table, rest) = split_part(rest)?;
        rest.is_empty().then_some(Self { schema: Some(first), table })
    }

    /// As PostgreSQL would read it with no quotes.
    pub fn in_lower_case(&self) -> Self {
        Self { schema: self.schema.as_deref().map(str::to_ascii_lowercase), table: self.table.to_ascii_lowercase() }
    }

    pub fn sql(&self, dialect: Dialect) -> String {
        Vec::from_iter(self.parts().map(|part| dialect.quote(part))).join(".")
    }

    fn parts(&self) -> impl Iterator<Item = &String> {
        self.schema.iter().chain([&self.table])
    }
}

/// The first part of `text`, and what follows it.
fn split_part(text: &str) -> Option<(String, &str)> {
    let (part, rest) = match text.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => split_quoted(&text[1..], quote)?,
        None => {
            let (part, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
            (part.to_owned(), rest)
        }
    };
    (!part.is_empty() && !part.contains('\0')).then_some((part, rest))
}

fn split_quoted(mut text: &str, quote: char) -> Option<(String, &str)> {
    let mut part = String::new();
    loop {
        let (piece, rest) = text.split_once(quote)?;
        part.push_str(piece);
        let Some(rest) = rest.strip_prefix(quote) else { return Some((part, rest)) };
        part.push(quote);
        text = rest;
    }
}

/// A connection's `allow` is matched against this, so no two tables may look the same.
impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |part: &String| if part.contains(['.', '"']) { Dialect::Postgres.quote(part) } else { part.clone() };
        formatter.write_str(&Vec::from_iter(self.parts().map(show)).join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_plain_and_quoted_parts() {
        let sql = |text| TableName::parse(text).map(|name| name.sql(Dialect::MySql));
        assert_eq!(sql("sales.Order Lines").unwrap(), "`sales`.`Order Lines`");
        assert_eq!(sql(r#""a.b"."c""d""#).unwrap(), r#"`a.b`.`c"d`"#);
        assert_eq!(TableName::parse("`sales.x`.y").unwrap().to_string(), r#""sales.x".y"#);
        for text in ["", "a.", ".a", "a.b.c", "\"a", "\"a\"b"] {
            assert_eq!(sql(text), None, "{text}");
        }
    }
}
