--- # Sort orders by each field in turn, with nulls last either way
# ordered output
# prints {"k":"a","n":10}
# prints {"k":"a","n":2}
# prints {"k":"a","n":null}
# prints {"k":"b","n":1}
# prints {"k":null,"n":5}
- {type: Create, config: {elements: [{k: b, n: 1}, {k: a, n: null}, {k: null, n: 5}, {k: a, n: 2}, {k: a, n: 10}]}}
- {type: Sort, config: {by: [k, {field: n, descending: true}]}}
- {type: LogForTesting}
--- # reverse turns the fields that do not say, and ties go by the other fields
# ordered output
# prints {"k":null,"n":1,"tag":"x","place":1}
# prints {"k":"b","n":1,"tag":"x","place":2}
# prints {"k":"b","n":1,"tag":"y","place":3}
# prints {"k":"b","n":2,"tag":"a","place":4}
# prints {"k":"a","n":1,"tag":"x","place":5}
- {type: Create, config: {elements: [{k: b, n: 2, tag: a}, {k: b, n: 1, tag: "y"}, {k: a, n: 1, tag: x}, {k: b, n: 1, tag: x}, {k: null, n: 1, tag: x}]}}
- {type: Sort, config: {by: [{field: k, nulls_first: true}, {field: n, descending: false}], reverse: true, rank: place}}
- {type: LogForTesting}
--- # values of type any go by kind, and numbers by their exact value
# ordered output
# file in.json "{\"v\":\"a\"}\n{\"v\":9007199254740993}\n{\"v\":null}\n{\"v\":-1.5}\n{\"v\":[1,2]}\n{\"v\":true}\n{\"v\":9007199254740992}\n{\"v\":[1]}\n{\"v\":2}\n"
# prints {"v":true}
# prints {"v":-1.5}
# prints {"v":2}
# prints {"v":9007199254740992}
# prints {"v":9007199254740993}
# prints {"v":"a"}
# prints {"v":[1]}
# prints {"v":[1,2]}
# prints {"v":null}
- {type: ReadFromJson, config: {path: in.json}}
- {type: Sort, config: {by: v}}
- {type: LogForTesting}
--- # a column of numbers in a CSV file is not ordered as text
# ordered output
# file in.csv "n\n851\n99\n7\n"
# wrote out.csv "n\n7\n99\n851\n"
- {type: ReadFromCsv, config: {path: in.csv}}
- {type: Sort, config: {by: n}}
- {type: WriteToCsv, config: {path: out.csv}}
--- # rows stay in order through a function, though some of them fail or are slow
# ordered output
# prints {"element":1}
# prints {"element":3}
# prints {"element":5}
# prints {"element":6}
# report ParDo /dead {"timeout":1,"trap":1}
transforms:
  - {type: Create, config: {elements: [{id: 6, act: fine}, {id: 4, act: spin}, {id: 3, act: fine}, {id: 2, act: panic}, {id: 5, act: fine}, {id: 1, act: fine}]}}
  - {type: Sort, input: Create, config: {by: id}}
  - {type: ParDo, input: Sort, config: {fn: {path: misbehaving.wasm, name: map_fn}, error_handling: {output: bad, timeout: 0.05}}}
  - {type: LogForTesting, input: ParDo}
  - {type: WriteToJson, input: ParDo.bad, config: {path: dead}}
--- # rows stay in order while they wait for a side input that is made from them
# ordered output
# prints {"n":17}
# prints {"n":18}
# prints {"n":19}
transforms:
  - {type: Create, config: {elements: [{n: 3}, {n: 5}, {n: 1}, {n: 4}, {n: 2}]}}
  - {type: Sort, input: Create, config: {by: n}}
  - {type: CombineGlobally, name: Total, input: Sort, config: {fn: sum}}
  - {type: Map, input: Sort, config: {fn: {path: fixtures.wasm, name: plus_offset}, side_inputs: {offset: Total}}}
  - {type: Limit, input: Map, config: {n: 3, offset: 1}}
  - {type: LogForTesting, input: Limit}
