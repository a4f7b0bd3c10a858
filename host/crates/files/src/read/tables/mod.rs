//! Reading formats that carry their own schema. Files may differ in their columns, which are united by name.

mod piece;
mod skipping;
mod source;
mod watched;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use cofferdam_data::base::{Error, ErrorKind, Result, Span, sync};
use cofferdam_data::row::{Field, Nulls, Schema, TimeUnit, Type, check_fit, foreign};
use cofferdam_engine::operator::ColumnRange;
use cofferdam_engine::schema;
use cofferdam_engine::tenancy::Access;
use cofferdam_engine::transforms::{Binder, InferredSchema, Outputs, event_times};
use cofferdam_sandbox::wire::Declared;
use indexmap::IndexMap;
use rayon::prelude::*;

pub use self::piece::{Piece, Pieces};
use self::source::TableSource;
use super::watch;
use crate::storage::{InputFile, Location, partitions, table_formats};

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

    /// How many rows it has, if it says.
    fn rows(&self) -> Option<u64> {
        None
    }

    /// For each of `parts`, what its statistics say of the field at `position`, whose type is `ty`.
    fn ranges(&self, _position: usize, _ty: &Type, _parts: Range<usize>) -> Option<Vec<ColumnRange>> {
        None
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

    /// As [`read`](Self::read), for threads that share the part.
    fn pieces(
        &self,
        file: &InputFile,
        part: usize,
        columns: Vec<usize>,
        batch_rows: usize,
        progress: &Arc<AtomicU64>,
    ) -> Result<Pieces> {
        self.read(file, part, columns, batch_rows, progress).map(Piece::each_of)
    }
}

struct Tables<T>(Vec<(InputFile, T)>);

impl<T: Table> InferredSchema for Tables<T> {}

/// A decoder may panic on a damaged file, which is the file's fault and not ours.
pub fn guarded<T>(file: &InputFile, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    sync::catch_panic(decode)
        .map_err(|error| if error.kind() == ErrorKind::Internal { file.fault("it is damaged") } else { error })
}

/// A struct that has gained a field in later files stays a struct.
fn unite(a: &Type, b: &Type) -> Type {
    match (a, b) {
        (Type::List(a), Type::List(b)) => Type::list(unite(a, b)),
        (Type::Struct(own), Type::Struct(other)) if a != b => {
            let mut fields = IndexMap::<&str, Type>::new();
            for Field { name, ty, .. } in own.iter().chain(other.iter()) {
                fields.entry(name).and_modify(|known| *known = unite(known, ty)).or_insert(ty.clone());
            }
            Type::Struct(fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
        }
        _ => a.unite(b),
    }
}

pub fn bind<T: Table>(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let declared = settings.read("schema", schema::parse)?.filter(|declared| declared.ty != Type::Any);
    let span = settings.get("schema").map(|node| node.span).unwrap_or_default();
    let unit = event_times::read_unit(settings)?.unwrap_or_default();
    let location = Location::of(binder, settings, Access::Read)?;
    if let Some((interval, declared)) = watch::requested(settings, declared.as_ref())? {
        let schema = Schema::of(&declared.ty);
        let open = watched::opener::<T>(location, declared, span, unit, binder.environment.batch_rows);
        return watch::bind(binder, settings, interval, schema, open);
    }
    let tables = super::examined(binder, settings, |files| Tables::<T>::examine(&location, files))?;
    let preference = |field: &str| binder.environment.inferred_schemas.preference(binder.transform, field);
    let keys = partitions::fields(tables.files(), binder.transform, &preference);
    let types = tables.types(declared, span, keys, unit)?;
    let batch_rows = binder.environment.batch_rows;
    let files: Vec<_> = tables.files().cloned().collect();
    super::add_source(binder, settings, &files, Schema::of(&types.row.ty), |delivery| {
        TableSource::new(tables, types, batch_rows, delivery)
    })
}

struct Types {
    /// For each file, the position and type of each field that is wanted.
    own: Vec<IndexMap<String, (usize, Type)>>,
    row: Declared,
    is_declared: bool,
    /// That of the numbers which `schema` makes times.
    unit: TimeUnit,
}

impl Types {
    /// Whether `schema` forbids null in the field at this place, or anywhere inside it.
    fn forbids_null(&self, place: usize) -> bool {
        fn forbids_any(nulls: &Nulls) -> bool {
            nulls.forbidden || nulls.children.iter().any(forbids_any)
        }
        self.row.nulls.children.get(place).is_some_and(forbids_any)
    }
}

impl<T: Table> Tables<T> {
    fn examine(location: &Location, files: Vec<InputFile>) -> Result<Self> {
        table_formats::refuse_tables(location, &files)?;
        let tables = files.into_par_iter().map(|file| Ok((guarded(&file, || T::examine(&file))?, file)));
        tables.map(|found| found.map(|(table, file)| (file, table))).collect::<Result<_>>().map(Self)
    }

    fn files(&self) -> impl Iterator<Item = &InputFile> {
        self.0.iter().map(|(file, _)| file)
    }

    /// `span` is where the type was `declared`. `keys` are the fields that the files' folders give.
    fn types(&self, declared: Option<Declared>, span: Span, keys: Vec<Field>, unit: TimeUnit) -> Result<Types> {
        let wanted = declared.as_ref().map(|declared| Schema::of(&declared.ty));
        let mut united = IndexMap::<String, Type>::new();
        let mut own = Vec::new();
        for (file, table) in &self.0 {
            let fields = table.schema().fields().iter().enumerate();
            let mut types = IndexMap::new();
            for (position, field) in
                fields.filter(|(_, field)| wanted.iter().all(|wanted| wanted.names().any(|name| name == field.name())))
            {
                let ty = foreign::type_of(field, table.has_huge_integers()).map_err(|error| {
                    file.fault(error.message()).help("list the other fields in `schema`, to leave it out")
                })?;
                united.entry(field.name().clone()).and_modify(|known| *known = unite(known, &ty)).or_insert(ty.clone());
                if types.insert(field.name().clone(), (position, ty)).is_some() {
                    return Err(file.fault(format!("it has two fields `{}`", field.name())));
                }
            }
            own.push(types);
        }
        for Field { name, ty, .. } in wanted.iter().flat_map(Schema::fields) {
            if !united.contains_key(name) && keys.iter().any(|key| key.name == *name) {
                continue;
            }
            let names = self.0[0].1.schema().fields().iter().map(|field| field.name());
            let found = united.get(name).ok_or_else(|| {
                Error::invalid(format!("no file has the field `{name}`")).at(span).suggest(name, names)
            })?;
            let ty = if *ty == Type::Date && unit.counts_days() { &Type::Timestamp } else { ty };
            check_fit(found, ty).map_err(|reason| Error::invalid(format!("in `{name}`, {reason}")).at(span))?;
        }
        let is_declared = declared.is_some();
        let inferred = || Type::Struct(united.into_iter().map(|(name, ty)| Field::new(name, ty)).collect());
        Ok(Types {
            own,
            row: declared
                .unwrap_or_else(|| Declared { ty: partitions::extend(inferred(), keys), nulls: Nulls::default() }),
            is_declared,
            unit,
        })
    }
}
