//! The CBOR in an `any` column.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::{Date, Decimal, Timestamp, Value};

use crate::int32s;
use crate::layout::check;

fn buffers(hex: &str) -> Vec<Vec<u8>> {
    let bytes: Vec<u8> = hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
    vec![vec![], int32s(&[0, bytes.len() as i32]), bytes]
}

#[test]
fn each_value_has_its_documented_encoding() {
    let cases = [
        (Value::Null, "f6"),
        (true.into(), "f5"),
        ((-500).into(), "39 01 f3"),
        (1.5.into(), "fb 3f f8 00 00 00 00 00 00"),
        ("é".into(), "62 c3 a9"),
        (vec![0xff_u8].into(), "41 ff"),
        (vec![Some(1), None].into(), "82 01 f6"),
        (Value::from_iter([("a", "")]), "a1 61 61 60"),
        (Timestamp::from_micros(-1).into(), "d9 03 e9 a2 01 20 25 1a 00 0f 42 3f"),
        (Date::from_days(-1).into(), "d8 64 20"),
        (Decimal::<2>::from_units(150).into(), "c4 82 21 18 96"),
        (Decimal::<0>::from_units(1 << 64).into(), "c4 82 00 c2 49 01 00 00 00 00 00 00 00 00"),
        (Decimal::<0>::from_units(-1 - (1 << 64)).into(), "c4 82 00 c3 49 01 00 00 00 00 00 00 00 00"),
    ];
    for (value, hex) in cases {
        check(&[value], &buffers(hex));
    }
}

#[test]
fn other_spellings_are_read_too() {
    let cases = [
        ("f9 3e 00", Value::Float(1.5)),
        ("fa 3f c0 00 00", Value::Float(1.5)),
        ("1b ff ff ff ff ff ff ff ff", Value::Decimal { units: u64::MAX.into(), scale: 0 }),
        ("c2 49 01 00 00 00 00 00 00 00 00", Value::Decimal { units: 1 << 64, scale: 0 }),
        ("d9 03 e9 a1 01 02", Timestamp::from_seconds(2).into()),
    ];
    for (hex, value) in cases {
        assert_eq!(Part { label: "rows".into(), rows: 1, buffers: buffers(hex) }.values::<Value>().unwrap(), [value]);
    }
}

#[test]
fn a_null_is_a_cleared_bit_or_cbor_null() {
    let part = Part { label: "rows".into(), rows: 2, buffers: vec![vec![0b10], int32s(&[0, 0, 1]), vec![0xf6]] };
    assert_eq!(part.values::<Value>().unwrap(), [Value::Null, Value::Null]);
    assert_eq!(part.values::<Option<Value>>().unwrap(), [None, None]);
}

#[test]
fn the_ends_of_time_survive() {
    let values = [i64::MIN, i64::MAX].map(|micros| Value::from(Timestamp::from_micros(micros)));
    assert_eq!(Part::column("rows", &values).values::<Value>().unwrap(), values);
}
