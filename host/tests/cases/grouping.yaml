--- # GroupByKey gathers the other fields, or one value
# prints {"k":"a","values":[{"n":1},{"n":1}]}
# prints {"k":null,"values":[{"n":2}]}
# prints {"n":1,"values":["a","a"]}
# prints {"n":2,"values":[null]}
transforms:
  - {type: Create, config: {elements: [{k: a, n: 1}, {k: a, n: 1}, {n: 2}]}}
  - {type: GroupByKey, name: Rows, input: Create}
  - {type: GroupByKey, name: Values, input: Create, config: {key: n, value: k}}
  - {type: LogForTesting, input: Rows}
  - {type: LogForTesting, input: Values}
--- # GroupBy takes computed keys, and gives whole rows or aggregates
# prints {"even":true,"values":[{"n":2}]}
# prints {"even":false,"values":[{"n":1},{"n":1}]}
# prints {"big":true,"total":2,"n":2}
# prints {"big":false,"total":2,"n":1}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 1}, {n: 2}]}}
  - {type: GroupBy, name: Rows, input: Create, config: {key: {even: {path: fixtures.wasm, name: is_even}}}}
  - {type: GroupBy, name: Totals, input: Create, config: {key: {big: n > 1}, aggregate_field: [{field: n, fn: sum, dest: total}, {field: n, fn: max}]}}
  - {type: LogForTesting, input: Rows}
  - {type: LogForTesting, input: Totals}
--- # a row whose key cannot be computed is a dead letter
# prints {"id":1,"n":1}
# report GroupBy /dead {"trap":1}
type: chain
transforms:
  - {type: Create, config: {elements: [{id: 1, act: fine}, {id: 2, act: panic}]}}
  - {type: GroupBy, config: {key: {id: {path: misbehaving.wasm, name: map_fn}}, aggregate_field: {field: act, fn: count, dest: n}, error_handling: {output: bad}}}
  - {type: LogForTesting}
extra_transforms:
  - {type: WriteToJson, input: GroupBy.bad, config: {path: dead}}
--- # and so it is in GroupByKey
# prints {"id":1,"values":["fine"]}
# report GroupByKey /dead {"trap":1}
type: chain
transforms:
  - {type: Create, config: {elements: [{id: 1, act: fine}, {id: 2, act: panic}]}}
  - {type: GroupByKey, config: {key: {id: {path: misbehaving.wasm, name: map_fn}}, value: act, error_handling: {output: bad}}}
  - {type: LogForTesting}
extra_transforms:
  - {type: WriteToJson, input: GroupByKey.bad, config: {path: dead}}
--- # CoGroupByKey gives a list for each input
# prints {"k":1,"a":[{"x":"p"},{"x":"p"}],"b":[{"y":true}]}
# prints {"k":2,"a":[],"b":[{"y":false}]}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, x: p}, {k: 1, x: p}]}}
  - {type: Create, name: B, config: {elements: [{y: true, k: 1}, {y: false, k: 2}]}}
  - {type: CoGroupByKey, input: {a: A, b: B}, config: {key: k}}
  - {type: LogForTesting, input: CoGroupByKey}
--- # all four joins, in which a null key matches nothing
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, a: p}, {k: 1, a: q}, {k: 2, a: r}, {a: s}]}}
  - {type: Create, name: B, config: {elements: [{k: 1, b: x}, {k: 1, b: y}, {k: 3, b: z}, {b: w}]}}
  {% set both = "{a: p, b: x}, {a: p, b: y}, {a: q, b: x}, {a: q, b: y}" %}
  {% for kind, lone in [["inner", ""], ["left", "{a: r}, {a: s}"], ["right", "{b: z}, {b: w}"], ["outer", "{a: r}, {a: s}, {b: z}, {b: w}"]] %}
  - {type: Join, name: {{ kind }}, input: {A: A, B: B}, config: {type: {{ kind }}, equalities: k, fields: {A: [a], B: [b]} } }
  - {type: AssertEqual, input: {{ kind }}, config: {elements: [{{ both }}, {{ lone }}]} }
  {% endfor %}
--- # three inputs, some of them outer, with names that clash
# prints {"name":"p","id":1.0,"c":7,"c0":7,"v":"x"}
# prints {"name":"q","id":2.0,"c":8,"c0":null,"v":null}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, a: p}, {k: 2, a: q}, {k: 4, a: r}]}}
  - {type: Create, name: B, config: {elements: [{id: 1.0, c: 7}, {id: 2.0, c: 8}, {id: 2.5, c: 9}]}}
  - {type: Create, name: C, config: {elements: [{c: 7, v: x}]}}
  - {type: Join, input: {A: A, B: B, C: C}, config: {type: {outer: [B]}, equalities: [{A: k, B: id}, {B: c, C: c}], fields: {A: {name: a}}}}
  - {type: Filter, input: Join, config: {keep: name != null}}
  - {type: LogForTesting, input: Filter}
