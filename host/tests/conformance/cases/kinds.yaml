# DoFn, CombineFn and PartitionFn.

lines: &lines
  schema: {text: string}
  rows: [{text: a tea for two}, {text: ""}, {text: "  né  é "}, {text: to}]

cases:
  - name: tagged outputs, an argument and a counter
    <<: *lines
    transforms:
      - {type: ParDo, name: Fn, input: Rows, config: {fn: {path: sdk.wasm, name: split_words, args: {min_length: 3}}}}
    outputs:
      Fn: [{word: tea}, {word: for}, {word: two}, {word: né}]
      Fn.short: [{word: a}, {word: é}, {word: to}]
    counters: {words: 7}

  - name: an empty main output
    <<: *lines
    transforms:
      - {type: ParDo, name: Fn, input: Rows, config: {fn: {path: sdk.wasm, name: split_words, args: {min_length: 9}}}}
    outputs:
      Fn: []
      Fn.short: [{word: a}, {word: tea}, {word: for}, {word: two}, {word: né}, {word: é}, {word: to}]
    counters: {words: 7}

  - name: each output has its own row's time
    schema: {text: string, at: int64}
    rows: [{text: a tea, at: 1}, {text: "", at: 2}, {text: for two to, at: 3}]
    transforms:
      - {type: AssignTimestamps, name: Timed, input: Rows, config: {timestamp: at}}
      - {type: ParDo, name: Fn, input: Timed, config: {fn: {path: sdk.wasm, name: split_words, args: {min_length: 3}}}}
      - {type: ExtractWindowingInfo, name: Times, input: [Fn, Fn.short], config: {fields: [timestamp]}}
    outputs:
      Times:
        - {word: a, timestamp: "1970-01-01T00:00:01Z"}
        - {word: tea, timestamp: "1970-01-01T00:00:01Z"}
        - {word: for, timestamp: "1970-01-01T00:00:03Z"}
        - {word: two, timestamp: "1970-01-01T00:00:03Z"}
        - {word: to, timestamp: "1970-01-01T00:00:03Z"}
    counters: {words: 5}

  - name: a missing argument stops the job before it starts
    <<: *lines
    transforms:
      - {type: ParDo, name: Fn, input: Rows, config: {fn: {path: sdk.wasm, name: split_words}}}
    refusal: min_length

  - name: an unknown argument stops the job before it starts
    <<: *lines
    transforms:
      - type: ParDo
        name: Fn
        input: Rows
        config: {fn: {path: sdk.wasm, name: split_words, args: {min_length: 1, max_length: 2}}}
    refusal: max_length

  - name: a combine, whose bad value joins no group
    schema: {key: string, x: float64}
    rows:
      - {key: a, x: 1.0}
      - {key: b, x: 0.25}
      - {key: a, x: -1.5}
      - {key: c, x: -2.5}
      - {key: a, x: 2.0}
      - {key: d, x: Infinity}
      - {key: a, x: 4.0}
      - {key: a, x: 8.0}
    transforms:
      - type: Combine
        name: Fn
        input: Rows
        config:
          group_by: key
          combine: {mean: {value: x, fn: {path: sdk.wasm, name: mean}}}
          error_handling: {output: bad}
    outputs:
      Fn: [{key: a, mean: 3.75}, {key: b, mean: 0.25}, {key: d, mean: Infinity}]
    dead:
      - {element: {key: a, x: -1.5}, kind: error, msg: negative}
      - {element: {key: c, x: -2.5}, kind: error, msg: negative}

  - name: a combine's accumulators merge from one pane to the next
    transforms:
      - type: TestStream
        config:
          events:
            - {elements: [{key: a, x: 1.0}, {key: a, x: 2.0}], timestamp: 1}
            - {elements: [{key: a, x: 6.0}], timestamp: 2}
      - type: Combine
        name: Fn
        input: TestStream
        windowing: {type: global, trigger: Always, accumulation_mode: accumulating}
        config:
          group_by: key
          combine: {mean: {value: x, fn: {path: sdk.wasm, name: mean}}}
    outputs:
      Fn: [{key: a, mean: 1.5}, {key: a, mean: 3.0}]

  - name: a partition
    schema: {id: int64, note: string}
    rows: [{id: 0}, {id: 1, note: kept}, {id: 4}, {id: -1}, {id: 9007199254740993}]
    transforms:
      - {type: Partition, name: Fn, input: Rows, config: {by: {path: sdk.wasm, name: by_remainder}, outputs: 4}}
    outputs:
      Fn.0: [{id: 0}, {id: 4}]
      Fn.1: [{id: 1, note: kept}, {id: 9007199254740993}]
      Fn.2: []
      Fn.3: [{id: -1}]
