//! A job's secrets, and the two ways of keeping them out of what it writes.
//!
//! Text for people is *masked*. Text that a later run must recognise, such as a file's name in a checkpoint, is saved as
//! a [`TextDigest`]. A digest does not depend on which secrets a run has, so credentials may change between runs.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Mutex, RwLock};

use cofferdam_data::base::{Error, Result, sync};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The first 128 bits of a text's SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextDigest(u64, u64);

impl TextDigest {
    pub fn of(text: &str) -> Self {
        let hash = Sha256::digest(text);
        let (words, _) = hash.as_chunks();
        Self(u64::from_be_bytes(words[0]), u64::from_be_bytes(words[1]))
    }
}

impl fmt::Display for TextDigest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}{:016x}", self.0, self.1)
    }
}

/// Looks secrets up, and hides the ones that a job has used.
#[derive(Default)]
pub struct Secrets {
    given: HashMap<String, String>,
    reads_environment: bool,
    used: Mutex<BTreeSet<String>>,
    /// Longest first, so that a secret which contains another is hidden whole.
    spellings: RwLock<Vec<String>>,
}

impl Secrets {
    /// `given` goes before the environment.
    pub fn new(given: HashMap<String, String>, reads_environment: bool) -> Self {
        Self { given, reads_environment, ..Self::default() }
    }

    pub fn resolve(&self, name: &str) -> Result<String> {
        let from_environment = || self.reads_environment.then(|| std::env::var(name).ok()).flatten();
        let value = self.given.get(name).cloned().or_else(from_environment).ok_or_else(|| {
            Error::invalid(format!("the secret `{name}` is not set")).help(if self.reads_environment {
                format!("set the environment variable {name}")
            } else {
                format!("set it with `cofferdam secrets set {name}`")
            })
        })?;
        sync::lock(&self.used).insert(name.to_owned());
        self.hide(&value);
        Ok(value)
    }

    /// The names that have been resolved.
    pub fn used(&self) -> Vec<String> {
        sync::lock(&self.used).iter().cloned().collect()
    }

    /// Whether a header or a parameter is a credential, by the look of its name.
    pub fn is_name_of_one(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        ["auth", "cookie", "key", "password", "secret", "sig", "token"].iter().any(|word| name.contains(word))
    }

    pub fn hide(&self, value: &str) {
        // A message may quote the secret as JSON or Rust would, and a log takes it line by line.
        let quoted = [serde_json::Value::from(value).to_string(), format!("{value:?}")];
        let escaped = quoted.iter().map(|quoted| &quoted[1..quoted.len() - 1]);
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= 8);
        let mut spellings = self.spellings.write().unwrap_or_else(|poisoned| poisoned.into_inner());
        spellings.extend(
            escaped.chain(lines).chain([value, value.trim()]).filter(|text| !text.is_empty()).map(str::to_owned),
        );
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        spellings.dedup();
    }

    pub fn mask(&self, text: &str) -> String {
        let spellings = self.spellings.read().unwrap_or_else(|poisoned| poisoned.into_inner());
        spellings.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_a_secret_however_it_is_quoted() {
        let secrets = Secrets::new(HashMap::from([("KEY".into(), "a\"b".into())]), false);
        assert_eq!(secrets.mask("a\"b"), "a\"b", "an unused secret is not looked for");
        secrets.resolve("KEY").unwrap();
        assert_eq!(secrets.mask(r#"a"b and "a\"b""#), r#"*** and "***""#);
    }
}
