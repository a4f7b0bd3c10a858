//! Columns of `any`: one CBOR value for each row.

use super::bits::Validity;
use super::bytes::{BytesReader, BytesWriter};
use super::schema::Shape;
use super::{Buffers, Data, FromColumn, Type};
use crate::types::cbor;
use crate::{Result, Value};

pub struct AnyReader<'a> {
    validity: Validity<'a>,
    values: BytesReader<'a>,
}

impl Data for Value {
    type Borrowing<'a> = Self;
    type Reader<'a> = AnyReader<'a>;
    type Writer = BytesWriter;

    fn data_type() -> Type {
        Type::new(Shape::Any).nullable()
    }

    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<AnyReader<'a>> {
        Ok(AnyReader { validity: Validity::peek(buffers)?, values: BytesReader::open(buffers, rows)? })
    }

    fn holds_null(reader: &AnyReader<'_>, row: usize) -> bool {
        reader.values.bytes(row) == cbor::NULL
    }

    fn write(&self, writer: &mut BytesWriter) {
        writer.push_with(|bytes| cbor::append(self, bytes));
    }
}

impl<'a> FromColumn<'a> for Value {
    fn read(reader: &AnyReader<'a>, row: usize) -> Self {
        if !reader.validity.is_valid(row) {
            return Value::Null;
        }
        cbor::parse(reader.values.bytes(row)).unwrap_or_else(|error| panic!("the host sent bad CBOR: {error}"))
    }
}
