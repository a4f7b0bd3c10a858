//! The rows that delete files take out of a data file.
//!
//! A *position delete* or a *deletion vector* names rows by their numbers, and an *equality delete* by the values of some
//! columns. Each delete file is read once and kept, under the job's memory budget, since it may apply to many data files.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key::Keys;
use cofferdam_engine::state::Reservation;
use iceberg::metadata_columns::{RESERVED_FIELD_ID_DELETE_FILE_PATH, RESERVED_FIELD_ID_DELETE_FILE_POS};
use iceberg::scan::{FileScanTask, FileScanTaskDeleteFile as DeleteFile};
use iceberg::spec::{DataContentType, DataFileFormat, NestedField, NestedFieldRef, PrimitiveType};
use roaring::RoaringTreemap;
use smallvec::SmallVec;

use super::data_file::DataFile;
use crate::catalog::Table;
use crate::{files, types};

/// What a key takes in a hash table besides its bytes.
const KEY_OVERHEAD: usize = 64;
const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

type FileNumbers = SmallVec<[u32; 2]>;

/// The delete files that have been read.
pub struct DeleteCache {
    /// For each file of positions, those of each data file.
    positions: Mutex<HashMap<String, HashMap<String, RoaringTreemap>>>,
    /// By the ids of their columns.
    equalities: Mutex<HashMap<Vec<i32>, Arc<DeletedKeys>>>,
    memory: Mutex<Reservation>,
}

/// All equality deletes on the same columns, so that a row takes one lookup however many files there are.
struct DeletedKeys {
    /// The way to each of the columns.
    paths: Vec<Vec<NestedFieldRef>>,
    /// A number for each file.
    files: Mutex<HashMap<String, u32>>,
    /// Each key, with the files that have it.
    keys: RwLock<HashMap<Box<[u8]>, FileNumbers>>,
}

/// What is deleted from one data file.
#[derive(Default)]
pub struct Deletes {
    positions: RoaringTreemap,
    /// Each with the numbers of the files that apply.
    equalities: Vec<(Arc<DeletedKeys>, HashSet<u32>)>,
}

impl DeleteCache {
    pub fn new(memory: Reservation) -> Self {
        Self { positions: Mutex::default(), equalities: Mutex::default(), memory: memory.into() }
    }

    pub fn load(&self, table: &Table, task: &FileScanTask) -> Result<Deletes> {
        let mut deletes = Deletes::default();
        for file in task.deletes() {
            if file.file_type == DataContentType::EqualityDeletes {
                let (keys, number) = self.equalities(table, file)?;
                match deletes.equalities.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &keys)) {
                    Some((_, numbers)) => _ = numbers.insert(number),
                    None => deletes.equalities.push((keys, [number].into())),
                }
            } else if file.file_format == DataFileFormat::Puffin {
                deletes.positions |= read_vector(table, file)?;
            } else {
                deletes.positions |= self.positions_in(table, file, task.data_file_path())?;
            }
        }
        Ok(deletes)
    }

    fn positions_in(&self, table: &Table, file: &DeleteFile, data_path: &str) -> Result<RoaringTreemap> {
        let mut known = sync::lock(&self.positions);
        if !known.contains_key(&file.file_path) {
            let positions = read_positions(table, file)?;
            let bytes = positions.iter().map(|(path, rows)| path.len() + rows.serialized_size() + KEY_OVERHEAD);
            sync::lock(&self.memory).grow(bytes.sum())?;
            known.insert(file.file_path.clone(), positions);
        }
        Ok(known[&file.file_path].get(data_path).cloned().unwrap_or_default())
    }

    /// The keys on the file's columns, with the file's own among them, and its number there.
    fn equalities(&self, table: &Table, file: &DeleteFile) -> Result<(Arc<DeletedKeys>, u32)> {
        let mut ids = file.equality_ids.clone().unwrap_or_default();
        ids.sort_unstable();
        let paths =
            ids.iter().map(|id| key_path(table, *id)).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty());
        let paths = paths.ok_or_else(|| {
            Error::invalid(format!("{} deletes rows by columns that cannot be compared exactly", file.file_path))
        })?;
        let fresh = || Arc::new(DeletedKeys { paths, files: Mutex::default(), keys: RwLock::default() });
        let deleted = sync::lock(&self.equalities).entry(ids).or_insert_with(fresh).clone();
        let mut files = sync::lock(&deleted.files);
        if let Some(&number) = files.get(&file.file_path) {
            return Ok((deleted.clone(), number));
        }
        let number = files.len() as u32;
        let source = DataFile::open(&table.files, &file.file_path, None)?;
        let roots = Vec::from_iter(deleted.roots().cloned());
        if let Some(missing) = roots.iter().find(|root| source.position(root).is_none()) {
            return Err(source.file.fault(format!("it lacks the column `{}`, by which it deletes", missing.name)));
        }
        source.for_each(&roots, |batch| {
            let mut keys = deleted.keys.write().unwrap_or_else(PoisonError::into_inner);
            let mut bytes = 0;
            for key in deleted.keys_of(batch.columns, batch.rows)?.iter() {
                keys.entry(key.into()).or_default().push(number);
                bytes += key.len() + KEY_OVERHEAD;
            }
            sync::lock(&self.memory).grow(bytes).map_err(|error| error.prefixed("the table has many equality deletes"))
        })?;
        files.insert(file.file_path.clone(), number);
        Ok((deleted.clone(), number))
    }
}

