//! Places in the files that a pipeline was read from.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

/// A pipeline file, or a template that it includes, as its author wrote it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

/// A range of bytes in one of a pipeline's files. The default points nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

impl SourceFile {
    /// The file's name and the line of `span`, with the span underlined.
    pub(super) fn excerpt(&self, span: Span) -> String {
        let start = self.text.floor_char_boundary(span.start);
        let line_end = self.text[start..].find(['\r', '\n']).map_or(self.text.len(), |length| start + length);
        let end = self.text.floor_char_boundary(span.end).clamp(start, line_end);
        let snippet = Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(start..end));
        let rendered = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
        rendered.split_once('\n').map(|(_title, excerpt)| excerpt.to_owned()).unwrap_or_default()
    }
}