--- # a Sort that only Limits read keeps only the rows that they need
# ordered output
# prints {"n":4}
# prints {"n":3}
# report Sort /rows_out 3
- {type: Create, config: {elements: [{n: 3}, {n: 5}, {n: 1}, {n: 4}, {n: 2}]}}
- {type: Sort, config: {by: n, reverse: true}}
- {type: Limit, config: {n: 2, offset: 1}}
- {type: LogForTesting}
--- # a Sort that another transform reads too gives it all the rows
# prints first {"n":1}
# prints {"n":1}
# prints {"n":2}
transforms:
  - {type: Create, config: {elements: [{n: 2}, {n: 1}]}}
  - {type: Sort, input: Create, config: {by: n}}
  - {type: Limit, input: Sort, config: {n: 1}}
  - {type: LogForTesting, input: Limit, config: {prefix: "first "}}
  - {type: LogForTesting, input: Sort}
--- # a Limit of rows in no order always keeps the same ones
# ordered output
# prints {"k":"a","n":2}
# prints {"k":"a","n":3}
- {type: Create, config: {elements: [{k: b, n: 1}, {k: a, n: 3}, {k: c, n: 0}, {k: a, n: 2}]}}
- {type: Limit, config: {n: 2}}
- {type: LogForTesting}
--- # a Limit of no rows
# report Limit /rows_in 2
# report LogForTesting /rows_in 0
- {type: Create, config: {elements: [1, 2]}}
- {type: Limit, config: {n: 0}}
- {type: LogForTesting}
--- # Top keeps each key's greatest rows, and a null is never among them before a value
# prints {"shop":{"city":"Oslo"},"n":7,"place":1}
# prints {"shop":{"city":"Oslo"},"n":5,"place":2}
# prints {"shop":{"city":"Rome"},"n":1,"place":1}
- type: Create
  config:
    elements: [{shop: {city: Oslo}, n: 5}, {shop: {city: Oslo}, n: null}, {shop: {city: Rome}, n: 1}, {shop: {city: Oslo}, n: 7}, {shop: {city: Oslo}, n: 2}]
- {type: Top, config: {n: 2, by: n, group_by: shop.city, rank: place}}
- {type: LogForTesting}
--- # a stream is sorted in each window as it closes, and its late rows are kept
# ordered output
# prints {"t":3,"n":1}
# prints {"t":1,"n":9}
# prints {"t":12,"n":0}
# prints {"t":11,"n":5}
# prints {"t":25,"n":2}
# wrote late "{\"t\":2,\"n\":4}\n"
transforms:
  - type: TestStream
    config:
      timestamp_field: t
      events: [{elements: [{t: 1, n: 9}, {t: 11, n: 5}]}, {elements: [{t: 25, n: 2}, {t: 3, n: 1}]}, {watermark: 10}, {elements: [{t: 12, n: 0}, {t: 2, n: 4}]}]
  - {type: Sort, input: TestStream, windowing: {type: fixed, size: 10}, config: {by: n, late_output: late}}
  - {type: LogForTesting, input: Sort}
  - {type: WriteToJson, input: Sort.late, config: {path: late}}
--- # a Limit counts in each window
# prints {"element":3,"window_string":"[0.0, 10.0)"}
# prints {"element":12,"window_string":"[10.0, 20.0)"}
- {type: TestStream, config: {timestamp_field: element, events: [{elements: [1, 11, 3]}, {watermark: 10}, {elements: [12]}]}}
- {type: Sort, windowing: {type: fixed, size: 10}, config: {by: element, reverse: true}}
- {type: ExtractWindowingInfo, config: {fields: [window_string]}}
- {type: Limit, config: {n: 1}}
- {type: LogForTesting}
--- # Top follows triggers
# ordered output
# prints {"element":2}
# prints {"element":5}
- {type: TestStream, config: {timestamp_field: element, events: [{elements: [1, 2]}, {elements: [5, 3]}]}}
- type: Top
  windowing: {type: global, accumulation_mode: accumulating, trigger: {type: Repeatedly, underlying: {type: AfterCount, count: 2}}}
  config: {n: 1, by: element}
