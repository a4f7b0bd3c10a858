--- # with no error handling, the first failed row fails the job and is shown
# exit 1
# says error: Parse: a row failed (Asked): asked to fail
# says element: {"id":2,"act":"error"}
# says add `error_handling: {output: bad}`
# at ParDo
- {type: Create, config: {elements: [{id: 1, act: fine}, {id: 2, act: error}]}}
- {type: ParDo, name: Parse, config: {fn: {path: misbehaving.wasm, name: do_fn}}}
--- # an error belongs to the step that raised it, however steps are fused
# exit 1
# says error: B: a row failed
# report A /dead {}
transforms:
  - {type: Create, config: {elements: [{id: 1, act: error}]}}
  - {type: Filter, name: A, input: Create, config: {keep: id > 0, error_handling: {output: bad}}}
  - {type: ParDo, name: B, input: A, config: {fn: {path: misbehaving.wasm, name: do_fn}}}
  - {type: LogForTesting, input: A.bad}
--- # a failed row's earlier outputs are discarded
# prints {"n":2}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {output: bad, use_subprocess: true}}}
  - {type: LogForTesting, input: ParDo.good}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # partial keeps them after an error, but not after a trap
# prints {"id":1}
# report ParDo /dead {"error":1,"trap":1}
transforms:
  - {type: Create, config: {elements: [{id: 1, act: error}, {id: 2, act: panic}]}}
  - {type: ParDo, input: Create, config: {fn: {path: misbehaving.wasm, name: do_fn}, error_handling: {output: bad, partial: true, main_tag: kept}}}
  - {type: LogForTesting, input: ParDo.kept}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # exc_class names classes and kinds, and timeout is Beam's spelling of the limit
# report ParDo /dead {"error":1,"timeout":1}
transforms:
  - {type: Create, config: {elements: [{id: 1, act: error}, {id: 2, act: spin}]}}
  - {type: ParDo, input: Create, config: {fn: {path: misbehaving.wasm, name: do_fn}, error_handling: {output: bad, exc_class: [Asked, timeout], timeout: 0.05}}}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # what exc_class does not name fails the job
# exit 1
# says a row failed (trap): asked to panic
# says add `panic` to `error_handling.exc_class`
transforms:
  - {type: Create, config: {elements: [{id: 1, act: error}, {id: 2, act: panic}]}}
  - {type: Combine, input: Create, config: {group_by: [], combine: {act: {fn: {path: misbehaving.wasm, name: combine_fn}}}, error_handling: {output: bad, exc_class: Asked}}}
  - {type: WriteToJson, input: Combine.bad, config: {path: dead}}
--- # 1 of 4 passes a threshold of 0.25
# report ParDo /dead {"error":1}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 4}, {n: 6}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {output: bad, threshold: 0.25}}}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # 1 of 4 fails a threshold of 0.24
# exit 1
# says ParDo: 1 of 4 rows failed in the global window, which is over the threshold of 0.24
# at 0.24
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 4}, {n: 6}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {output: bad, threshold: 0.24}}}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # a threshold applies to each window
# exit 1
# says 1 of 2 rows failed in the window [1970-01-01T00:00:00Z, 1970-01-01T00:00:03Z)
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 4}, {n: 6}]}}
  - {type: AssignTimestamps, input: Create, config: {timestamp: n}}
  - {type: ParDo, input: AssignTimestamps, windowing: {type: fixed, size: 3}, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {output: bad, threshold: 0.3}}}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # threshold_windowing counts in windows of its own
# exit 1
# says Combine: 1 of 2 rows failed in the window [1970-01-01T00:00:00Z, 1970-01-01T00:00:03Z)
transforms:
  - {type: Create, config: {elements: [{t: 1, n: -1}, {t: 2, n: 1}, {t: 4, n: 1}, {t: 6, n: 1}]}}
  - {type: AssignTimestamps, input: Create, config: {timestamp: t}}
  - type: Combine
    input: AssignTimestamps
    config:
      group_by: []
      combine: {n: {fn: {path: fixtures.wasm, name: checked_sum}}}
      error_handling: {output: bad, threshold: 0.3, threshold_windowing: {type: fixed, size: 3}}
  - {type: WriteToJson, input: Combine.bad, config: {path: dead}}
--- # a callback sees each dead letter
# says [ParDo] info: saw error in row 1
# says [ParDo] info: saw trap in row 2
transforms:
  - {type: Create, config: {elements: [{id: 1, act: error}, {id: 2, act: panic}, {id: 3, act: fine}]}}
  - {type: ParDo, input: Create, config: {fn: {path: misbehaving.wasm, name: do_fn}, error_handling: {output: bad, on_failure_callback: {path: misbehaving.wasm, name: on_failure}}}}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # a callback has its own limits, and its failure costs nothing
# says [Filter] warn: `on_failure_callback` failed: the function ran past its `timeout` of 40ms
# report WriteToJson /rows_in 1
transforms:
  - {type: Create, config: {elements: [{id: 1, act: error}]}}
  - type: Filter
    input: Create
    config:
      keep: {path: misbehaving.wasm, name: filter_fn}
      error_handling: {output: bad, on_failure_callback: {path: misbehaving.wasm, name: on_failure, args: {process: spin}, limits: {timeout: 40ms}}}
  - {type: WriteToJson, input: Filter.bad, config: {path: dead}}
--- # one handler gathers dead letters of different shapes and windows
# file in.csv "t,n\n1,1\n2,2\nshort\n"
# prints {"transform":"ReadFromCsv","element":{"file":"in.csv","line":4,"text":"short"},"timestamp":null}
# prints {"transform":"Inner/ParDo","element":{"t":1,"n":1},"timestamp":"1970-01-01T00:00:01Z"}
transforms:
  - {type: chain, name: Errors, transforms: [{type: MapToFields, config: {fields: {transform: transform, element: element, timestamp: timestamp}}}, {type: LogForTesting}]}
  - {type: ReadFromCsv, config: {path: in.csv, error_handling: {error_handler: Errors}}}
  - type: chain
    name: Inner
    input: ReadFromCsv
    transforms:
      - {type: AssignTimestamps, config: {timestamp: t}}
      - {type: ParDo, windowing: {type: fixed, size: 1m}, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {error_handler: Errors}}}
--- # stripped dead letters are the original rows at their times
# file dead.json "{\"element\":{\"day\":\"2026-01-02\",\"price\":1.50},\"msg\":\"x\",\"timestamp\":\"2026-01-02T03:04:05Z\"}\n"
# prints {"day":"2026-01-02","price":1.50,"timestamp":"2026-01-02T03:04:05Z"}
- {type: ReadFromJson, config: {path: dead.json, schema: {element: {day: date, price: decimal(2)}, timestamp: timestamp}}}
- {type: StripErrorMetadata}
- {type: ExtractWindowingInfo, config: {fields: [timestamp]}}
- {type: LogForTesting}
--- # a composite's handler serves only its own transforms
# prints outer {"n":1}
# prints inner {"n":3}
transforms:
  - {type: Create, config: {elements: [{n: 1}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {error_handler: H}}}
  - type: chain
    transforms:
      - {type: Create, config: {elements: [{n: 3}]}}
      - {type: ParDo, config: {fn: {path: fixtures.wasm, name: emit_then_fail}, error_handling: {error_handler: H}}}
    extra_transforms:
      - {type: chain, name: H, transforms: [{type: StripErrorMetadata}, {type: LogForTesting, config: {prefix: "inner "}}]}
  - {type: chain, name: H, transforms: [{type: StripErrorMetadata}, {type: LogForTesting, config: {prefix: "outer "}}]}
