//! Reading formats that carry their own schema. Files may differ in their columns, which are united by name.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::SchemaRef;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::pool::Pool;
use super::{Delivery, Unreadable};
use crate::base::{ErrorKind, Result, sync};
use crate::io::files::InputFile;
use crate::io::schema;
use crate::operator::{Emitter, Needs, Source};
use crate::row::{Batch, Field, Misfits, Nulls, Schema, Type, Value, check_fit, convert_column, foreign, json};
use crate::sandbox::wire::Declared;
use crate::transforms::{Binder, Guess, Outputs};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// One file, whose schema has been read.
pub trait Table: Send + Sync + Sized + 'static {
    fn examine(file: &InputFile) -> Result<Self>;

    fn schema(&self) -> &SchemaRef;

    /// Whether it may hold an unsigned integer beyond int64.
    fn has_huge_integers(&self) -> bool {
        false
    }

    /// For each part that can be read apart from the others, how many rows come before it.
    fn parts(&self) -> Vec<u64> {
        vec![0]
    }

    /// Reads at least `columns`, which are in rising order. It adds the bytes that it gets through to `progress`.
    fn read(
        &self,
        file: &InputFile,
        part: usize,
        columns: Vec<usize>,
        batch_rows: usize,
        progress: &Arc<AtomicU64>,
    ) -> Result<Batches>;
}

struct Tables<T>(Vec<(InputFile, T)>);

impl<T: Table> Guess for Tables<T> {}

/// A decoder may panic on a damaged file, which is the file's fault and not ours.
fn guarded<T>(file: &InputFile, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    sync::catch_panic(decode)
        .map_err(|error| if error.kind() == ErrorKind::Internal { file.flaw("it is damaged") } else { error })
}

