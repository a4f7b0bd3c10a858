//! Values that last for an instance or for a bundle.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{DoFn, Output, Result, files, info, map};
use serde_json::json;

use crate::Guest;

struct Logged(&'static str);

impl Logged {
    fn enter(name: &'static str) -> Self {
        info!("enter {name}");
        Self(name)
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        info!("exit {}", self.0);
    }
}

#[test]
fn contexts_enclose_their_hooks() {
    struct Hooks;

    #[cofferdam_sdk::do_fn]
    impl DoFn for Hooks {
        fn setup() -> Result<Self> {
            info!("setup");
            Ok(Self)
        }

        fn start_bundle(&mut self) -> Result<()> {
            info!("start");
            Ok(())
        }

        fn process(
            &mut self,
            _: bool,
            #[setup_context(Logged::enter("outer"))] outer: &Logged,
            #[bundle_context(Logged::enter("inner"))] inner: &Logged,
            _out: &mut Output<bool>,
        ) {
            info!("process {} {}", outer.0, inner.0);
        }

        fn finish_bundle(&mut self, #[bundle_context(Logged::enter("inner"))] inner: &Logged) {
            info!("finish {}", inner.0);
        }

        fn teardown(&mut self) -> Result<()> {
            info!("teardown");
            Ok(())
        }
    }

    let outcome = Test::of::<Hooks>().process([true]).unwrap();
    let log: Vec<_> = outcome.logs().iter().map(|(_, line)| line.as_str()).collect();
    assert_eq!(
        log.join(", "),
        "enter outer, setup, enter inner, start, process outer inner, finish inner, exit inner, teardown, exit outer"
    );
}

#[test]
fn only_a_bundle_context_starts_afresh_in_each_bundle() {
    #[map]
    fn number(_: bool, #[setup_context] ever: &mut i32, #[bundle_context] here: &mut i32) -> (i32, i32) {
        (*ever, *here) = (*ever + 1, *here + 1);
        (*ever, *here)
    }

    let (mut guest, rows) = (Guest::set_up::<number>(json!({})), [Part::column("rows", &[true; 2])]);
    assert_eq!(guest.call("process", &rows).values::<(i32, i32)>("out:"), [(1, 1), (2, 2)]);
    assert_eq!(guest.call("process", &rows).values::<(i32, i32)>("out:"), [(3, 1), (4, 2)]);
}

#[test]
fn a_context_that_cannot_be_entered_fails_its_operation() {
    #[map]
    fn label(text: &str, #[setup_context(files::read_to_string("prefix")?)] prefix: &str) -> String {
        format!("{prefix}{text}")
    }

    assert_eq!(Test::of::<label>().file("prefix", "#").process(["a"]).unwrap().output::<&str>(), ["#a"]);
    let failure = Guest::new::<label>().configure("setup", json!({})).failure();
    assert_eq!(failure, "no file `prefix` is granted under `files`");
}
