//! The checked conversion of a guest's buffers to an Arrow column. It uses only Arrow's validating constructors.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, LargeBinaryArray, PrimitiveArray, StringArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::ArrowError;
use cofferdam_data::row::{Decimal, Type, cbor, column};

/// Each value counts as this many bytes of the `output` limit, however few it takes to send.
pub const BYTES_PER_VALUE: usize = 8;

pub enum ConversionError {
    Malformed(String),
    TooManyValues,
}

impl From<String> for ConversionError {
    fn from(reason: String) -> Self {
        ConversionError::Malformed(reason)
    }
}

impl From<ArrowError> for ConversionError {
    fn from(error: ArrowError) -> Self {
        ConversionError::Malformed(error.to_string())
    }
}

/// Takes one from `values_left` for each value at any depth. Bytes alone do not bound those: a struct with no
/// fields needs none, and a bool one bit.
pub fn decode(
    ty: &Type,
    rows: usize,
    buffers: Vec<Vec<u8>>,
    values_left: &mut usize,
) -> Result<ArrayRef, ConversionError> {
    let mut decoder = Decoder { buffers: buffers.into_iter(), values_left };
    let column = decoder.column(ty, rows)?;
    match decoder.buffers.len() {
        0 => Ok(column),
        extra => Err(format!("there are {extra} buffers too many").into()),
    }
}

struct Decoder<'a> {
    buffers: std::vec::IntoIter<Vec<u8>>,
    values_left: &'a mut usize,
}

