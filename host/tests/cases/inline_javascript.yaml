--- # expressions, callables and scripts
# file lib.js "function shout(row, args) { return row.user.toUpperCase() + args.end; }\n"
# prints {"half":1.5,"pair":{"a":"x","b":[3]},"loud":"X!"}
- {type: Create, config: {elements: [{user: x, n: 3}, {user: "", n: 4}]}}
- {type: Filter, config: {language: javascript, keep: user}}
- type: MapToFields
  config:
    language: javascript
    fields:
      half: n / 2
      pair:
        callable: "function pair(row) { return {a: row.user, b: [row.n]} }"
        output_type: {type: object, properties: {a: {type: string}, b: {type: array, items: {type: integer}}}}
      loud: {path: lib.js, name: shout, args: {end: "!"}}
- type: LogForTesting

--- # a dead letter has the class, and the line in the pipeline
# prints {"stack":"at pipeline.yaml:13","class":"RangeError"}
# prints {"n":2}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}]}}
  - type: Partition
    input: Create
    config:
      language: javascript
      error_handling: {output: bad}
      outputs: [even]
      by:
        callable: |
          (row) => {
            if (row.n % 2) throw new RangeError("odd");
            return "even";
          }
  - {type: MapToFields, input: Partition.bad, config: {fields: [stack, class]}}
  - {type: LogForTesting, name: A, input: Partition.even}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # a DoFn, a tuple, windows and a combine
# prints {"n":[2,4],"window_end":"1970-01-01T00:00:10Z"}
- {type: Create, config: {elements: [{a: 1, b: 2}]}}
- {type: FlatMapTuple, config: {language: javascript, fn: {callable: "(x, y) => [{n: x}, {n: y}]"}}}
- {type: ParDo, config: {language: javascript, fn: {callable: "class { *process(row) { yield {n: row.n * 2} } }"}}}
- {type: AssignTimestamps, config: {language: javascript, timestamp: n + 1}}
- type: WindowInto
  config: {language: javascript}
  windowing: {type: custom, fn: "[{start: new Date(0), end: new Date(10000)}]"}
- type: Combine
  config: {language: javascript, group_by: [], combine: {n: {value: n + 0, fn: {expression: values.toSorted()}}}}
- {type: ExtractWindowingInfo, config: {fields: [window_end]}}
- type: LogForTesting

--- # a syntax error in a folded block
# exit 2
# says unexpected token
# at return
- {type: Create, config: {elements: [{n: 1}]}}
- type: Filter
  config:
    language: javascript
    keep:
      callable: >
        function keep(row)
        {
          return row.n +* 2;
        }
