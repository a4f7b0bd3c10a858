//! `cofferdam test`.

use crate::support::{Outcome, Project};

const PIPELINE: &str = "
pipeline:
  transforms:
    - {type: ReadFromCsv, name: Read, config: {path: absent.csv}}
    - {type: ParDo, name: Check, input: Read, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {output: bad}}}
    - {type: StripErrorMetadata, name: Odd, input: Check.bad}
    - {type: chain, name: Total, input: Check, transforms: [{type: Filter, config: {keep: n > 2}}, {type: CombineGlobally, config: {fn: sum}}]}
    - {type: WriteToJson, name: Write, input: Total, config: {path: out}}
tests:
";

fn test(project: &Project, tests: &str) -> Outcome {
    project.write("p.yaml", format!("{PIPELINE}{tests}")).cofferdam(&["test", "p.yaml"])
}

#[test]
fn mocks_stand_in_for_outputs_and_inputs() {
    let tests = "
  - name: whole
    mock_outputs: [{name: Read, elements: [{n: 1}, {n: 2}, {n: 4}, {n: 6}]}]
    expected_inputs: [{name: Write, elements: [{n: 10}]}, {name: Total, elements: [{n: 2}, {n: 4}, {n: 6}]}]
    expected_outputs: [{name: Odd, elements: [{n: 1}]}]
  - mock_inputs: [{name: Total, elements: [{n: 3}]}]
    expected_outputs: [{name: Total, elements: [{n: 3}]}, {name: Filter, elements: [{n: 3}]}]
  - mock_outputs: [{name: Check.bad, elements: [{element: {n: 9}}]}]
    expected_outputs: [{name: Odd, elements: [{n: 9}]}]
";
    let project = Project::new();
    test(&project, tests).exits(0).says("ok      whole\nok      test 2\nok      test 3\n3 passed, 0 failed");
    assert!(!project.path("out-00000-of-00001").exists());
}

#[test]
fn a_wrong_expectation_fails_and_the_other_tests_still_run() {
    let tests = "
  - {name: wrong, mock_inputs: [{name: Check, elements: [{n: 2}]}], expected_outputs: [{name: Check, elements: [{n: 4}]}]}
  - {name: right, mock_inputs: [{name: Check, elements: [{n: 2}]}], expected_outputs: [{name: Check, elements: [{n: 2}]}]}
";
    let outcome = test(&Project::new(), tests)
        .exits(1)
        .says("FAILED  wrong\noutput of Check: the rows are not the expected ones");
    outcome.says("missing: {\"n\":4}").says("ok      right").says("1 passed, 1 failed");
}

#[test]
fn a_real_source_runs_only_when_it_is_allowed() {
    let project = Project::new();
    project.write("absent.csv", "n\n2\n");
    let expectation = "  - expected_outputs: [{name: Check, elements: [{n: 2}]}]\n";
    test(&project, expectation).exits(2).says("this test would run `Read`, which is not mocked");
    test(&project, &format!("{expectation}    allowed_sources: [ReadFromCsv]\n")).exits(0);
}

#[test]
fn mistakes_in_tests_are_refused() {
    let project = Project::new();
    test(&project, "").exits(2).says("p.yaml has no `tests`");
    test(&project, "  - {mock_inputs: [{name: Read, elements: []}], expected_outputs: [{name: Read, elements: []}]}")
        .exits(2)
        .says("this transform has no input");
    test(&project, "  - {name: idle}").exits(2).says("a test needs `expected_inputs` or `expected_outputs`");
    test(&project, "  - expected_outputs: [{name: Chek, elements: []}]").exits(2).says("did you mean `Check`?");
}
