--- # nulls are skipped, but count counts rows, and a null key is a group
# prints {"k":null,"sum":3,"min":1,"max":2,"mean":1.5,"count":3}
# prints {"k":"empty","sum":null,"min":null,"max":null,"mean":null,"count":1}
- {type: Create, config: {elements: [{n: 1}, {n: null}, {n: 2}, {k: empty}]}}
- type: Combine
  config:
    group_by: k
    combine: {sum: {value: n, fn: sum}, min: {value: n, fn: min}, max: {value: n, fn: {type: max}}, mean: {value: n, fn: mean}, count: {value: n, fn: count}}
- {type: LogForTesting}
--- # concat joins lists, and there may be several keys
# prints {"a":1,"b":"x","items":[7,7,7]}
# prints {"a":1,"b":"y","items":[]}
- {type: Create, config: {elements: [{a: 1, b: x, items: [7]}, {a: 1, b: x, items: [7, 7]}, {a: 1, b: y}]}}
- {type: Combine, config: {group_by: [a, b], combine: {items: concat}}}
- {type: LogForTesting}
--- # no input gives no row
# report Combine /rows_out 0
- {type: Create, config: {elements: []}}
- {type: Combine, config: {group_by: [], combine: {n: count}}}
--- # a sum may pass 64 bits on the way, but not at the end
# prints {"k":"fits","n":9223372036854775807}
# prints {"element":{"key":{"k":"over"},"window":null},"msg":"the sum overflows int64"}
transforms:
  - type: Create
    config:
      elements: [{k: fits, n: 9223372036854775807}, {k: fits, n: 5}, {k: fits, n: -5}, {k: over, n: 9223372036854775807}, {k: over, n: 1}]
  - {type: Combine, input: Create, config: {group_by: k, combine: {n: sum}, error_handling: {output: bad}}}
  - {type: LogForTesting, input: Combine}
  - {type: chain, input: Combine.bad, transforms: [{type: MapToFields, config: {fields: {element: element, msg: msg}}}, {type: LogForTesting}]}
--- # a row that fails before a hot key's fanout is a dead letter
# prints {"k":"b","n":2}
# prints {"element":{"k":"b","n":-1}}
transforms:
  - {type: Create, config: {elements: [{k: b, n: 2}, {k: b, n: -1}]}}
  - type: Combine
    input: Create
    config: {group_by: k, combine: {n: {fn: {path: fixtures.wasm, name: checked_sum}}}, hot_key_fanout: 2, error_handling: {output: bad}}
  - {type: LogForTesting, input: Combine}
  - {type: chain, input: Combine.bad, transforms: [{type: MapToFields, config: {fields: {element: element}}}, {type: LogForTesting}]}
--- # decimals add exactly
# file in.csv "price\n0.10\n0.20\n12345678901234567890.01\n"
# prints {"price":12345678901234567890.31}
- {type: ReadFromCsv, config: {path: in.csv, schema: {price: decimal(2)}}}
- {type: Combine, config: {group_by: [], combine: {price: sum}}}
- {type: LogForTesting}
--- # keys of type any are canonical, and a value that is no number is a row error
# file in.json "{\"k\":1,\"n\":1}\n{\"k\":1.0,\"n\":0.5}\n{\"k\":{\"a\":1,\"b\":2},\"n\":1}\n{\"k\":{\"b\":2,\"a\":1},\"n\":2}\n{\"k\":\"1\",\"n\":\"x\"}\n"
# report Combine /dead {"invalid":1}
type: chain
transforms:
  - {type: ReadFromJson, config: {path: in.json, schema: any}}
  - {type: Combine, config: {group_by: k, combine: {n: sum}, error_handling: {output: bad}}}
  - {type: AssertEqual, config: {elements: [{k: 1, n: 1.5}, {k: {a: 1, b: 2}, n: 3}]}}
extra_transforms:
  - {type: WriteToJson, input: Combine.bad, config: {path: dead}}
--- # a CombineFn takes arguments, and its values are converted
# prints {"median":2.5}
- {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}, {n: 4}]}}
- {type: Combine, config: {group_by: [], combine: {median: {value: n, fn: {path: udfs.wasm, name: quantile, args: {q: 0.5}}}}}}
- {type: LogForTesting}
--- # a group whose rows are all rejected does not exist
# prints {"k":"b","n":2,"rows":1}
# report Combine /dead {"error":3,"invalid":1}
type: chain
transforms:
  - {type: Create, config: {elements: [{k: a, n: -1}, {k: b, n: 2}, {k: b, n: -1}, {k: b}, {k: c, n: 13}]}}
  - {type: Combine, config: {group_by: k, combine: {n: {fn: {path: fixtures.wasm, name: checked_sum}}, rows: count}, error_handling: {output: bad}}}
  - {type: LogForTesting}
extra_transforms:
  - {type: WriteToJson, input: Combine.bad, config: {path: dead}}
--- # a failed group fails a job that has no error handling
# exit 1
# says Combine: a group failed (Unlucky)
# says element: {"key":{"k":"c"},"window":null}
- {type: Create, config: {elements: [{k: c, n: 13}]}}
- {type: Combine, config: {group_by: k, combine: {n: {fn: {path: fixtures.wasm, name: checked_sum}}}}}
--- # integers beyond 64 bits add exactly
# prints {"n":18446744073709551618}
- {type: Create, config: {elements: [{n: 18446744073709551617}, {n: 1}]}}
- {type: Combine, config: {group_by: [], combine: {n: sum}}}
- {type: LogForTesting}
--- # sliding windows that share their rows each get the sums, and each a dead letter
# prints {"k":"a","n":1,"rows":1,"w":"[-20.0, 10.0)"}
# prints {"k":"a","n":7,"rows":3,"w":"[-10.0, 20.0)"}
# prints {"k":"a","n":7,"rows":3,"w":"[0.0, 30.0)"}
# prints {"k":"a","n":6,"rows":2,"w":"[10.0, 40.0)"}
# prints {"kind":"error","w":"[0.0, 30.0)"}
# prints {"kind":"error","w":"[10.0, 40.0)"}
# prints {"kind":"error","w":"[20.0, 50.0)"}
# report Combine /rows_in 12
type: chain
transforms:
  - {type: Create, config: {elements: [{k: a, t: 1, n: 1}, {k: a, t: 11, n: 2}, {k: a, t: 21, n: -1}, {k: a, t: 12, n: 4}]}}
  - {type: AssignTimestamps, config: {timestamp: t}}
  - {type: WindowInto, windowing: {type: sliding, size: 30s, period: 10s}}
  - {type: Combine, config: {group_by: k, combine: {n: {fn: {path: fixtures.wasm, name: checked_sum}}, rows: count}, error_handling: {output: bad}}}
  - {type: ExtractWindowingInfo, config: {fields: {w: window_string}}}
  - {type: LogForTesting}
extra_transforms:
  - type: chain
    name: Dead
    input: Combine.bad
    transforms:
      - {type: MapToFields, config: {fields: {kind: kind}}}
      - {type: ExtractWindowingInfo, config: {fields: {w: window_string}}}
      - {type: LogForTesting}