--- # a join matches only within a window
# prints {"t":1,"u":2}
transforms:
  - {type: Create, config: {elements: [{k: a, t: 1}, {k: a, t: 2}, {k: a, t: 12}]}}
  - {type: AssignTimestamps, name: T, input: Create, config: {timestamp: t}}
  - {type: Filter, name: A, input: T, config: {keep: t == 1}}
  - {type: Filter, name: B, input: T, config: {keep: t != 1}}
  - {type: Join, input: {A: A, B: B}, windowing: {type: fixed, size: 10s}, config: {equalities: k, fields: {A: [t], B: {u: t}}}}
  - {type: LogForTesting, input: Join}
--- # join keys that can never be equal
# exit 2
# says `A.k` is int64 and `B.k` is string, so they are never equal
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1}]}}
  - {type: Create, name: B, config: {elements: [{k: "1"}]}}
  - {type: Join, input: {A: A, B: B}, config: {equalities: k}}
--- # fanout, as a number or a function, changes no result
transforms:
  - type: Create
    config:
      elements: [{% for n in range(200) %}{k: hot, n: {{ n }} }, {% endfor %}{k: cold, n: 1}]
  - {type: AssignTimestamps, input: Create, config: {timestamp: n}}
  - {type: CombinePerKey, name: A, input: Create, config: {fn: {path: fixtures.wasm, name: checked_sum}, hot_key_fanout: 3}}
  - {type: CombinePerKey, name: B, input: AssignTimestamps, windowing: {type: sessions, gap: 2}, config: {key: k, value: n, fn: sum, hot_key_fanout: {path: fixtures.wasm, name: fanout_of}}}
  - {type: CombineGlobally, name: C, input: Create, config: {value: n, fn: mean, fanout: 5}}
  - {type: AssertEqual, input: A, config: {elements: [{k: hot, n: 19900}, {k: cold, n: 1}]}}
  - {type: AssertEqual, input: B, config: {elements: [{k: hot, n: 19900}, {k: cold, n: 1}]}}
  - {type: AssertEqual, input: C, config: {elements: [{n: {{ 19901 / 201 }} }]} }
--- # CombineGlobally of nothing gives the default, unless it is without defaults
# prints sum {"n":0}
# prints count {"n":0}
# prints function {"n":0}
transforms:
  - {type: chain, name: Nothing, transforms: [{type: Create, config: {elements: [{n: 1}]}}, {type: Filter, config: {keep: n > 1}}]}
  - {type: chain, input: Nothing, transforms: [{type: CombineGlobally, config: {fn: sum}}, {type: LogForTesting, config: {prefix: "sum "}}]}
  - {type: chain, input: Nothing, transforms: [{type: CombineGlobally, config: {fn: count}}, {type: LogForTesting, config: {prefix: "count "}}]}
  - {type: chain, input: Nothing, transforms: [{type: CombineGlobally, config: {fn: {path: fixtures.wasm, name: checked_sum}}}, {type: LogForTesting, config: {prefix: "function "}}]}
  - {type: chain, input: Nothing, transforms: [{type: CombineGlobally, config: {fn: sum, without_defaults: true}}, {type: LogForTesting}]}
--- # other windows need without_defaults
# exit 2
# says set `without_defaults: true`
- {type: Create, config: {elements: [1]}}
- {type: AssignTimestamps, config: {timestamp: element}}
- {type: CombineGlobally, windowing: {type: fixed, size: 1m}, config: {fn: sum}}
--- # CombineValues works in each row, and a bad item costs its row
# prints {"k":"a","values":3}
# prints {"k":"empty","values":0}
# prints {"k":"z","values":5}
# report CombineValues /dead {"error":2,"invalid":1}
type: chain
transforms:
  - type: Create
    config:
      elements: [{k: a, values: [1, 2]}, {k: hole, values: [1, null]}, {k: empty, values: []}, {k: negative, values: [1, -1]}, {k: unlucky, values: [13]}, {k: z, values: [5]}]
  - {type: CombineValues, config: {fn: {path: fixtures.wasm, name: checked_sum}, error_handling: {output: bad}}}
  - {type: LogForTesting}
extra_transforms:
  - {type: WriteToJson, input: CombineValues.bad, config: {path: dead}}
--- # CombineValues follows GroupByKey
# prints {"k":"a","values":1.5}
- {type: Create, config: {elements: [{k: a, n: 1, x: p}, {k: a, n: 2, x: q}]}}
- {type: GroupByKey, config: {key: k}}
- {type: CombineValues, config: {value: n, fn: mean}}
- {type: LogForTesting}
--- # CombineValues takes an item of type any whole, even a map
# prints {"values":[{"a":1},2]}
- {type: Create, config: {elements: [{values: [{a: 1}, 2]}]}}
- {type: CombineValues, config: {fn: group}}
- {type: LogForTesting}
--- # an outer join matches on a shared key that its first input lacks
# prints {"a":1,"b":null,"c":null}
# prints {"a":null,"b":9,"c":9}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1}]}}
  - {type: Create, name: B, config: {elements: [{k: 9}]}}
  - {type: Join, input: {A: A, B: B, C: B}, config: {type: outer, equalities: k, fields: {A: {a: k}, B: {b: k}, C: {c: k}}}}
  - {type: LogForTesting, input: Join}
