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

--- # the web's globals, time zones and async code, beside fields with their names
# prints {"host":"xn--bcher-kva.example","id":"é","token":"aGk_","copy":[1],"tokyo":"1/1/1970, 9:00:00 AM","sum":3}
- {type: Create, config: {elements: [{URL: "https://bücher.example/?id=%C3%A9", Buffer: "hi?"}]}}
- type: MapToFields
  config:
    language: javascript
    fields:
      host: new URL(URL).host
      id: new URL(URL).searchParams.get("id")
      token: Buffer.from(Buffer).toString("base64url")
      copy: structuredClone(new Set([1]))
      tokyo: "new Date(0).toLocaleString('en-US', {timeZone: 'Asia/Tokyo'})"
      sum:
        callable: |
          async function* numbers() { yield 1; yield 2 }
          async function sum() {
            let total = 0
            for await (const n of numbers()) total += n
            return total
          }
- type: LogForTesting

--- # async hooks, and promises that fail only their own rows
# prints {"n":11}
# prints {"n":14}
# prints {"class":"UnsettledPromise","stack":"at pipeline.yaml:11"}
# prints {"class":"UnhandledRejection","stack":"at process (pipeline.yaml:16)"}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}, {n: 4}]}}
  - type: ParDo
    input: Create
    config:
      language: javascript
      error_handling: {output: bad}
      fn:
        callable: |
          class {
            async setup() { this.base = await 10 }
            async *process({n}) {
              yield {n: this.base + n}
              if (n === 2) await new Promise(() => {})
              if (n === 3) Promise.reject(new Error("lost"))
            }
          }
  - {type: MapToFields, input: ParDo.bad, config: {fields: [class, stack]}}
  - {type: LogForTesting, name: A, input: ParDo}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # an async CombineFn
# prints {"n":6}
- {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}]}}
- type: Combine
  config:
    language: javascript
    group_by: []
    combine:
      n:
        fn:
          callable: |
            class {
              async createAccumulator() { return 0 }
              async addInput(sum, n) { return sum + await n }
              async mergeAccumulators(sums) { return sums.reduce((a, b) => a + b) }
              async extractOutput(sum) { return sum }
            }
- type: LogForTesting

--- # under deterministic, equal rows draw equal numbers and others do not
# prints {"n":3}
# prints {"n":1}
- {type: Create, config: {elements: [{n: 1}, {n: 1}, {n: 2}, {n: 1}]}}
- type: MapToFields
  config:
    language: javascript
    append: true
    fields:
      drawn: {expression: "`${n * 0} ${Math.random()}`", deterministic: true}
      id: {expression: "`${n * 0} ${crypto.randomUUID()}`", deterministic: true}
- {type: Combine, config: {group_by: [drawn, id], combine: {n: count}}}
- {type: MapToFields, config: {fields: [n]}}
- type: LogForTesting

--- # processBatch counts each row once, though a sink cannot hold an output
# prints {"n":2}
# report Spoil /counters/seen 3
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}]}}
  - type: ParDo
    name: Spoil
    input: Create
    config:
      language: javascript
      error_handling: {output: bad}
      fn:
        callable: |
          class {
            processBatch(rows) {
              cofferdam.count("seen", rows.length);
              return rows.map(({ n }) => ({ n: n === 2 ? "two" : n }));
            }
          }
  - {type: WriteToParquet, input: Spoil, config: {path: out.parquet, schema: {n: int64}}}
  - {type: MapToFields, name: Why, input: Spoil.bad, config: {fields: {n: element.n}}}
  - {type: LogForTesting, input: Why}

--- # processBatch keeps rows of different times apart, and a bad row costs only itself
# prints {"n":2,"ts":"1970-01-01T00:00:01Z"}
# prints {"n":4,"ts":"1970-01-01T00:00:02Z"}
# prints {"n":8,"ts":"1970-01-01T00:00:01Z"}
# prints {"element":{"n":3,"at":1},"class":"RangeError"}
transforms:
  - {type: Create, config: {elements: [{n: 1, at: 1}, {n: 2, at: 2}, {n: 3, at: 1}, {n: 4, at: 1}]}}
  - {type: AssignTimestamps, input: Create, config: {timestamp: at}}
  - type: ParDo
    input: AssignTimestamps
    config:
      language: javascript
      error_handling: {output: bad}
      fn:
        callable: |
          class {
            processBatch(rows) {
              for (const row of rows) row.n *= 2;
              if (rows.some((row) => row.n === 6)) throw new RangeError("six");
              return rows.map(({ n }) => ({ n }));
            }
          }
  - {type: ExtractWindowingInfo, input: ParDo, config: {fields: {ts: timestamp}}}
  - {type: MapToFields, input: ParDo.bad, config: {fields: [element, class]}}
  - {type: LogForTesting, name: A, input: ExtractWindowingInfo}
  - {type: LogForTesting, name: B, input: MapToFields}