impl Decoder<'_> {
    fn column(&mut self, ty: &Type, rows: usize) -> Result<ArrayRef, ConversionError> {
        self.spend(rows)?;
        let validity = self.next()?;
        let nulls = if validity.is_empty() { None } else { Some(NullBuffer::new(bits(validity, rows)?)) };
        Ok(match ty {
            Type::Bool => Arc::new(BooleanArray::new(bits(self.next()?, rows)?, nulls)),
            Type::Int32 => Arc::new(self.primitive::<Int32Type>(ty, rows, nulls)?),
            Type::Int64 => Arc::new(self.primitive::<Int64Type>(ty, rows, nulls)?),
            Type::Float32 => Arc::new(self.primitive::<Float32Type>(ty, rows, nulls)?),
            Type::Float64 => Arc::new(self.primitive::<Float64Type>(ty, rows, nulls)?),
            Type::Timestamp => Arc::new(self.primitive::<TimestampMicrosecondType>(ty, rows, nulls)?),
            Type::Date => Arc::new(self.primitive::<Date32Type>(ty, rows, nulls)?),
            Type::Decimal { scale } => {
                let numbers = self.primitive::<Decimal128Type>(ty, rows, nulls)?;
                if numbers.iter().flatten().any(|units| Decimal::new(units, *scale).is_none()) {
                    return Err("a decimal has more than 38 digits".to_owned().into());
                }
                Arc::new(numbers)
            }
            Type::String => {
                let (offsets, data) = self.byte_strings(rows)?;
                Arc::new(StringArray::try_new(offsets, data, nulls).map_err(|_| "a string is not UTF-8".to_owned())?)
            }
            Type::Bytes => {
                let (offsets, data) = self.byte_strings(rows)?;
                Arc::new(BinaryArray::try_new(offsets, data, nulls)?)
            }
            Type::Any => self.any(rows, nulls)?,
            Type::List(element) => {
                let (offsets, items) = self.offsets(rows)?;
                column::list(offsets, self.column(element, items)?, nulls)?
            }
            Type::Map(key, value) => {
                let (offsets, entries) = self.offsets(rows)?;
                let keys = self.column(key, entries)?;
                let values = self.column(value, entries)?;
                column::map(offsets, keys, values, nulls).map_err(|_| "a map's key is null".to_owned())?
            }
            Type::Struct(fields) => {
                // A sink repeats the names in every row.
                self.spend(
                    rows * fields.iter().map(|field| field.name.len().div_ceil(BYTES_PER_VALUE)).sum::<usize>(),
                )?;
                let children = fields.iter().map(|field| match self.column(&field.ty, rows) {
                    Ok(child) => Ok((field.name.as_str(), child)),
                    Err(ConversionError::Malformed(reason)) => Err(format!("field `{}`: {reason}", field.name).into()),
                    Err(flaw) => Err(flaw),
                });
                column::record(children.collect::<Result<Vec<_>, _>>()?, rows, nulls)?
            }
        })
    }

    fn spend(&mut self, values: usize) -> Result<(), ConversionError> {
        *self.values_left = self.values_left.checked_sub(values).ok_or(ConversionError::TooManyValues)?;
        Ok(())
    }

    fn next(&mut self) -> Result<Vec<u8>, String> {
        self.buffers.next().ok_or_else(|| "a buffer is missing".to_owned())
    }

    fn numbers<T: ArrowNativeType>(&mut self, count: usize) -> Result<ScalarBuffer<T>, String> {
        let bytes = self.next()?;
        check_length(&bytes, count * size_of::<T>())?;
        let is_aligned = bytes.as_ptr().cast::<T>().is_aligned();
        Ok(ScalarBuffer::from(if is_aligned { Buffer::from_vec(bytes) } else { Buffer::from_slice_ref(&bytes) }))
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        ty: &Type,
        rows: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<PrimitiveArray<T>, ConversionError> {
        Ok(PrimitiveArray::try_new(self.numbers(rows)?, nulls)?.with_data_type(ty.to_arrow()))
    }

    /// The offsets, and the last of them.
    fn offsets(&mut self, rows: usize) -> Result<(OffsetBuffer<i32>, usize), String> {
        let offsets = self.numbers::<i32>(rows + 1)?;
        // With no early exit, it compares several at once.
        let is_sorted = offsets.iter().zip(&offsets[1..]).fold(true, |all, (one, next)| all & (one <= next));
        if offsets[0] != 0 || !is_sorted {
            return Err("offsets must start at 0 and never decrease".into());
        }
        let end = offsets[rows] as usize;
        Ok((OffsetBuffer::new(offsets), end))
    }

    fn byte_strings(&mut self, rows: usize) -> Result<(OffsetBuffer<i32>, Buffer), String> {
        let (offsets, end) = self.offsets(rows)?;
        let data = self.next()?;
        check_length(&data, end)?;
        Ok((offsets, Buffer::from_vec(data)))
    }

    fn any(&mut self, rows: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef, ConversionError> {
        let (offsets, data) = self.byte_strings(rows)?;
        let present = (0..rows).map(|row| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                return Ok(false);
            }
            // The column has already paid for the outermost value.
            *self.values_left += 1;
            match cbor::check(&data[column::extent(&offsets, row..row + 1)], self.values_left) {
                Ok(is_present) => Ok(is_present),
                Err(_) if *self.values_left == 0 => Err(ConversionError::TooManyValues),
                Err(reason) => Err(format!("an `any` value is invalid: {reason}").into()),
            }
        });
        let present = NullBuffer::from(present.collect::<Result<Vec<_>, _>>()?);
        let offsets = OffsetBuffer::new(offsets.iter().map(|&offset| i64::from(offset)).collect());
        Ok(Arc::new(LargeBinaryArray::try_new(offsets, data, Some(present))?))
    }
}

fn bits(bytes: Vec<u8>, count: usize) -> Result<BooleanBuffer, String> {
    check_length(&bytes, count.div_ceil(8))?;
    Ok(BooleanBuffer::new(Buffer::from_vec(bytes), 0, count))
}

fn check_length(buffer: &[u8], expected: usize) -> Result<(), String> {
    match buffer.len() {
        length if length == expected => Ok(()),
        length => Err(format!("a buffer has {length} bytes where {expected} are needed")),
    }
}
