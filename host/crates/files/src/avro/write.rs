//! `WriteToAvro`: container files, for rows whose names and types Avro can hold.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_avro::compression::CompressionCodec;
use arrow_avro::schema::{AVRO_NAME_METADATA_KEY, AVRO_ROOT_RECORD_DEFAULT_NAME};
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroOcfFormat;
use arrow_schema::{DataType, FieldRef, SchemaRef};
use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::row::{Batch, Schema, Type, foreign};
use cofferdam_engine::registry::TransformType;
use cofferdam_engine::transforms::{Binder, Outputs};

use crate::storage::Storage;
use crate::write::{self, Encoder, Encoding, Output, Upfront};

pub const WRITE_TO_AVRO: TransformType = TransformType {
    name: "WriteToAvro",
    keys: &[write::KEYS, &Storage::KEYS, &["codec", write::SCHEMA_KEY]],
    bind: bind_write,
};

const BLOCK_BYTES: usize = 1 << 20;
/// The length of the marker that ends a file's header, and each of its blocks.
const MARKER_BYTES: usize = 16;

fn bind_write(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let codecs = [
        ("deflate", Some(CompressionCodec::Deflate)),
        ("snappy", Some(CompressionCodec::Snappy)),
        ("zstd", Some(CompressionCodec::ZStandard)),
        ("none", None),
    ];
    let codec = settings.read("codec", |node| node.choice("codec", &codecs))?.unwrap_or(codecs[0].1);
    let start = move |schema: &Schema, output: Output| {
        check(&schema.row_type())?;
        let schema = with_lawful_names(&foreign::schema_of(schema));
        let mut blocks = Blocks { schema, codec, header: Vec::new(), output };
        blocks.header = blocks.container(None)?;
        blocks.output.append(&blocks.header)?;
        Ok(Box::new(blocks) as Box<dyn Encoder>)
    };
    write::bind(
        binder,
        settings,
        Encoding {
            start: Box::new(start),
            block_bytes: BLOCK_BYTES,
            upfront: Upfront::Types,
            name_rule: Some(refuse_name),
            extension: ".avro",
        },
    )
}

/// A record is named after its field. No two may share a name, and none may have that of one of Avro's own types.
pub fn with_lawful_names(schema: &SchemaRef) -> SchemaRef {
    let mut taken: HashSet<String> = schema.flattened_fields().iter().map(|field| field.name().clone()).collect();
    let root = unused_name(AVRO_ROOT_RECORD_DEFAULT_NAME, &mut taken);
    let fields: Vec<_> = schema.fields().iter().map(|field| with_lawful_name(field, &mut taken)).collect();
    Arc::new(arrow_schema::Schema::new_with_metadata(fields, root))
}

fn with_lawful_name(field: &FieldRef, taken: &mut HashSet<String>) -> FieldRef {
    let mut own = (**field).clone();
    match field.data_type() {
        DataType::List(item) => own.set_data_type(DataType::List(with_lawful_name(item, taken))),
        DataType::Map(entries, is_sorted) => {
            own.set_data_type(DataType::Map(with_lawful_name(entries, taken), *is_sorted))
        }
        DataType::Struct(fields) => {
            own.set_data_type(DataType::Struct(fields.iter().map(|field| with_lawful_name(field, taken)).collect()));
            if super::schema::primitive(field.name()).is_some() {
                own.set_metadata(unused_name(field.name(), taken));
            }
        }
        _ => {}
    }
    own.into()
}

/// As the metadata that gives a record that name.
fn unused_name(stem: &str, taken: &mut HashSet<String>) -> HashMap<String, String> {
    let mut name = stem.to_owned();
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    HashMap::from([(AVRO_NAME_METADATA_KEY.to_owned(), name)])
}

/// The writer would change a name that Avro does not allow, and say nothing.
fn refuse_name(name: &str) -> Option<String> {
    let is_allowed =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (!is_allowed).then(|| format!("Avro does not allow the name `{}`", text::shorten(name, 200)))
}

pub fn check(ty: &Type) -> Result<()> {
    match ty {
        Type::List(element) => check(element),
        Type::Map(key, value) if **key == Type::String => check(value),
        Type::Map(..) => Err(Error::invalid(format!("Avro has no {ty}, since its maps have only string keys"))),
        Type::Struct(fields) => {
            for field in fields.iter() {
                if let Some(reason) = refuse_name(&field.name) {
                    return Err(Error::invalid(reason)
                        .help("rename the field with MapToFields, to ASCII letters, digits and `_`"));
                }
                check(&field.ty).map_err(|error| error.prefixed(&format!("in `{}`", field.name)))?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Each block is encoded as a container of its own, and then given the file's marker. So threads compress at the same time,
/// and a later run can add to the file.
struct Blocks {
    schema: SchemaRef,
    codec: Option<CompressionCodec>,
    header: Vec<u8>,
    output: Output,
}

impl Blocks {
    fn container(&self, block: Option<&RecordBatch>) -> Result<Vec<u8>> {
        let failure = |error| self.output.failure(error);
        let builder = WriterBuilder::new((*self.schema).clone()).with_compression(self.codec);
        let mut writer = builder.build::<_, AvroOcfFormat>(Vec::new()).map_err(failure)?;
        if let Some(block) = block {
            writer.write(block).map_err(failure)?;
        }
        writer.finish().map_err(failure)?;
        Ok(writer.into_inner())
    }
}

impl Encoder for Blocks {
    fn write(&self, batches: &[Batch]) -> Result<()> {
        let Batch { columns, rows, .. } = Batch::concat(batches)?;
        let block = RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false),
        )?;
        let mut bytes = self.container(Some(&block))?;
        bytes.truncate(bytes.len() - MARKER_BYTES);
        bytes.extend_from_slice(&self.header[self.header.len() - MARKER_BYTES..]);
        self.output.append(&bytes[self.header.len()..])
    }

    fn resume(&mut self, staged: &File, _: &[u8]) -> Result<()> {
        staged.read_exact_at(&mut self.header, 0).map_err(|error| self.output.failure(error))
    }
}
