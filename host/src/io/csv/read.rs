//! What is learned of each CSV file before its rows are read.

use std::collections::HashMap;
use std::ops::Range;

use super::cells::{self, Spelling};
use super::footer::{self, Footer};
use super::layout::{Given, Layout, is_same_name};
use super::numbers::{Mark, Numbers};
use crate::base::{Error, Result, text::count};
use crate::graph::Node;
use crate::io::files::InputFile;
use crate::io::read::chunks::{Chunk, Framing};
use crate::io::read::dates::DateColumns;
use crate::io::read::text::{self, Emit, Format, RowType, Sighting};
use crate::io::schema;
use crate::row::json::Typing;
use crate::row::{Schema, Type, Value};
use crate::transforms::{Binder, Outputs};

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let keys = [
        "delimiter",
        "sep",
        "quoting",
        "comment",
        "skiprows",
        "skipfooter",
        "skip_blank_lines",
        "decimal",
        DateColumns::KEY,
    ];
    let settings = text::settings(binder, &keys)?;
    let declared = settings.read("schema", schema::parse)?;
    if declared.as_ref().is_some_and(|declared| declared.ty == Type::Any) {
        return Err(settings.require("schema")?.expected("the columns' types"));
    }
    let columns: Vec<String> = declared
        .iter()
        .flat_map(|declared| Schema::of(&declared.ty).names().map(str::to_owned).collect::<Vec<_>>())
        .collect();
    let footer = |node: &Node| {
        Some(node.count()?).filter(|&rows| rows <= footer::MAX_ROWS as u64).ok_or_else(|| node.expected("at most 10"))
    };
    let csv = Csv {
        names: columns.iter().map(|name| (name.to_lowercase(), name.clone())).collect(),
        given: Given {
            delimiter: super::delimiter(settings)?,
            comment: settings.read("comment", super::character)?,
            has_quotes: settings
                .read("quoting", |node| node.choice("quoting", &[("minimal", true), ("none", false)]))?
                .unwrap_or(true),
            skip_lines: settings.read("skiprows", Node::count)?,
            columns,
        },
        mark: settings
            .read("decimal", |node| node.choice("decimal mark", &[(".", Mark::Point), (",", Mark::Comma)]))?,
        footer: settings.read("skipfooter", footer)?.map(|rows| rows as usize),
        skips_blank_rows: settings.read("skip_blank_lines", Node::boolean)?.unwrap_or(true),
        dates: DateColumns::new(settings)?,
        files: Vec::new(),
        warnings: Vec::new(),
    };
    text::bind(binder, settings, declared, csv)
}

#[derive(Clone)]
pub struct Csv {
    given: Given,
    pub(super) mark: Option<Mark>,
    footer: Option<usize>,
    pub(super) skips_blank_rows: bool,
    pub(super) dates: DateColumns,
    /// The one spelling of each column's name, by its lower case.
    names: HashMap<String, String>,
    /// One for each file, since they may differ.
    pub(super) files: Vec<(Layout, Numbers)>,
    /// With the column that each is about, if it is about one.
    pub(super) warnings: Vec<(Option<String>, String)>,
}

impl Csv {
    pub(super) fn footer(&self, chunk: &Chunk) -> Footer {
        let (layout, numbers) = &self.files[chunk.file];
        Footer::of(chunk, layout.dialect, *numbers, self.footer)
    }

    pub(super) fn spelling(&self, file: usize, column: &str) -> Spelling {
        Spelling { numbers: self.files[file].1, dates: self.dates.reading(column.to_lowercase().as_str()) }
    }

    /// A header that has two names which differ only in case means that difference.
    fn unify_names(&mut self, layout: &mut Layout) {
        let mut uses = HashMap::<String, usize>::new();
        layout.names.iter().for_each(|name| *uses.entry(name.to_lowercase()).or_default() += 1);
        for name in layout.names.iter_mut().filter(|name| uses[&name.to_lowercase()] == 1) {
            *name = self.names.entry(name.to_lowercase()).or_insert(name.clone()).clone();
        }
    }

    pub(super) fn above_footer<'a>(&self, chunk: &'a Chunk) -> &'a [u8] {
        match self.footer(chunk) {
            Footer::None => &chunk.bytes,
            Footer::Skipped(start) | Footer::Totals(start, _) => &chunk.bytes[..start],
        }
    }
}

impl Format for Csv {
    fn mixed_type(&self) -> Type {
        Type::String
    }

