--- # every type crosses the boundary, with nulls, empty values and extremes
# file in.json "{\"flag\":true,\"small\":-2147483648,\"big\":9223372036854775807,\"single\":0.1,\"double\":\"-Infinity\",\"text\":\"é\\n\",\"blob\":\"AP8=\",\"time\":\"1969-12-31T23:59:59.999999Z\",\"day\":\"2026-02-28\",\"price\":-999999999999999999999999999999999999.99,\"items\":[1,null],\"scores\":{\"a\":null,\"b\":1.5},\"nested\":{\"name\":null,\"tags\":[\"x\"]},\"anything\":{\"deep\":[1,2.5,\"s\",null]}}\n{}\n{\"text\":\"\",\"blob\":\"\",\"items\":[],\"scores\":{},\"anything\":[]}\n"
# prints {"flag":true,"small":-2147483648,"big":9223372036854775807,"single":0.1,"double":"-Infinity","text":"é\n","blob":"AP8=","time":"1969-12-31T23:59:59.999999Z","day":"2026-02-28","price":-999999999999999999999999999999999999.99,"items":[1,null],"scores":{"a":null,"b":1.5},"nested":{"name":null,"tags":["x"]},"anything":{"deep":[1,2.5,"s",null]}}
# prints {"flag":null,"small":null,"big":null,"single":null,"double":null,"text":null,"blob":null,"time":null,"day":null,"price":null,"items":null,"scores":null,"nested":null,"anything":null}
# prints {"flag":null,"small":null,"big":null,"single":null,"double":null,"text":"","blob":"","time":null,"day":null,"price":null,"items":[],"scores":{},"nested":null,"anything":[]}
- type: ReadFromJson
  config:
    path: in.json
    schema: {flag: bool, small: int32, big: int64, single: float32, double: float64, text: string, blob: bytes, time: timestamp, day: date,
             price: decimal(2), items: list<int64>, scores: "map<string, float64>", nested: {name: string, tags: [string]}, anything: any}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: echo_types}}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: echo_open}}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: echo_types}}}
- {type: LogForTesting}
--- # inputs renames columns, and append keeps the others
# prints {"word":"hi","times":2,"text":"hi"}
# prints {"word":"hi","times":2,"text":"hi"}
- {type: Create, config: {elements: [{word: hi, times: 2}, {word: never, times: 0}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: repeat, inputs: {text: word}}, append: true}}
- {type: LogForTesting}
--- # a function of one value takes the only field, or the one that is named
# prints {"twice":8}
- {type: Create, config: {elements: [{a: 1, b: 2}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: double, inputs: {element: b}}}}
- {type: MapToFields, config: {language: wasm, fields: {twice: {path: fixtures.wasm, name: double}}}}
- {type: LogForTesting}
--- # tagged outputs and arguments
# prints {"user":"a","bytes":1}
# prints large {"user":"c","bytes":9}
transforms:
  - {type: Create, config: {elements: [{user: a, bytes: 1}, {user: bot7, bytes: 9}, {user: c, bytes: 9}]}}
  - {type: Filter, input: Create, config: {language: wasm, keep: {path: udfs.wasm, name: is_human}}}
  - {type: ParDo, input: Filter, config: {fn: {path: udfs.wasm, name: flag_large, args: {limit: 5}}}}
  - {type: LogForTesting, input: ParDo}
  - {type: LogForTesting, input: ParDo.large, config: {prefix: "large "}}
--- # a value that does not fit the function is a row error
# prints {"sum":3}
# prints {"msg":"field `left`: \"one\" does not fit int64"}
# prints {"msg":"field `left`: 1.5 does not fit int64"}
# prints {"msg":"field `right` is null or missing, and is required"}
transforms:
  - {type: Create, config: {elements: [{left: one, right: 2}, {left: 1.0, right: 2}, {left: 1.5, right: 2}, {left: 1}]}}
  - {type: ParDo, input: Create, config: {fn: {path: fixtures.wasm, name: add_pair}, error_handling: {output: bad}}}
  - {type: LogForTesting, input: ParDo}
  - {type: chain, input: ParDo.bad, transforms: [{type: MapToFields, config: {fields: {msg: msg}}}, {type: LogForTesting}]}
--- # an output of finish-bundle has the time and window of the row that it names
# prints {"n":5,"time":"1970-01-01T00:00:05Z","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:10Z","timing":"UNKNOWN","first":true}
# prints {"n":15,"time":"1970-01-01T00:00:15Z","start":"1970-01-01T00:00:10Z","end":"1970-01-01T00:00:20Z","timing":"UNKNOWN","first":true}
# report Held /counters/process 2
- {type: Create, config: {elements: [{n: 5}, {n: 15}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: shift}}}
- {type: ParDo, name: Held, windowing: {type: fixed, size: 10s}, config: {fn: {path: fixtures.wasm, name: lifecycle}}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: stamps}}}
- {type: LogForTesting}
--- # one row runs each hook once
# report ParDo /counters {"finish_bundle":1,"process":1,"setup":1,"start_bundle":1,"teardown":1}
- {type: Create, config: {elements: [{n: 5}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: lifecycle}}}
--- # limits at the top apply to every transform
# exit 1
# says ran past its `timeout` of 50ms
limits: {timeout: 50ms}
pipeline:
  type: chain
  transforms:
    - {type: Create, config: {elements: [{id: 1, act: spin}]}}
    - {type: ParDo, config: {fn: {path: misbehaving.wasm, name: do_fn}, limits: {memory: 8MiB}}}
