//! A bounded job that takes checkpoints writes its files as it goes, in the sink's hidden folder. A checkpoint notes how long
//! each is. The next run cuts each back to that length, and goes on with it.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use arrow_array::BinaryArray;
use arrow_array::cast::AsArray;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_data::window::Window;
use cofferdam_engine::state::{Record, Saver};
use serde::{Deserialize, Serialize};

use super::{FileSink, OutFile, Settings};
use crate::write::Output;
use crate::write::names::Shard;
use crate::write::output::Target;

/// The note of a record whose one row is the encoder's bookmark.
#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    window: (i64, i64),
    number: usize,
    pub ending: String,
    length: u64,
    dialect: String,
}

impl Unfinished {
    pub const KIND: &str = "unfinished file";
}

impl FileSink {
    /// Whether its files outlive a run that does not finish them.
    pub(super) fn is_resumable(&self) -> bool {
        let Settings { encoding, schema, .. } = &self.settings;
        let may_resume = self.run.get().is_some_and(|run| run.checkpoints.is_some() && !run.is_continuous);
        may_resume && self.piles.is_none() && !self.prints() && !encoding.upfront.must_wait(schema)
    }

    pub(super) fn save_unfinished(&self, (window, number): Shard, file: &OutFile, saver: &mut Saver) -> Result<()> {
        let bookmark = file.encoder.as_ref().map(|encoder| encoder.bookmark()).transpose()?.unwrap_or_default();
        let note = Unfinished {
            window: (window.start, window.end),
            number,
            ending: file.ending.clone(),
            length: file.output.length(),
            dialect: self.settings.dialect.clone(),
        };
        saver.rows(Unfinished::KIND, note, &Batch::new(vec![Arc::new(BinaryArray::from_iter_values([bookmark]))], 1))
    }

    pub(super) fn resume(&self, record: &Record) -> Result<()> {
        let Settings { names, compression, encoding, schema, dialect, .. } = &self.settings;
        let Unfinished { window: (start, end), number, ending, length, dialect: earlier } = record.note()?;
        if earlier != *dialect {
            return Err(Error::invalid(format!(
                "{} is half written with another codec or delimiter",
                names.name(&ending)
            ))
            .help("run the job as it was; to start from nothing, use another `--checkpoint-dir`"));
        }
        let path = self.destination.get().ok_or_else(|| Error::internal("a sink is not open"))?.staged(&ending);
        let staged = match File::options().read(true).write(true).open(&path) {
            Ok(staged) if staged.metadata().is_ok_and(|found| found.len() >= length) => staged,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(Error::unwritable(&path, &error)),
            _ => {
                return Err(Error::failed(format!(
                    "the job cannot go on from its checkpoint: {} is missing or cut short",
                    path.display()
                ))
                .help("put that file back, or start again with a new checkpoint folder"));
            }
        };
        staged.set_len(length).map_err(|error| Error::unwritable(&path, &error))?;
        let output = Output::new(names.name(&ending), Target::Nowhere, *compression);
        let mut encoder = (encoding.start)(schema, output.clone())?;
        encoder.resume(&staged, record.rows()?.columns[0].as_binary::<i32>().value(0))?;
        output.redirect(Target::File { path, length });
        let file = OutFile { ending, output, encoder: Some(encoder), waiting: Mutex::default() };
        sync::lock(&self.files).insert((Window { start, end }, number), Arc::new(file));
        Ok(())
    }
}
