//! A URL with `{field}` in its path or its query. A row's value only ever fills its own place: it is percent-encoded, and one
//! that a server could still take for a step to another path is refused.

use arrow_array::ArrayRef;
use cofferdam_data::row::{Value, column, json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MOST_URL_BYTES: usize = 16 << 10;

enum Part {
    Text(String),
    /// A position in [`Template::fields`].
    Field(usize),
}

pub struct Template {
    /// The scheme, the host and the port.
    origin: String,
    segments: Vec<Vec<Part>>,
    query: Option<Vec<Part>>,
    pub fields: Vec<String>,
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Template {
    /// The error does not quote `text`, which may be a secret.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        if text.contains(['#', '\\']) || text.contains(char::is_control) {
            return Err("a URL cannot have `#`, `\\` or a control character; percent-encode it");
        }
        let host_start = text.find("://").map_or(0, |at| at + 3);
        let host_end = text[host_start..].find(['/', '?']).map_or(text.len(), |at| host_start + at);
        let (origin, mut rest) = text.split_at(host_end);
        if origin.contains(['{', '}']) {
            return Err("a field can only be in the URL's path or query, since a row must not choose the host");
        }
        let origin = Url::parse(origin).ok().filter(|url| host_start > 0 && matches!(url.scheme(), "http" | "https"));
        let origin = origin.ok_or("expected a URL that starts with `https://` or `http://` and a host")?;
        if !origin.username().is_empty() || origin.password().is_some() {
            return Err("a URL cannot have credentials; set `username` and `password`");
        }
        let origin = origin.origin().ascii_serialization();
        let mut template = Self { origin, segments: Vec::new(), query: None, fields: Vec::new() };
        while let Some(first) = rest.chars().next() {
            let is_in_path = template.query.is_none();
            let length = match first {
                '/' if is_in_path => {
                    template.segments.push(Vec::new());
                    1
                }
                '?' if is_in_path => {
                    template.query = Some(Vec::new());
                    1
                }
                '{' => {
                    let (name, _) = rest[1..].split_once('}').ok_or("the URL has a `{` with no `}`")?;
                    template.add_field(name)?;
                    name.len() + 2
                }
                '}' => return Err("the URL has a `}` with no `{`"),
                _ => {
                    let ends: &[char] = if is_in_path { &['/', '?', '{', '}'] } else { &['{', '}'] };
                    let length = rest.find(ends).unwrap_or(rest.len());
                    template.push(Part::Text(rest[..length].to_owned()));
                    length
                }
            };
            rest = &rest[length..];
        }
        Ok(template)
    }

    fn last_parts(&mut self) -> Option<&mut Vec<Part>> {
        self.query.as_mut().or(self.segments.last_mut())
    }

    fn push(&mut self, part: Part) {
        if let Some(parts) = self.last_parts() {
            parts.push(part);
        }
    }

    fn add_field(&mut self, name: &str) -> Result<(), &'static str> {
        if name.trim().is_empty() || name.contains('{') {
            return Err("expected a field's name between `{` and `}`");
        }
        if let Some(Part::Text(before)) = self.last_parts().and_then(|parts| parts.last())
            && before.chars().rev().take(2).any(|letter| letter == '%')
        {
            return Err("a field cannot finish a `%` escape; write a percent sign as `%25`");
        }
        self.push(Part::Field(self.fields.len()));
        self.fields.push(name.trim().to_owned());
        Ok(())
    }

    pub fn add_parameter(&mut self, name: &str, value: &str) {
        let query = self.query.get_or_insert_default();
        let separator = if query.is_empty() { "" } else { "&" };
        query.push(Part::Text(format!("{separator}{}={}", encode(name), encode(value))));
    }

    /// What is the same for all rows: the stretches of the path between its fields, and the values in the query.
    pub fn fixed_texts(&self) -> Vec<String> {
        let mut texts = vec![String::new()];
        for segment in &self.segments {
            let slash = Part::Text("/".into());
            for part in [&slash].into_iter().chain(segment) {
                match (part, texts.last_mut()) {
                    (Part::Text(text), Some(stretch)) => stretch.push_str(text),
                    _ => texts.push(String::new()),
                }
            }
        }
        for part in self.query.iter().flatten() {
            if let Part::Text(text) = part {
                texts.extend(text.split('&').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value).into()));
            }
        }
        texts
    }

    /// The URL with `_` for each field.
    pub fn example(&self) -> Result<Url, String> {
        let text = self.fill(&vec!["_".to_owned(); self.fields.len()])?;
        Url::parse(&text).map_err(|error| error.to_string())
    }

    /// `columns` has one for each of the [`fields`](Self::fields).
    pub fn render(&self, columns: &[ArrayRef], row: usize) -> Result<String, String> {
        let mut values = Vec::with_capacity(columns.len());
        for (name, column) in self.fields.iter().zip(columns) {
            values.push(match column::value_at(column, row) {
                Value::Null => return Err(format!("the URL needs `{name}`, which is null")),
                value @ (Value::List(_) | Value::Map(_)) => {
                    return Err(format!("the URL needs one value for `{name}`, which is a {}", value.kind()));
                }
                Value::String(text) => text,
                value => {
                    let mut text = Vec::new();
                    json::write_text(&value, &mut text);
                    String::from_utf8_lossy(&text).into_owned()
                }
            });
        }
        self.fill(&values)
    }

    fn fill(&self, values: &[String]) -> Result<String, String> {
        let mut url = self.origin.clone();
        for segment in &self.segments {
            url.push('/');
            let start = url.len();
            write(segment, values, &mut url);
            let field = segment.iter().find_map(|part| if let Part::Field(field) = part { Some(*field) } else { None });
            if let Some(field) = field.filter(|_| changes_path(&url[start..])) {
                let value = Value::from(values[field].as_str());
                return Err(format!("`{}` is {value}, which would lead to another path", self.fields[field]));
            }
        }
        if let Some(query) = &self.query {
            url.push('?');
            write(query, values, &mut url);
        }
        if url.len() > MOST_URL_BYTES {
            return Err(format!("the URL would be longer than {} KiB", MOST_URL_BYTES >> 10));
        }
        Ok(url)
    }
}

fn write(parts: &[Part], values: &[String], url: &mut String) {
    for part in parts {
        match part {
            Part::Text(text) => url.push_str(text),
            Part::Field(field) => url.extend(utf8_percent_encode(&values[*field], RESERVED)),
        }
    }
}

/// Encoding does not protect a dot, and many servers decode a path before they resolve its dots.
fn changes_path(segment: &str) -> bool {
    let decoded = percent_decode_str(segment).decode_utf8_lossy();
    let is_dots = |step: &str| matches!(step.split(';').next(), Some("." | ".."));
    decoded.trim_matches(['/', '\\']).is_empty() || decoded.split(['/', '\\']).any(is_dots)
}
