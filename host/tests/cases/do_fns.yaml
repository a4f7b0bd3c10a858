--- # Impulse gives one row
# prints {"element":""}
- {type: Impulse}
- {type: LogForTesting}
--- # Map, FlatMap, and their tuple forms, which take fields in order
# prints {"text":"ab"}
# prints {"text":"ab"}
# prints {"element":6}
transforms:
  - {type: Create, name: Words, config: {elements: [{w: ab, n: 1}]}}
  - {type: Create, name: Pairs, config: {elements: [{a: 1, b: 2}]}}
  - type: chain
    input: Words
    transforms:
      - {type: FlatMapTuple, config: {fn: {path: fixtures.wasm, name: repeat}}}
      - {type: Select, config: {fields: {text: text, times: 2}}}
      - {type: FlatMap, config: {fn: {path: fixtures.wasm, name: repeat}}}
      - {type: LogForTesting}
  - type: chain
    input: Pairs
    transforms:
      - {type: MapTuple, config: {fn: {path: fixtures.wasm, name: add_pair}}}
      - {type: Map, config: {fn: {path: fixtures.wasm, name: double}}}
      - {type: LogForTesting}
--- # a tuple must have as many fields as the function
# exit 2
# says `add_pair` takes {left: int64, right: int64}, which a row of {element: int64} cannot fill in order
- {type: Create, config: {elements: [1]}}
- {type: MapTuple, config: {fn: {path: fixtures.wasm, name: add_pair}}}
--- # Map takes no flat map
# exit 2
# says `repeat` is a `flat-map` function, and Map takes `map`
- {type: Impulse}
- {type: Map, config: {fn: {path: fixtures.wasm, name: repeat}}}
--- # the key and pane of a grouping
# prints {"key":"a","n":3}
# prints {"n":3,"time":"1970-01-01T00:00:09.999999Z","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:10Z","timing":"ON_TIME","first":true}
type: chain
transforms:
  - {type: Create, config: {elements: [{k: a, n: 1}, {k: a, n: 2}]}}
  - {type: AssignTimestamps, config: {timestamp: n}}
  - {type: CombinePerKey, windowing: {type: fixed, size: 10s}, config: {fn: sum}}
  - {type: Filter, config: {keep: n > 0}}
  - {type: ParDo, config: {fn: {path: fixtures.wasm, name: with_key}}}
  - {type: LogForTesting}
extra_transforms:
  - {type: chain, input: CombinePerKey, transforms: [{type: Map, config: {fn: {path: fixtures.wasm, name: stamps}}}, {type: LogForTesting}]}
--- # a key can be named
# prints {"key":"a","n":1}
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {key: user, fn: {path: fixtures.wasm, name: with_key}}}
- {type: LogForTesting}
--- # rows that have no key
# exit 2
# says `with_key` takes a key, but these rows have none
- {type: Create, config: {elements: [{n: 1}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: with_key}}}
--- # a row for a tag that is not declared fails
# prints {"n":1}
# prints a {"n":2}
# prints {"n":3,"msg":"the function gave a row for the unknown tag `z`; list it under `outputs`, or set `allow_unknown_tags`"}
transforms:
  - {type: Create, config: {elements: [{n: 1, tag: ""}, {n: 2, tag: a}, {n: 3, tag: z}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: route}, outputs: [a, b], error_handling: {output: bad}}}
  - {type: LogForTesting, input: [ParDo, ParDo.b]}
  - {type: LogForTesting, input: ParDo.a, config: {prefix: "a "}}
  - {type: chain, input: ParDo.bad, transforms: [{type: Select, config: {fields: {n: element.n, msg: msg}}}, {type: LogForTesting}]}
--- # allow_unknown_tags drops and counts it
# report ParDo /counters {"rows dropped for an unknown tag":1}
# report ParDo /rows_out 1
- {type: Create, config: {elements: [{n: 2, tag: a}, {n: 3, tag: z}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: route}, outputs: [a], allow_unknown_tags: true}}
--- # declared tags must be the function's
# exit 2
# says the function has no output `larg`
# says did you mean `large`?
- {type: Create, config: {elements: [{user: a, bytes: 1}]}}
- {type: ParDo, config: {fn: {path: udfs.wasm, name: flag_large, args: {limit: 0}}, outputs: [larg]}}
--- # with allow_unknown_tags, a tag that the function lacks is empty
transforms:
  - {type: Create, config: {elements: [{user: a, bytes: 1}]}}
  - {type: ParDo, input: Create, config: {fn: {path: udfs.wasm, name: flag_large, args: {limit: 0}}, outputs: [other], allow_unknown_tags: true}}
  - {type: AssertEqual, input: ParDo.other, config: {elements: []}}
  - {type: AssertEqual, input: ParDo.large, config: {elements: [{user: a, bytes: 1}]}}
--- # an error in a batched DoFn still costs one row
# prints {"x":2.0}
# prints {"x":6.0}
# report ParDo /dead {"error":1}
transforms:
  - {type: Create, config: {elements: [{x: 1}, {x: -2}, {x: 3}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: scale_batch, args: {factor: 2}}, error_handling: {output: bad}}}
  - {type: LogForTesting, input: ParDo}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # a batch that gives fewer rows is all in one window
# prints {"rows":3,"window_string":"[0.0, 10.0)"}
# prints {"rows":2,"window_string":"[10.0, 20.0)"}
- {type: Create, config: {elements: [{n: 1}, {n: 11}, {n: 2}, {n: 12}, {n: 3}]}}
- {type: AssignTimestamps, config: {timestamp: n}}
- {type: ParDo, windowing: {type: fixed, size: 10s}, config: {fn: {path: fixtures.wasm, name: count_batch}}}
- {type: CombineGlobally, config: {fn: sum, without_defaults: true}}
- {type: ExtractWindowingInfo, config: {fields: [window_string]}}
- {type: LogForTesting}
--- # setup and bundle contexts are entered and exited
# report ParDo /counters {"bundle entered":1,"bundle exited":1,"setup entered":1,"setup exited":1}
- {type: Create, config: {elements: [{n: 1}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: contexts}}}