/// The column may have been dropped since, so it is looked for in the newest schema that has it.
fn key_path(table: &Table, id: i32) -> Option<Vec<NestedFieldRef>> {
    let schemas = table.metadata.schemas_iter().filter(|schema| schema.field_by_id(id).is_some());
    let path = types::path_to(schemas.max_by_key(|schema| schema.schema_id())?.as_struct().fields(), id)?;
    let ty = path.last()?.field_type.as_primitive_type()?;
    // Two times that differ only in their nanoseconds would be one key.
    (!matches!(ty, PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs)).then_some(path)
}

impl DeletedKeys {
    fn roots(&self) -> impl Iterator<Item = &NestedFieldRef> {
        self.paths.iter().map(|path| &path[0])
    }

    fn keys_of(&self, roots: Vec<ArrayRef>, rows: usize) -> Result<Keys> {
        let leaves = roots.into_iter().zip(&self.paths).map(|(values, path)| types::descend(values, path));
        Ok(Keys::of(&leaves.collect::<Result<Vec<_>>>()?, rows))
    }
}

impl Deletes {
    /// The top-level columns that must be read to apply them.
    pub fn columns(&self) -> impl Iterator<Item = &NestedFieldRef> {
        self.equalities.iter().flat_map(|(deleted, _)| deleted.roots())
    }

    /// Clears `kept` for each deleted row of a batch that starts at the file's row `first`. `read` gives its columns.
    pub fn apply(&self, first: u64, kept: &mut [bool], read: impl Fn(&NestedField) -> Result<ArrayRef>) -> Result<()> {
        let mut positions = self.positions.iter();
        positions.advance_to(first);
        let end = first + kept.len() as u64;
        for position in positions.take_while(|position| *position < end) {
            kept[(position - first) as usize] = false;
        }
        for (deleted, numbers) in &self.equalities {
            let keys = deleted.keys_of(deleted.roots().map(|root| read(root)).collect::<Result<_>>()?, kept.len())?;
            let known = deleted.keys.read().unwrap_or_else(PoisonError::into_inner);
            for (key, is_kept) in keys.iter().zip(kept.iter_mut()) {
                *is_kept &= known.get(key).is_none_or(|files| !files.iter().any(|number| numbers.contains(number)));
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty() && self.equalities.is_empty()
    }
}

fn read_positions(table: &Table, file: &DeleteFile) -> Result<HashMap<String, RoaringTreemap>> {
    let columns = [
        NestedField::required(RESERVED_FIELD_ID_DELETE_FILE_PATH, "file_path", PrimitiveType::String.into()).into(),
        NestedField::required(RESERVED_FIELD_ID_DELETE_FILE_POS, "pos", PrimitiveType::Long.into()).into(),
    ];
    let source = DataFile::open(&table.files, &file.file_path, None)?;
    let mut positions = HashMap::<String, RoaringTreemap>::new();
    source.for_each(&columns, |batch| {
        for pair in batch.columns[0].as_string::<i32>().iter().zip(batch.columns[1].as_primitive::<Int64Type>()) {
            let (Some(path), Some(position @ 0..)) = pair else { return Err(source.file.fault("it is damaged")) };
            match positions.get_mut(path) {
                Some(rows) => _ = rows.insert(position as u64),
                None => _ = positions.insert(path.to_owned(), [position as u64].into()),
            }
        }
        Ok(())
    })?;
    Ok(positions)
}

/// A vector is its length, a magic number, a Roaring bitmap, and the CRC-32 of the last two.
fn read_vector(table: &Table, file: &DeleteFile) -> Result<RoaringTreemap> {
    let puffin = table.files.open(&file.file_path)?;
    let damaged = || puffin.fault("its deletion vector is damaged");
    let (Some(start @ 0..), Some(length @ 0..)) = (file.content_offset, file.content_size_in_bytes) else {
        return Err(damaged());
    };
    let blob = files::read_range(&puffin, start as u64..start as u64 + length as u64)?;
    let (body, checksum) = blob.get(4..).and_then(<[u8]>::split_last_chunk).ok_or_else(damaged)?;
    let bitmap = body.strip_prefix(&VECTOR_MAGIC).filter(|_| crc32fast::hash(body) == u32::from_be_bytes(*checksum));
    RoaringTreemap::deserialize_from(bitmap.ok_or_else(damaged)?).map_err(|_| damaged())
}
