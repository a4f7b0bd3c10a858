//! The credentials that a catalog hands out are short-lived, and a job may outlast them. Loading the table gives new ones.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use cofferdam_data::base::time::SECOND;
use cofferdam_data::base::{Result, sync};
use cofferdam_engine::context::wall_time;

use crate::catalog::Catalog;

/// A catalog need not say when they expire. AWS gives none for less than a quarter of an hour.
const LONGEST_USE: i64 = 300 * SECOND;

#[derive(Default)]
pub struct Renewal {
    catalog: OnceLock<Weak<dyn Catalog>>,
    /// None unless the catalog's credentials are in use.
    term: Mutex<Option<Term>>,
    /// One thread asks the catalog, and the others wait for its answer.
    turn: Mutex<()>,
}

/// The times are in microseconds since 1970.
#[derive(Clone, Copy)]
struct Term {
    due: i64,
    expiry: i64,
}

impl Term {
    fn until(expiry: i64) -> Self {
        let now = wall_time();
        Self { due: now + (expiry.saturating_sub(now) / 2).clamp(0, LONGEST_USE), expiry }
    }
}

impl Renewal {
    pub fn ask(&self, catalog: &Arc<dyn Catalog>) {
        self.catalog.get_or_init(|| Arc::downgrade(catalog));
    }

    pub fn catalog(&self) -> Option<Arc<dyn Catalog>> {
        self.catalog.get()?.upgrade()
    }

    /// Notes that the catalog has just given credentials.
    pub fn start_term(&self, expiry_millis: Option<i64>) {
        let expiry = expiry_millis.map_or(i64::MAX, |millis| millis.saturating_mul(1000));
        *sync::lock(&self.term) = Some(Term::until(expiry));
    }

    /// A catalog that fails is asked again later, as long as the old credentials last.
    pub fn renew_if_due(&self) -> Result<()> {
        let _turn = sync::lock(&self.turn);
        let term = sync::lock(&self.term).filter(|term| term.due <= wall_time());
        let Some((term, catalog)) = term.zip(self.catalog()) else { return Ok(()) };
        match catalog.load() {
            Ok(Some(_)) => {}
            Err(error) if term.expiry <= wall_time() => return Err(error),
            Ok(None) | Err(_) => *sync::lock(&self.term) = Some(Term::until(term.expiry)),
        }
        Ok(())
    }
}
