//! How the two databases spell names and values in SQL.

use cofferdam_engine::tenancy::System;

use crate::cells::write_hex;
use crate::columns::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
}

impl Dialect {
    /// The one that a URL's scheme, or Beam's `type`, names.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::MySql => "MySQL",
        }
    }

    pub fn system(self) -> System {
        match self {
            Self::Postgres => System::Postgres,
            Self::MySql => System::MySql,
        }
    }

    pub fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::MySql => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// The names, quoted, with commas between them.
    pub fn quote_all(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        Vec::from_iter(names.into_iter().map(|name| self.quote(name.as_ref()))).join(", ")
    }

    /// A string as SQL.
    pub fn literal(self, text: &str) -> String {
        let mut literal = Vec::new();
        self.write_string(text.as_bytes(), &mut literal);
        String::from_utf8_lossy(&literal).into_owned()
    }

    /// Writes as SQL a cell that was [encoded](crate::cells::encode) for `kind`.
    pub fn write_literal(self, cell: Option<&[u8]>, kind: &Kind, out: &mut Vec<u8>) {
        match (cell, self, kind) {
            (None, ..) => out.extend_from_slice(b"NULL"),
            (Some(bytes), Self::MySql, Kind::Bytes { .. }) => {
                out.extend_from_slice(b"x'");
                write_hex(bytes, out);
                out.push(b'\'');
            }
            // MySQL would compare a quoted number as a float, and put its characters into a BIT column.
            (Some(number), Self::MySql, _) if kind.is_number() => out.extend_from_slice(number),
            (Some(text), ..) => self.write_string(text, out),
        }
    }

    /// MySQL's sessions are kept out of the mode `NO_BACKSLASH_ESCAPES`, so both read a backslash as an escape.
    fn write_string(self, text: &[u8], out: &mut Vec<u8>) {
        if self == Self::Postgres {
            out.push(b'E');
        }
        out.push(b'\'');
        let mut start = 0;
        for special in memchr::memchr2_iter(b'\'', b'\\', text) {
            out.extend_from_slice(&text[start..=special]);
            start = special;
        }
        out.extend_from_slice(&text[start..]);
        out.push(b'\'');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_or_text_leaves_its_quotes() {
        assert_eq!(Dialect::Postgres.quote(r#"a"b`"#), r#""a""b`""#);
        assert_eq!(Dialect::MySql.quote(r#"a"b`"#), r#"`a"b```"#);
        assert_eq!(Dialect::Postgres.literal(r"it's \'"), r"E'it''s \\'''");
        assert_eq!(Dialect::MySql.literal(r"\"), r"'\\'");
    }
}