/// A struct that has gained a field in later files stays a struct.
fn unite(a: &Type, b: &Type) -> Type {
    match (a, b) {
        (Type::List(a), Type::List(b)) => Type::list(unite(a, b)),
        (Type::Struct(own), Type::Struct(other)) if a != b => {
            let mut fields = IndexMap::<&str, Type>::new();
            for Field { name, ty } in own.iter().chain(other.iter()) {
                fields.entry(name).and_modify(|known| *known = unite(known, ty)).or_insert(ty.clone());
            }
            Type::Struct(fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
        }
        _ => a.unite(b),
    }
}

pub fn bind<T: Table>(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = super::settings(binder, &[])?;
    let declared = settings.read("schema", schema::parse)?.filter(|declared| declared.ty != Type::Any);
    let tables = super::examined(binder, settings, |files| {
        let tables = files.into_par_iter().map(|file| Ok((guarded(&file, || T::examine(&file))?, file)));
        tables.map(|found| found.map(|(table, file)| (file, table))).collect::<Result<_>>().map(Tables)
    })?;
    let wanted = declared.as_ref().map(|declared| Schema::of(&declared.ty));
    let (mut united, mut own_types) = (IndexMap::<String, Type>::new(), Vec::new());
    for (file, table) in &tables.0 {
        let fields = table.schema().fields().iter().enumerate();
        let mut types = IndexMap::new();
        for (position, field) in
            fields.filter(|(_, field)| wanted.iter().all(|wanted| wanted.names().any(|name| name == field.name())))
        {
            let ty = foreign::type_of(field, table.has_huge_integers()).map_err(|error| {
                file.flaw(error.message()).help("list the other fields in `schema`, to leave it out")
            })?;
            united.entry(field.name().clone()).and_modify(|known| *known = unite(known, &ty)).or_insert(ty.clone());
            if types.insert(field.name().clone(), (position, ty)).is_some() {
                return Err(file.flaw(format!("it has two fields `{}`", field.name())));
            }
        }
        own_types.push(types);
    }
    for Field { name, ty } in wanted.iter().flat_map(Schema::fields) {
        let node = settings.require("schema")?;
        let names = tables.0[0].1.schema().fields().iter().map(|field| field.name());
        let found = united
            .get(name)
            .ok_or_else(|| node.error(format!("no file has the field `{name}`")).suggest(name, names))?;
        check_fit(found, ty).map_err(|reason| node.error(format!("in `{name}`, {reason}")))?;
    }
    let is_declared = declared.is_some();
    let inferred = || Type::Struct(united.into_iter().map(|(name, ty)| Field::new(name, ty)).collect());
    let row = declared.unwrap_or_else(|| Declared { ty: inferred(), nulls: Nulls::default() });
    let parts: Vec<_> = tables
        .0
        .iter()
        .enumerate()
        .flat_map(|(file, (_, table))| (0..).zip(table.parts()).map(move |(part, rows)| (file, part, rows)))
        .collect();
    let (schema, batch_rows) = (Schema::of(&row.ty), binder.environment.batch_rows.min(row.ty.rows_at_once()));
    let files: Vec<_> = tables.0.iter().map(|(file, _)| file.clone()).collect();
    super::add_source(binder, settings, &files, schema.clone(), |delivery| {
        let (pool, (needs, bytes_read)) = (Pool::new(parts.len()), Default::default());
        TableSource {
            tables,
            own_types,
            parts,
            pool,
            schema,
            row,
            is_declared,
            needs,
            batch_rows,
            delivery,
            bytes_read,
        }
    })
}

struct TableSource<T> {
    tables: Arc<Tables<T>>,
    /// For each file, the position and type of each field that is wanted.
    own_types: Vec<IndexMap<String, (usize, Type)>>,
    /// Each part's file, its position there, and the rows before it.
    parts: Vec<(usize, usize, u64)>,
    pool: Pool<(usize, u64, Batches)>,
    schema: Schema,
    row: Declared,
    is_declared: bool,
    needs: OnceLock<Needs>,
    batch_rows: usize,
    delivery: Delivery,
    bytes_read: Arc<AtomicU64>,
}

fn forbids_any(nulls: &Nulls) -> bool {
    nulls.forbidden || nulls.children.iter().any(forbids_any)
}

impl<T: Table> TableSource<T> {
    fn open(&self, part: usize) -> Result<(usize, u64, Batches)> {
        let (index, part, rows_before) = self.parts[part];
        let mut columns = Vec::new();
        for (place, Field { name, ty }) in self.schema.fields().iter().enumerate() {
            let Some((position, own)) = self.own_types[index].get(name) else { continue };
            // Whether a row fits the `schema` must not depend on which of its fields are used.
            let is_checked =
                self.is_declared && (own != ty || self.row.nulls.children.get(place).is_some_and(forbids_any));
            if is_checked || self.needs.get().is_none_or(|needs| needs.has(name)) {
                columns.push(*position);
            }
        }
        columns.sort_unstable();
        let (file, table) = &self.tables.0[index];
        // With no column at all, a batch would have no length.
        columns.extend((columns.is_empty() && !table.schema().fields().is_empty()).then_some(0));
        Ok((index, rows_before, guarded(file, || table.read(file, part, columns, self.batch_rows, &self.bytes_read))?))
    }

    /// A row as its file has it, in JSON.
    fn text(&self, file: usize, table: &RecordBatch, row: u32) -> String {
        let fields = self.own_types[file].iter().filter_map(|(name, (_, own))| {
            Some((name.as_str(), foreign::original(table.column_by_name(name)?, row, own)))
        });
        json::to_string(&Value::record(fields).without_null_fields())
    }

    fn convert(&self, values: &ArrayRef, own: &Type, field: &Field) -> Result<(ArrayRef, Misfits)> {
        if let rounded @ 1.. = foreign::count_rounded(values) {
            self.delivery.monitor.count("timestamps rounded down to microseconds", rounded as i64);
        }
        let (adopted, mut misfits) = foreign::adopt_each(values, own)?;
        let (converted, more) = convert_column(&adopted, &field.ty)?;
        misfits.extend(more);
        Ok((
            converted,
            misfits.into_iter().map(|(row, reason)| (row, format!("field `{}`: {reason}", field.name))).collect(),
        ))
    }
}

impl<T: Table> Source for TableSource<T> {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let next = self.pool.next(
            |part| self.open(part),
            |(index, rows_before, batches)| {
                let file = &self.tables.0[*index].0;
                let batch = guarded(file, || batches.next().transpose())?;
                Ok(batch.map(|batch| {
                    (*index, std::mem::replace(rows_before, *rows_before + batch.num_rows() as u64), batch)
                }))
            },
        );
        let Some((index, rows_before, table)) = next? else { return Ok(false) };
        let (mut batch, mut misfits) = (Batch::new(Vec::new(), table.num_rows()), Misfits::new());
        for field in self.schema.fields() {
            let found = table.column_by_name(&field.name).zip(self.own_types[index].get(&field.name));
            let absent = || Ok((new_null_array(&field.ty.to_arrow(), batch.rows), Misfits::new()));
            let (values, more) = found.map_or_else(absent, |(values, (_, own))| self.convert(values, own, field))?;
            batch.columns.push(values);
            misfits.extend(more);
        }
        let rows = self.schema.rows(&batch)?;
        misfits.extend(self.row.nulls.check_column(&self.row.ty, &rows));
        misfits.sort_by_key(|(row, _)| *row);
        misfits.dedup_by_key(|(row, _)| *row);
        let unreadable = misfits.into_iter().map(|(row, reason)| {
            let text = self.text(index, &table, row);
            Unreadable { row, line: rows_before + u64::from(row) + 1, text, reason }
        });
        self.delivery.deliver(&self.tables.0[index].0, batch, unreadable.collect(), out).map(|()| true)
    }

    fn narrow(&self, needs: Needs) -> bool {
        self.needs.get_or_init(|| needs).leaves_out_some(&self.schema)
    }

    fn bytes(&self) -> Option<(u64, u64)> {
        Some((self.bytes_read.load(Relaxed), self.tables.0.iter().map(|(file, _)| file.bytes).sum()))
    }
}
