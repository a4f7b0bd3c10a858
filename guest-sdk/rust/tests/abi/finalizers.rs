//! Finalizers.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::{Outcome, Test};
use cofferdam_sdk::{Bytes, DoFn, EventTimer, Finalizer, Output, Result, do_fn, ensure, info};
use serde_json::json;

use crate::{Guest, abilities};

#[derive(Default)]
struct Acknowledge;

#[do_fn]
impl DoFn for Acknowledge {
    fn process(&mut self, id: &str, acks: &mut Finalizer<String>, out: &mut Output<&str>) -> Result<()> {
        acks.register(id.to_owned());
        ensure!(id != "bad row", "{id}");
        out.emit(id);
        Ok(())
    }

    fn finish_bundle(&mut self, acks: &mut Finalizer<String>) {
        acks.register("end".to_owned());
    }

    fn finalize(&mut self, id: String, #[setup_context("done".into())] verb: &str) -> Result<()> {
        ensure!(id != "bad token", "{id}");
        info!("{verb} {id}");
        Ok(())
    }
}

fn logs(outcome: &Outcome) -> Vec<&str> {
    outcome.logs().iter().map(|(_, line)| line.as_str()).collect()
}

#[test]
fn a_failed_rows_token_is_dropped() {
    let outcome = Test::of::<Acknowledge>().process(["a", "bad row", "b", "bad row"]).unwrap();
    assert_eq!(logs(&outcome), ["done a", "done b", "done end"]);
    assert_eq!(Test::of::<Acknowledge>().process(["bad token"]).unwrap_err().message(), "bad token");
}

#[test]
fn another_instance_can_finalize_and_goes_on_after_an_error() {
    assert_eq!(abilities::<Acknowledge>(), (json!(["finalize"]), json!(["finalize"])));
    let reply = Guest::set_up::<Acknowledge>(json!({})).call("process", &[Part::column("rows", &["a", "bad token"])]);
    let mut tokens = reply.values::<Bytes>("finalize");
    tokens.push(vec![0, 0]);
    let reply = Guest::set_up::<Acknowledge>(json!({})).call("finalize", &[Part::column("tokens", &tokens)]);
    assert_eq!(reply.labels(), ["errors"]);
    assert_eq!(reply.errors(), [(1, "bad token"), (3, "cannot decode a finalizer's token: 1 bytes are left over")]);
}

#[derive(Default)]
struct Later;

#[do_fn]
impl DoFn for Later {
    fn process(&mut self, _: bool, end: &mut EventTimer, _out: &mut Output<bool>) {
        end.set_at_expiry();
    }

    #[on_timer(end)]
    fn on_end(&mut self, #[side_input(singleton)] id: i64, finalizer: &mut Finalizer<i64>) {
        finalizer.register(id);
    }

    fn finalize(&self, id: i64) {
        info!("done {id}");
    }
}

#[test]
fn a_timer_can_register_a_token() {
    let waiting = Test::of::<Later>().side_input("id", [7_i64]).process([true]).unwrap();
    assert_eq!(logs(&waiting), [""; 0]);
    assert_eq!(logs(&waiting.then().drain().unwrap()), ["done 7"]);
}

#[test]
fn finalize_needs_no_side_inputs() {
    let reply = Guest::set_up::<Later>(json!({})).call("finalize", &[Part::column("tokens", &[vec![0_u8]])]);
    assert_eq!(reply.0, []);
}