- {type: LogForTesting}
--- # Top works in each session
# prints {"k":"a","t":4}
# prints {"k":"a","t":20}
# prints {"k":"b","t":2}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{k: a, t: 1}, {k: b, t: 2}, {k: a, t: 20}]}, {elements: [{k: a, t: 4}]}]}}
- {type: Top, windowing: {type: sessions, gap: 5}, config: {n: 1, by: t, group_by: k}}
- {type: LogForTesting}
--- # a stream's global window cannot be sorted
# exit 2
# says a stream's global window never closes
- {type: TestStream, config: {timestamp_field: element, events: [{elements: [1]}]}}
- {type: Sort, config: {by: element}}
- {type: LogForTesting}
--- # a direction in a field's name gets the way to write it
# exit 2
# says there is no field `n desc`
# says write `{field: NAME, descending: true}`
# at n desc
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sort, config: {by: n desc}}
--- # a rank cannot replace a field
# exit 2
# says the rows already have a field `n`
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Top, config: {n: 1, by: n, rank: n}}
--- # Distinct gives each row once, nulls included
# prints {"k":"a","n":1}
# prints {"k":"a","n":null}
# prints {"k":"b","n":1}
- {type: Create, config: {elements: [{k: a, n: 1}, {k: a, n: null}, {k: b, n: 1}, {k: a, n: 1}, {k: a, n: null}]}}
- {type: Distinct}
- {type: LogForTesting}
--- # Distinct with a key always keeps the same row of each
# prints {"k":"a","n":1}
# prints {"k":"b","n":3}
- {type: Create, config: {elements: [{k: a, n: 2}, {k: b, n: 3}, {k: a, n: 1}]}}
- {type: Distinct, config: {key: k}}
- {type: LogForTesting}
--- # under a trigger, Distinct gives a row only in its first pane
# prints {"element":1}
# prints {"element":2}
- {type: TestStream, config: {timestamp_field: element, events: [{elements: [1]}, {elements: [1, 2]}, {elements: [2]}]}}
- type: Distinct
  windowing: {type: fixed, size: 10, accumulation_mode: discarding, trigger: {type: Repeatedly, underlying: {type: AfterCount, count: 1}}}
- {type: LogForTesting}
--- # count_distinct, median and quantile skip nulls
# prints {"k":"a","kinds":3,"middle":1.5,"high":4.0,"top":10.0}
# prints {"k":"b","kinds":0,"middle":null,"high":null,"top":null}
- {type: Create, config: {elements: [{k: a, n: 1}, {k: a, n: 10}, {k: b, n: null}, {k: a, n: null}, {k: a, n: 2}, {k: a, n: 1}]}}
- type: Combine
  config:
    group_by: k
    combine:
      kinds: {value: n, fn: count_distinct}
      middle: {value: n, fn: median}
      high: {value: n, fn: {type: quantile, config: {q: 0.75}}}
      top: {value: n, fn: {type: quantile, config: {q: 1}}}
- {type: LogForTesting}
--- # a quantile needs a q between 0 and 1
# exit 2
# says a number from 0 to 1
# at 90
- {type: Create, config: {elements: [1]}}
- {type: CombineGlobally, config: {fn: {type: quantile, config: {q: 90}}}}
--- # latest goes by event time, and then by value
# prints {"k":"a","v":"x"}
# prints {"k":"b","v":"q"}
- type: TestStream
  config:
    timestamp_field: t
    events: [{elements: [{k: a, t: 5, v: x}, {k: b, t: 1, v: q}]}, {elements: [{k: a, t: 2, v: z}, {k: a, t: 7, v: null}, {k: b, t: 1, v: p}]}]
- {type: Combine, windowing: {type: fixed, size: 10}, config: {group_by: k, combine: {v: latest}}}
- {type: LogForTesting}
--- # latest needs times
# exit 2
# says `latest` needs event times, and these rows have none
# at latest
- {type: Create, config: {elements: [1]}}
- {type: CombineGlobally, config: {fn: latest}}
