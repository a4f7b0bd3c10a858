--- # the next row of a key does not see what a failed row wrote
# prints {"source":"row 0","bag":[1]}
# prints {"source":"row 3","bag":[1,4]}
# report ParDo /dead {"error":1,"trap":1}
transforms:
  - type: TestStream
    config:
      events:
        - timestamp: 0
          elements: [{k: a, id: 0, ops: "push:1"}, {k: a, id: 1, ops: "push:2 event:x:5: error"}, {k: a, id: 2, ops: "clearbag panic"}, {k: a, id: 3, ops: "push:4"}]
  - {type: ParDo, input: TestStream, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k, error_handling: {output: bad}}}
  - {type: Select, input: ParDo, config: {fields: [source, bag]}}
  - {type: LogForTesting, input: Select}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # a timer's output time holds the watermark
# prints {"n":1,"window_string":"[0.0, 5.0)"}
# prints {"n":1,"window_string":"[5.0, 10.0)"}
# report Combine /counters {}
- {type: TestStream, config: {events: [{elements: [{k: a, id: 0, ops: "held:x:100:7"}], timestamp: 1}, {watermark: 50}, {watermark: 100}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k}}
- {type: Combine, windowing: {type: fixed, size: 5}, config: {group_by: [], combine: {n: count}}}
- {type: ExtractWindowingInfo, config: {fields: [window_string]}}
- {type: LogForTesting}
--- # with bounded input, every timer fires at the end
# prints {"source":"row 0"}
# prints {"source":"event x:"}
# prints {"source":"clock y:"}
- {type: Create, config: {elements: [{k: a, id: 0, ops: "event:x:5: clock:y:100000:"}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k}}
- {type: Select, config: {fields: [source]}}
- {type: LogForTesting}
--- # a deterministic function's processing-time timer still waits
# prints {"source":"row 0","sum":0}
# prints {"source":"row 1","sum":1}
# prints {"source":"clock x:","sum":1}
- type: TestStream
  config:
    events: [{processing_time: 100}, {elements: [{k: a, id: 0, ops: "clock:x:10:"}], timestamp: 0}, {processing_time: 9}, {elements: [{k: a, id: 1, ops: "sum:1"}], timestamp: 0}]
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state, deterministic: true}, key: k}}
- {type: Select, config: {fields: [source, sum]}}
- {type: LogForTesting}
--- # a timer that sets itself for ever costs one dead letter
# prints {"element":{"key":{"k":"a"},"window":null},"kind":"timeout","msg":"timers kept setting timers that were already due, past the `timer_chain` limit of 50"}
# report ParDo /rows_out 52
transforms:
  - {type: Create, config: {elements: [{k: a, id: 0, ops: "event:x:5:again:1"}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k, limits: {timer_chain: 50}, error_handling: {output: bad}}}
  - {type: Select, input: ParDo.bad, config: {fields: [element, kind, msg]}}
  - {type: LogForTesting, input: Select}
--- # a row that would pass the state limit fails, and its key goes on
# prints {"id":1,"kind":"memory","msg":"one key and window would hold more than the `state` limit of 1 MiB"}
# prints {"id":3,"kind":"output","msg":"the function gave more than its `output` limit of 900 KiB"}
# report ParDo /rows_out 2
transforms:
  - type: TestStream
    config:
      events:
        - timestamp: 0
          elements: [{k: a, id: 0, ops: "fill:600000"}, {k: a, id: 1, ops: "fill:600000"}, {k: a, id: 2, ops: "fill:1000"}, {k: b, id: 3, ops: "fill:500000 fill:500000"}]
  - {type: ParDo, input: TestStream, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k, limits: {state: 1MiB, output: 900KiB}, error_handling: {output: bad}}}
  - {type: Select, input: ParDo.bad, config: {fields: {id: element.id, kind: kind, msg: msg}}}
  - {type: LogForTesting, input: Select}
