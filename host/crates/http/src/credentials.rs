//! Keeps a transform's credentials from coming back. A service may repeat one in an error, a reply or a redirect, and perhaps
//! only a part of it, such as the token after `Bearer`.

use std::borrow::Cow;
use std::sync::Arc;

use cofferdam_engine::context::{JobContext, Secrets};

use crate::template;

/// A shorter text may well be in a reply by chance, and a reply's data must not change for that.
const LEAST_BYTES: usize = 8;

pub struct Credentials {
    job: Arc<JobContext>,
    /// Longest first, so that one which contains another is hidden whole.
    spellings: Vec<String>,
}

impl Credentials {
    pub fn new(job: &Arc<JobContext>) -> Self {
        Self { job: job.clone(), spellings: Vec::new() }
    }

    /// Hides `value` in replies and in messages.
    pub fn add(&mut self, value: &str) {
        self.hide_in_messages(value);
        self.spellings.extend(spellings_of(value));
        self.spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    }

    /// A setting that the pipeline spells out is only a credential by the look of its name, so replies keep it.
    pub fn add_if_named_so(&self, name: &str, value: &str) {
        if Secrets::is_name_of_one(name) {
            self.hide_in_messages(value);
        }
    }

    pub fn hide_in_messages(&self, value: &str) {
        for spelling in spellings_of(value) {
            self.job.secrets.hide(&spelling);
        }
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.spellings.iter().any(|spelling| text.contains(spelling))
    }

    pub fn mask_reply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.are_in(text) {
            return text.into();
        }
        self.spellings.iter().fold(text.to_owned(), |text, spelling| text.replace(spelling, "***")).into()
    }

    pub fn mask_message(&self, text: &str) -> String {
        self.job.secrets.mask(text)
    }
}

fn spellings_of(value: &str) -> Vec<String> {
    let value = value.trim();
    let token = value.split_once(' ').map_or(value, |(_scheme, token)| token.trim_start());
    let mut spellings = Vec::new();
    for text in [value, token].into_iter().filter(|text| text.len() >= LEAST_BYTES) {
        let quoted = serde_json::Value::from(text).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        spellings.extend([text.to_owned(), template::encode(text), in_json.to_owned(), in_json.replace('/', "\\/")]);
    }
    spellings.sort();
    spellings.dedup();
    spellings
}
