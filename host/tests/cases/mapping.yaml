--- # fields, paths and literals
# prints {"id":1,"city":"Oslo","unit":"kg","rate":0.5,"big":true,"spaced":3}
- {type: Create, config: {elements: [{n: 1, home: {city: Oslo}, "a b": 3}]}}
- {type: MapToFields, config: {fields: {id: n, city: home.city, unit: '"kg"', rate: 0.5, big: {expression: n >= 1}, spaced: a b}}}
- {type: LogForTesting}
--- # append and drop
# prints {"a":1,"b":1,"c":2}
- {type: Create, config: {elements: [{a: 1, b: 2, gone: 3}]}}
- {type: MapToFields, config: {append: true, drop: [b, gone], fields: {b: a, c: b}}}
- {type: LogForTesting}
--- # all six comparisons
# prints {"eq":false,"ne":true,"lt":true,"le":true,"gt":false,"ge":false}
# prints {"eq":true,"ne":false,"lt":false,"le":true,"gt":false,"ge":true}
- {type: Create, config: {elements: [{n: 1}, {n: 2}]}}
- {type: MapToFields, config: {fields: {eq: n == 2.0, ne: n != 2, lt: n < 2, le: n <= 2, gt: n > 2, ge: n>=2}}}
- {type: LogForTesting}
--- # a sign inside quotes is text, and null can be tested for
# prints {"s":"a<b"}
- {type: Create, config: {elements: [{s: a<b}, {s: c}, {s: null}]}}
- {type: Filter, config: {keep: s != null}}
- {type: Filter, config: {keep: '"a<b" == s'}}
- {type: LogForTesting}
--- # null has no order
# exit 1
# says a row failed (invalid): `>` cannot compare null with 1
- {type: Create, config: {elements: [{n: 2}, {n: null}]}}
- {type: Filter, config: {keep: n > 1}}
--- # a bare field name works in any language
# prints {"m":1}
- {type: Create, config: {elements: [{n: 1}]}}
- {type: MapToFields, config: {language: python, fields: {m: n}}}
- {type: LogForTesting}
--- # Partition sends unlisted names to unknown_output
# prints {"to":"z"}
# prints {"to":null}
# report Partition /rows_out 3
transforms:
  - {type: Create, config: {elements: [{to: a}, {to: z}, {to: null}]}}
  - {type: Partition, input: Create, config: {by: to, outputs: [a, b], unknown_output: other}}
  - {type: LogForTesting, input: Partition.other}
--- # an unlisted name is otherwise a row error
# exit 1
# says there is no output "z"
- {type: Create, config: {elements: [{to: z}]}}
- {type: Partition, config: {by: to, outputs: [a, b]}}
--- # an index outside the outputs is a row error
# prints {"n":4}
# prints {"n":-1,"msg":"the partition index -1 is outside [0, 3)"}
transforms:
  - {type: Create, config: {elements: [{n: 3}, {n: 4}, {n: -1}]}}
  - {type: Partition, input: Create, config: {by: {path: fixtures.wasm, name: n_mod}, outputs: 3, error_handling: {output: bad}}}
  - {type: LogForTesting, input: Partition.1}
  - {type: chain, input: Partition.bad, transforms: [{type: MapToFields, config: {fields: {n: element.n, msg: msg}}}, {type: LogForTesting}]}
--- # open rows are looked up at run time
# file in.json "{\"n\":1,\"deep\":{\"x\":\"a\"},\"gone\":0}\n{\"n\":2.0,\"other\":[1]}\n{\"n\":3}\n"
# prints {"n":1,"deep":{"x":"a"},"x":"a"}
# prints {"n":2.0,"other":[1],"x":null}
- {type: ReadFromJson, config: {path: in.json, schema: any}}
- {type: Filter, config: {keep: n < 3}}
- {type: MapToFields, config: {append: true, drop: gone, fields: {x: deep.x}}}
- {type: LogForTesting}
--- # maps are equal whatever their order
# prints {"same":true}
# file in.json "{\"a\":{\"x\":1,\"y\":2},\"b\":{\"y\":2,\"x\":1}}\n"
- {type: ReadFromJson, config: {path: in.json, schema: any}}
- {type: MapToFields, config: {fields: {same: a == b}}}
- {type: LogForTesting}