--- # a failed timer with no error handling fails the job, and shows its key
# exit 1
# says a timer failed
# says {"key":{"k":"a"},"window":null}
- {type: Create, config: {elements: [{k: a, id: 0, ops: "event:x:5:error"}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k}}
--- # state needs a key
# exit 2
# says name it with `key: FIELD`
- {type: Create, config: {elements: [{n: 1}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: append_only}}}
--- # state cannot be partial
# exit 2
# says `partial` cannot be used with `append_only`
# at true
transforms:
  - {type: Create, config: {elements: [{n: 1}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: append_only}, key: n, error_handling: {output: bad, partial: true}}}
--- # state cannot be in sessions
# exit 2
# says cannot be done in sessions
- {type: TestStream, config: {events: [{elements: [{n: 1}], timestamp: 0}]}}
- {type: ParDo, windowing: {type: sessions, gap: 5}, config: {fn: {path: fixtures.wasm, name: append_only}, key: n}}
--- # a timer has no row to append to
# exit 2
# says what a timer emits has no input row
- {type: Create, config: {elements: [{n: 1}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: append_only}, key: n, append: true}}
--- # no row is late for a function without state
# exit 2
# says has no state, so no row is late for it
- {type: Create, config: {elements: [{id: 1}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: finalizing}, late_output: late}}
--- # a guest that misuses state, or does not take back a failed row's writes, spoils no other row
# prints {"element":""}
# prints {"element":"a"}
# prints {"element":"a"}
# prints {"s":"put b; fail","kind":"error"}
# prints {"s":"put c; item 99; get","kind":"trap"}
# prints {"s":"cell 1; get","kind":"trap"}
# prints {"s":"timer 1","kind":"trap"}
# prints {"s":"long-tag 1025","kind":"trap"}
# prints {"s":"append-for-ever 1000","kind":"output"}
transforms:
  - type: TestStream
    config:
      events:
        - {timestamp: 0, elements: [{k: 1, s: "put a"}, {k: 1, s: "put b; fail"}, {k: 1, s: "get"}]}
        - timestamp: 0
          elements: [{k: 1, s: "put c; item 99; get"}, {k: 1, s: "cell 1; get"}, {k: 1, s: "timer 1"}, {k: 1, s: "long-tag 1025"}, {k: 1, s: "append-for-ever 1000"}, {k: 1, s: "scan 9"}]
  - type: ParDo
    input: TestStream
    config:
      fn: {path: handmade.wasm, name: stateful_fn, args: {input: {type: struct, fields: [{name: s, type: string}]}}}
      key: k
      limits: {output: 1MiB}
      error_handling: {output: bad}
  - {type: LogForTesting, input: ParDo}
  - {type: Select, input: ParDo.bad, config: {fields: {s: element.s, kind: kind}}}
  - {type: LogForTesting, input: Select}
--- # a timer holds the watermark on any thread, as long as another key still does
# only locally
# prints {"source":"clock x:","n":1}
# prints {"source":"clock y:","n":1}
# prints {"source":"row 0","n":1}
# prints {"source":"row 1","n":1}
- type: TestStream
  config:
    events:
      - {elements: [{k: a, id: 0, ops: "clock:x:10:"}], timestamp: 10}
      - {watermark: 50}
      - {elements: [{k: b, id: 1, ops: "clock:y:100:"}], timestamp: 20}
      - {processing_time: 11}
      - {processing_time: 100}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k}}
- {type: Combine, windowing: {type: fixed, size: 5}, config: {group_by: source, combine: {n: count}}}
- {type: LogForTesting}
--- # what a timer emits at the global window's end can be put in windows
# prints {"n":1,"window_start":"1970-01-01T00:00:00Z"}
# prints {"n":2,"window_start":"9999-12-31T00:00:00Z"}
- {type: TestStream, config: {events: [{elements: [{k: a, id: 0, ops: "event:x:end: event:y:9000000000000:"}], timestamp: 0}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k}}
- {type: Combine, windowing: {type: fixed, size: 1d}, config: {group_by: [], combine: {n: count}}}
- {type: ExtractWindowingInfo, config: {fields: [window_start]}}
- {type: LogForTesting}
--- # a drain fires a repeating timer one last time
# report ParDo /rows_out 4
- {type: TestStream, config: {events: [{elements: [{k: a, id: 0, ops: "event:x:60:again:60"}], timestamp: 0}, {watermark: 120}, {drain: true}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k}}
--- # state lives for its time to live after its key's last row
# prints {"source":"row 1","sum":1}
# prints {"source":"row 2","sum":3}
# prints {"source":"row 3","sum":7}
# prints {"source":"row 4","sum":8}
- type: TestStream
  config:
    events:
      - {elements: [{id: 1, k: a, ops: "sum:1"}], timestamp: 0}
      - {processing_time: 9}
      - {elements: [{id: 2, k: a, ops: "sum:2"}], timestamp: 0}
      - {processing_time: 9}
      - {elements: [{id: 3, k: a, ops: "sum:4"}], timestamp: 0}
      - {processing_time: 10}
      - {elements: [{id: 4, k: a, ops: "sum:8"}], timestamp: 0}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: scripted_state}, key: k, state_ttl: 10s}}
- {type: Select, config: {fields: [source, sum]}}
- {type: LogForTesting}
