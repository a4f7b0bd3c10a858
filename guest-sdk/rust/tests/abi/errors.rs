//! What a dead letter learns from each kind of error.

use std::fmt;
use std::num::ParseIntError;

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{Error, Result, ensure, files, map};
use serde_json::json;

use crate::{ErrorRow, Guest};

const PARSE_LINE: u32 = line!() + 3;
#[map]
fn parse(text: &str) -> Result<i64> {
    let number = text.parse()?;
    ensure!(number > 0, "{number} is not positive");
    Ok(number)
}

#[test]
fn a_failed_row_has_an_error_and_no_output() {
    let reply = Guest::set_up::<parse>(json!({})).call("process", &[Part::column("rows", &["1", "x", "-3", "4"])]);
    assert_eq!(reply.labels(), ["errors", "out:"]);
    assert_eq!(reply.values::<i64>("out:"), [1, 4]);
    let [first, second] = [PARSE_LINE, PARSE_LINE + 1].map(|line| format!("{}:{line}", file!()));
    let expected = [
        ErrorRow {
            index: 1,
            message: "invalid digit found in string",
            class: Some("ParseIntError"),
            stack: Some(&first),
        },
        ErrorRow { index: 2, message: "-3 is not positive", class: None, stack: Some(&second) },
    ];
    assert_eq!(reply.values::<ErrorRow<'_>>("errors"), expected);
}

#[test]
fn a_function_may_return_its_own_error_type() {
    let line = line!() + 2;
    #[map]
    fn standard(text: &str) -> Result<i64, ParseIntError> {
        text.parse()
    }
    #[map]
    fn only_text(text: &str) -> Result<i64, String> {
        Err(format!("no {text}"))
    }

    let error = Test::of::<standard>().process(["x"]).unwrap().errors()[0].clone();
    assert_eq!((error.class, error.stack), (Some("ParseIntError".into()), Some(format!("{}:{line}", file!()))));
    let error = Test::of::<only_text>().process(["x"]).unwrap().errors()[0].clone();
    assert_eq!((error.message.as_str(), error.class), ("no x", None));
}

#[test]
fn the_message_includes_the_sources() {
    #[derive(Debug)]
    struct BadPort<E>(E);

    impl<E> fmt::Display for BadPort<E> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("bad port")
        }
    }

    impl<E: std::error::Error + 'static> std::error::Error for BadPort<E> {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }

    let error = Error::from(BadPort("".parse::<u16>().unwrap_err()));
    assert_eq!((error.message(), error.class()), ("bad port: cannot parse integer from empty string", Some("BadPort")));
}

#[test]
fn a_type_called_error_keeps_its_module() {
    let error = Error::from(files::read("model").unwrap_err());
    assert_eq!((error.message(), error.class()), ("no file `model` is granted under `files`", Some("io::Error")));
}

#[test]
fn a_call_out_of_turn_fails() {
    assert_eq!(Guest::new::<parse>().call("process", &[]).failure(), "`process` came before `setup`");
    let mut guest = Guest::set_up::<parse>(json!({}));
    assert_eq!(guest.call("merge", &[]).failure(), "the function has no operation `merge`");
    assert_eq!(guest.call("process", &[]).failure(), "the part `rows` is missing");
}