    fn examine(&mut self, file: &InputFile, head: Chunk) -> Result<Chunk> {
        let mut layout = Layout::find(&head, &self.given).map_err(|error| error.prefixed(&file.name))?;
        self.unify_names(&mut layout);
        if let Some(name) =
            self.given.columns.iter().find(|name| !layout.names.is_empty() && !layout.names.contains(name))
        {
            return Err(Error::invalid(format!("{}: the header has no column `{name}`", file.name))
                .suggest(name, &layout.names));
        }
        let first = self.files.iter().map(|(first, _)| &first.names).find(|names| !names.is_empty());
        if first.is_some_and(|first| !layout.names.is_empty() && !layout.names.iter().any(|name| first.contains(name)))
        {
            let warning = "its first row, taken for its header, has no name that the first file's has";
            self.warnings.push((None, format!("{}: {warning}", file.name)));
        }
        if layout.skipped > 0 {
            let (lines, first) = (count(layout.skipped, "line"), &layout.names[0]);
            let warning =
                format!("skipped {lines} above the header, which starts with `{first}`; `skiprows` sets how many");
            self.warnings.push((None, format!("{}: {warning}", file.name)));
        }
        let numbers = Numbers { mark: self.mark, delimiter: layout.dialect.delimiter };
        self.files.push((layout, numbers));
        let sample = head.framed(self.framing(self.files.len() - 1));
        self.learn_spelling(file, &sample);
        Ok(sample)
    }

    fn framing(&self, file: usize) -> Framing {
        let Layout { dialect, lines, .. } = self.files[file].0;
        Framing::Csv { dialect, lines, has_footer: self.footer.is_some_and(|rows| rows > 0) }
    }

    fn fields(&self) -> Vec<&str> {
        self.files.last().iter().flat_map(|(layout, _)| &layout.names[..layout.named]).map(String::as_str).collect()
    }

    fn rename(&mut self, wanted: &str) -> Option<String> {
        let old = self.names.remove(&wanted.to_lowercase()).filter(|_| self.given.columns.is_empty())?;
        let names = self.files.iter_mut().flat_map(|(layout, _)| &mut layout.names);
        names
            .chain(self.warnings.iter_mut().flat_map(|(name, _)| name))
            .filter(|name| is_same_name(name, &old))
            .for_each(|name| *name = wanted.to_owned());
        Some(old)
    }

    fn records(&self, chunk: &Chunk) -> Vec<Range<usize>> {
        let (mut records, mut cells) = (self.files[chunk.file].0.dialect.records(self.above_footer(chunk)), Vec::new());
        std::iter::from_fn(|| records.next(&mut cells).map(|record| record.extent).inspect(|_| cells.clear())).collect()
    }

    fn guess(&self, chunk: &Chunk, record: Range<usize>, see: &mut dyn FnMut(&str, Value)) {
        let ((layout, numbers), text, mut cells) = (&self.files[chunk.file], &chunk.bytes[record], Vec::new());
        if layout.dialect.records(text).next(&mut cells).is_some_and(|record| record.flaw.is_none())
            && layout.fit(&mut cells, 0, text)
        {
            let contents = layout.names.iter().zip(cells).filter_map(|(name, cell)| Some((name, cell.content(text)?)));
            contents
                .filter(|(_, content)| !content.trim_ascii().is_empty())
                .for_each(|(name, content)| see(name, cells::guess(&String::from_utf8_lossy(&content), *numbers)));
        }
    }

    fn guess_sample(&self, sample: &Chunk, see: &mut dyn FnMut(Sighting<'_>)) {
        self.guess_columns(sample, see);
    }

    fn parse(&self, chunk: &Chunk, row: &RowType, batch_rows: usize, emit: Emit<'_>) -> Result<()> {
        self.parse_chunk(chunk, row, batch_rows, emit)
    }

    /// Of many files with the same flaw, a few are enough to name.
    fn warnings(&self, row: &RowType) -> Vec<String> {
        const MOST: usize = 10;
        let schema = Schema::of(&row.declared.ty);
        let inferred = || {
            schema
                .names()
                .zip(&row.is_used)
                .filter(|(_, is_used)| **is_used && row.typing == Typing::Inferred)
                .map(|(name, _)| name)
        };
        let own = self
            .warnings
            .iter()
            .filter(|(about, _)| about.as_ref().is_none_or(|about| inferred().any(|name| name == about)));
        own.map(|(_, warning)| warning.clone())
            .take(MOST)
            .chain(inferred().filter_map(|name| self.dates.warning(&name.to_lowercase())))
            .collect()
    }
}
