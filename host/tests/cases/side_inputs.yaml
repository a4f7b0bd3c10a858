--- # a singleton from the main input's own source
# prints {"n":4}
# prints {"n":5}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}]}}
  - {type: CombineGlobally, name: Total, input: Create, config: {fn: sum}}
  - {type: Map, input: Create, config: {fn: {path: fixtures.wasm, name: plus_offset}, side_inputs: {offset: Total}}}
  - {type: LogForTesting, input: Map}
--- # an empty singleton takes the pipeline's default, or the function's
# prints {"n":111}
transforms:
  - {type: Create, name: Nothing, config: {elements: []}}
  - type: chain
    transforms:
      - {type: Create, config: {elements: [{n: 1}]}}
      - {type: Map, config: {fn: {path: fixtures.wasm, name: plus_offset}, side_inputs: {offset: {input: None, default: 10}}}}
      - {type: Map, config: {fn: {path: fixtures.wasm, name: plus_offset_or_100}, side_inputs: {offset: None}}}
      - {type: LogForTesting}
  - {type: Select, name: None, input: Nothing, config: {fields: [n]}}
--- # a singleton of several rows fails the job, not a row
# exit 1
# says Map: cannot load the side input `offset`: `plus_offset` failed in load: it is a singleton
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}]}}
  - {type: Map, input: Create, config: {fn: {path: fixtures.wasm, name: plus_offset}, side_inputs: {offset: Create}, error_handling: {output: bad}}}
  - {type: LogForTesting, input: Map.bad}
--- # a list, in a Filter
# prints {"n":2}
transforms:
  - {type: Create, name: Allowed, config: {elements: [2, 5]}}
  - {type: Create, name: Main, config: {elements: [{n: 1}, {n: 2}]}}
  - {type: Filter, input: Main, config: {keep: {path: fixtures.wasm, name: in_list}, side_inputs: {allowed: Allowed}}}
  - {type: LogForTesting, input: Filter}
--- # a dict from any two fields, and a multimap from named ones
# prints {"k":"a","v":1}
# prints {"k":"z","v":null}
# prints {"k":"a","vs":[1,2]}
# prints {"k":"z","vs":[]}
transforms:
  - {type: Create, name: Pairs, config: {elements: [{name: a, number: 1}]}}
  - {type: Create, name: Wide, config: {elements: [{x: 0, n: 2, name: a}, {x: 0, n: 1, name: a}]}}
  - {type: Create, name: Main, config: {elements: [{k: a}, {k: z}]}}
  - {type: Map, name: One, input: Main, config: {fn: {path: fixtures.wasm, name: look_up}, side_inputs: {table: Pairs}}}
  - {type: Map, name: All, input: Main, config: {fn: {path: fixtures.wasm, name: look_up_all}, side_inputs: {table: {input: Wide, inputs: {key: name, value: n}}}}}
  - {type: LogForTesting, input: One}
  - {type: LogForTesting, input: All}
--- # in a PartitionFn
# prints {"n":9}
transforms:
  - {type: Create, name: Cut, config: {elements: [5]}}
  - {type: Create, name: Main, config: {elements: [{n: 1}, {n: 9}]}}
  - {type: Partition, input: Main, config: {by: {path: fixtures.wasm, name: above_cut}, outputs: 2, side_inputs: {cut: Cut}}}
  - {type: LogForTesting, input: Partition.1}
--- # the main window's last instant picks the side window, and a combine's view has its default in an empty one
# prints {"n":4}
# prints {"n":9}
# prints {"n":24}
# prints {"n":25}
transforms:
  - type: chain
    name: Sums
    transforms:
      - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 13}]}}
      - {type: AssignTimestamps, config: {timestamp: n}}
      - {type: CombineGlobally, windowing: {type: fixed, size: 10s}, config: {fn: sum, as_singleton_view: true}}
  - type: chain
    transforms:
      - {type: Create, config: {elements: [{n: 1}, {n: 25}, {n: 11}, {n: 6}]}}
      - {type: AssignTimestamps, config: {timestamp: n}}
      - {type: Map, windowing: {type: fixed, size: 5s}, config: {fn: {path: fixtures.wasm, name: plus_offset}, side_inputs: {offset: Sums}}}
      - {type: LogForTesting}
--- # in a CombineFn, for each window
# prints {"k":"a","n":2}
# prints {"k":"b","n":4}
# prints {"k":"a","n":230}
transforms:
  - type: chain
    name: Weights
    transforms:
      - {type: Create, config: {elements: [{t: 0, w: 2}, {t: 10, w: 10}]}}
      - {type: AssignTimestamps, config: {timestamp: t}}
      - {type: Select, windowing: {type: fixed, size: 10s}, config: {fields: [w]}}
  - type: chain
    transforms:
      - {type: Create, config: {elements: [{k: a, n: 11}, {k: a, n: 1}, {k: b, n: 2}, {k: a, n: 12}]}}
      - {type: AssignTimestamps, config: {timestamp: n}}
      - {type: CombinePerKey, windowing: {type: fixed, size: 10s}, config: {fn: {path: fixtures.wasm, name: weighted_sum}, side_inputs: {weight: Weights}}}
      - {type: LogForTesting}
--- # a side input that is not given
# exit 2
# says `plus_offset` takes the side input `offset`
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Map, config: {fn: {path: fixtures.wasm, name: plus_offset}}}
--- # a side input that is not taken
# exit 2
# says no function here takes the side input `extra`
# at extra
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Filter, config: {keep: n > 0, side_inputs: {extra: Create}}}
--- # sessions cannot be a side input
# exit 2
# says a side input cannot be in sessions
- {type: Create, config: {elements: [{n: 1}]}}
- {type: AssignTimestamps, config: {timestamp: n}}
- {type: WindowInto, windowing: {type: sessions, gap: 1m}}
- {type: Map, config: {fn: {path: fixtures.wasm, name: plus_offset}, side_inputs: {offset: WindowInto}}}
