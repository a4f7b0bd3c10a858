//! What cannot work is refused at compile time, with a reason.

fn refusal(methods: &str) -> String {
    let item = syn::parse_str(&format!("impl DoFn for Example {{ {methods} }}")).unwrap();
    super::expand(syn::parse_str("").unwrap(), item).expect_err("the DoFn was accepted").to_string()
}

/// Each case is the parameters that `process` has besides its row and output, the other methods, and the reason.
fn assert_refused(cases: &[(&str, &str, &str)]) {
    for (parameters, others, reason) in cases {
        let process = format!("fn process(&mut self, row: i64, out: &mut Output<i64>, {parameters}) {{}}");
        assert_eq!(refusal(&format!("{process} {others}")), *reason);
    }
}

const TRACKER: &str = "tracker: &mut Tracker<OffsetRange>";
const INITIAL: &str = "fn initial_restriction(&self, row: i64) -> OffsetRange {}";
const ON_TIMER: &str = "#[on_timer(alarm)] fn ring(&mut self) {}";

#[test]
fn state_needs_a_row_or_a_timer() {
    let batch = "a batch has no one key, so a DoFn with `process_batch` cannot have state or timers";
    assert_eq!(refusal("fn process_batch(&mut self, rows: Vec<i64>, seen: &mut BagState<i64>) {}"), batch);
    assert_refused(&[
        (
            "",
            "fn start_bundle(&mut self, seen: &mut BagState<i64>) {}",
            "`start_bundle` has no row, so it takes only side inputs and contexts",
        ),
        (
            "",
            "fn finish_bundle(&mut self, alarm: &mut EventTimer) {}",
            "`finish_bundle` has no row, so it takes only `&mut FinishOutput<…>`, `&mut FinishTaggedOutput<…>`, \
             `&mut Finalizer<…>`, side inputs and contexts",
        ),
        (&format!("{TRACKER}, seen: &mut BagState<i64>"), INITIAL, "a splittable DoFn cannot have state or timers"),
    ]);
}

#[test]
fn a_cell_has_one_name_and_one_type() {
    let with = |parameter| format!("#[on_timer(alarm)] fn ring(&mut self, alarm: &mut EventTimer, {parameter}) {{}}");
    assert_refused(&[
        ("seen: BagState<i64>", "", "`BagState` is only lent, so take it by `&mut`"),
        ("_: &mut BagState<i64>", "", "state and timers need a name, by which the host keeps them"),
        ("seen: &mut BagState<i64>", &with("seen: &BagState<i32>"), "`seen` must have the same type in every method"),
        (
            "#[combine_with(Top(1))] top: &mut CombiningState<Top>",
            &with("#[combine_with(Top(2))] top: &CombiningState<Top>"),
            "`top` already has its CombineFn",
        ),
        ("#[combine_with(Top(1))] top: &mut BagState<i64>", "", "only a `CombiningState` has a CombineFn"),
    ]);
}

#[test]
fn each_timer_has_one_method() {
    let one_method = "the timer needs exactly one method that is marked `#[on_timer(alarm)]`";
    assert_refused(&[
        ("alarm: &mut EventTimer", "", one_method),
        ("alarm: &mut EventTimer", &ON_TIMER.repeat(2), one_method),
        ("", ON_TIMER, "no method takes `alarm: &mut EventTimer` or `alarm: &mut ProcessingTimer`"),
        ("", "#[on_timer] fn ring() {}", "expected `#[on_timer(NAME)]`, with the name of the timer's parameter"),
        (
            "alarm: &mut EventTimer",
            "#[on_timer(alarm)] fn ring(&mut self, alarm: &mut ProcessingTimer) {}",
            "`alarm` must have the same type in every method",
        ),
    ]);
}

#[test]
fn a_tracker_and_its_hooks_come_together() {
    let stray = "this is for a splittable DoFn, whose `process` takes a `&mut Tracker<…>`";
    assert_eq!(refusal("#[unbounded] fn process(&mut self, row: i64) {}"), stray);
    assert_eq!(
        refusal(&format!("fn process_batch(&mut self, rows: Vec<i64>, {TRACKER}) {{}}")),
        "a splittable DoFn works on one row at a time, in `process`"
    );
    assert_refused(&[
        ("", INITIAL, stray),
        (TRACKER, "", "the DoFn needs a method `initial_restriction`"),
        (TRACKER, &format!("#[unbounded] {INITIAL}"), "`#[unbounded]` goes on `process`"),
        (
            TRACKER,
            &format!("{INITIAL} fn split(&self, range: OffsetRange) {{}}"),
            "`split` takes the row, and then the restriction",
        ),
        (
            TRACKER,
            "fn initial_restriction(&self, row: i64, #[bundle_context] text: &String) {}",
            "`initial_restriction` does not run in a bundle",
        ),
    ]);
}

#[test]
fn a_finalizer_and_its_hook_come_together() {
    let finalizer = "finalizer: &mut Finalizer<i64>";
    assert_refused(&[
        (finalizer, "", "the DoFn needs a method `finalize`, which takes the token"),
        ("", "fn finalize(&self, token: i64) {}", "`finalize` would never run, since no method takes a `Finalizer`"),
        (
            finalizer,
            "fn finalize(&self, token: i64, time: Timestamp) {}",
            "`finalize` takes its token, and then only setup contexts",
        ),
    ]);
}
