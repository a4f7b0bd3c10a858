--- # each position is claimed once, over many splits and calls
# prints {"count":10003,"total":49995018}
- {type: Create, config: {elements: [{start: 0, stop: 10000}, {start: 5, stop: 8}, {start: 3, stop: 3}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: claim_range, args: {splits: 7}}}}
- {type: Combine, config: {group_by: [], combine: {count: count, total: {value: n, fn: sum}}}}
- {type: LogForTesting}
--- # a failure ends its restriction at that claim, and the other splits go on
# prints {"act":"error","count":170}
# prints {"act":"panic","count":170}
# prints {"act":"spin","count":170}
# prints {"act":"return","count":170}
# prints dead {"act":"error","kind":"error"}
# prints dead {"act":"panic","kind":"trap"}
# prints dead {"act":"spin","kind":"timeout"}
# prints dead {"act":"return","kind":"error"}
# prints dead {"act":"bad_split","kind":"error"}
# prints dead {"act":"stall","kind":"timeout"}
# prints dead {"act":"stall","kind":"timeout"}
transforms:
  - {type: Create, config: {elements: [{act: error}, {act: panic}, {act: spin}, {act: return}, {act: bad_split}, {act: stall}]}}
  - {type: MapToFields, input: Create, config: {append: true, fields: {start: 0, stop: 200, at: 70}}}
  - type: ParDo
    input: MapToFields
    config:
      fn: {path: fixtures.wasm, name: claim_range, args: {splits: 2}}
      append: true
      limits: {timeout: 100ms, restriction_timeout: 500ms}
      error_handling: {output: bad}
  - {type: Combine, input: ParDo, config: {group_by: act, combine: {count: count}}}
  - {type: LogForTesting, input: Combine}
  - {type: Select, input: ParDo.bad, config: {fields: {act: element.act, kind: kind}}}
  - {type: LogForTesting, input: Select, config: {prefix: "dead "}}
--- # a row may take far longer than the timeout
# prints {"count":600}
- {type: Create, config: {elements: [{start: 0, stop: 600, act: slow}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: claim_range}, limits: {timeout: 100ms}}}
- {type: Combine, config: {group_by: [], combine: {count: count}}}
- {type: LogForTesting}
--- # a deferred remainder waits for the clock, and a drain truncates it
# prints {"n":0}
# prints {"n":1}
# prints {"n":2}
# prints {"n":3}
- {type: TestStream, config: {events: [{elements: [{start: 0, stop: 100, act: defer, at: 1}], timestamp: 0}, {processing_time: 4}, {drain: true}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: claim_range}}}
- {type: LogForTesting}
--- # a watermark estimator closes windows while the function still runs
# prints {"n":2,"timing":"ON_TIME","last":false}
# prints {"n":1,"timing":"ON_TIME","last":true}
- type: TestStream
  config: {events: [{elements: [{stop: 100}], timestamp: 0}, {watermark: 1000}, {processing_time: 1}, {processing_time: 1}, {drain: true}]}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: timed_range}}}
- {type: Combine, windowing: {type: fixed, size: 2, allowed_lateness: 500}, config: {group_by: [], combine: {n: count}}}
- {type: ExtractWindowingInfo, config: {fields: [pane_info]}}
- {type: Select, config: {fields: {n: n, timing: pane_info.timing, last: pane_info.is_last}}}
- {type: LogForTesting}
--- # bounded work that defers does not wait for a script's clock
# prints {"n":1}
transforms:
  - {type: Create, config: {elements: [{start: 0, stop: 3, act: defer, at: 1}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: claim_range}}}
  - {type: TestStream, config: {events: [{elements: [{n: 1}], timestamp: 1}]}}
  - {type: Filter, input: TestStream, config: {keep: {path: fixtures.wasm, name: in_list}, side_inputs: {allowed: ParDo}}}
  - {type: LogForTesting, input: Filter}
