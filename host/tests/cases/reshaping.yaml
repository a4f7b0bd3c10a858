--- # Select takes a list of fields
# prints {"b":2,"a":1}
- {type: Create, config: {elements: [{a: 1, b: 2, c: 3}]}}
- {type: Select, config: {fields: [b, a]}}
- {type: LogForTesting}
--- # Explode gives every combination, or pairs by position
transforms:
  - {type: Create, config: {elements: [{id: 1, a: [1, 2], b: [x, y, z]}, {id: 2, a: [], b: [x]}, {id: 3, b: null}]}}
  - {type: Explode, name: One, input: Create, config: {fields: a}}
  - {type: Explode, name: Product, input: Create, config: {fields: [a, b], cross_product: true}}
  - {type: Explode, name: Zipped, input: Create, config: {fields: [a, b], cross_product: false}}
  - {type: AssertEqual, input: One, config: {elements: [{id: 1, a: 1, b: [x, y, z]}, {id: 1, a: 2, b: [x, y, z]}]}}
  - {type: AssertEqual, input: Product, config: {elements: [{id: 1, a: 1, b: x}, {id: 1, a: 1, b: y}, {id: 1, a: 1, b: z}, {id: 1, a: 2, b: x}, {id: 1, a: 2, b: y}, {id: 1, a: 2, b: z}]}}
  - {type: AssertEqual, input: Zipped, config: {elements: [{id: 1, a: 1, b: x}, {id: 1, a: 2, b: y}, {id: 1, b: z}, {id: 2, b: x}]}}
--- # exploding what is no list is a row error
# file in.json "{\"a\":[1,\"x\"],\"id\":1}\n{\"a\":5}\n"
# prints {"a":1,"id":1}
# prints {"a":"x","id":1}
# report Explode /dead {"invalid":1}
type: chain
transforms:
  - {type: ReadFromJson, config: {path: in.json, schema: any}}
  - {type: Explode, config: {fields: a, error_handling: {output: bad}}}
  - {type: LogForTesting}
extra_transforms:
  - {type: WriteToJson, input: Explode.bad, config: {path: dead}}
--- # FlattenWith stands in a chain
# prints {"element":1}
# prints {"element":2}
transforms:
  - {type: Create, name: More, config: {elements: [2]}}
  - {type: chain, transforms: [{type: Create, config: {elements: [1]}}, {type: FlattenWith, config: {others: [More]}}, {type: LogForTesting}]}
--- # Reshuffle and Repartition keep rows, times and windows
# prints {"k":"a","t":1,"timestamp":"1970-01-01T00:00:01Z","window_string":"[0.0, 10.0)"}
# prints {"k":null,"t":12,"timestamp":"1970-01-01T00:00:12Z","window_string":"[10.0, 20.0)"}
- {type: Create, config: {elements: [{k: a, t: 1}, {t: 12}]}}
- {type: AssignTimestamps, config: {timestamp: t}}
- {type: Reshuffle, windowing: {type: fixed, size: 10s}}
- {type: Reshuffle, config: {num_buckets: 2}}
- {type: Repartition}
- {type: Repartition, config: {type: keyed, key: k, num_partitions: 5}}
- {type: ExtractWindowingInfo, config: {fields: [timestamp, window_string]}}
- {type: LogForTesting}
--- # a single partition, and equal keys, reach one instance
# report Single /counters/setup 1
# report Keyed /counters/setup 1
transforms:
  - {type: chain, name: Spread, transforms: [{type: Create, config: {elements: [{k: 1, n: 1}, {k: 1.0, n: 2}, {k: 1, n: 3}, {k: 1, n: 4}]}}, {type: Reshuffle}]}
  - {type: Repartition, name: A, input: Spread, config: {type: single, num_partitions: 4}}
  - {type: Repartition, name: B, input: Spread, config: {type: keyed, key: k, num_partitions: 4}}
  - {type: ParDo, name: Single, input: A, config: {fn: {path: fixtures.wasm, name: lifecycle}}}
  - {type: ParDo, name: Keyed, input: B, config: {fn: {path: fixtures.wasm, name: lifecycle}}}
--- # a keyed partition needs a key
# exit 2
# says Repartition needs the key `key`
- {type: Create, config: {elements: [{user: a}]}}
- {type: Repartition, config: {type: keyed}}
--- # its key must be a field
# exit 2
# says there is no field `usr`
# at usr
- {type: Create, config: {elements: [{user: a}]}}
- {type: Repartition, config: {type: keyed, key: usr}}
--- # ValidateWithSchema checks types and constraints
# prints {"name":"ab","age":3}
# prints {"name":"ab","age":null}
# prints {"msg":"field `age`: must be >=0, but got -1"}
# prints {"msg":"missing properties 'name'"}
# prints {"msg":"field `name`: 'A1' does not match pattern '^[a-z]+$'"}
transforms:
  - {type: Create, config: {elements: [{name: ab, age: 3}, {name: ab}, {name: ab, age: -1}, {age: 1}, {name: A1}]}}
  - type: ValidateWithSchema
    input: Create
    config:
      schema: {type: object, properties: {name: {type: string, pattern: "^[a-z]+$"}, age: {type: integer, minimum: 0}}, required: [name]}
      error_handling: {output: bad}
  - {type: LogForTesting, input: ValidateWithSchema}
  - {type: chain, input: ValidateWithSchema.bad, transforms: [{type: Select, config: {fields: [msg]}}, {type: LogForTesting}]}
--- # a schema cannot load a file
# file other.json "{}"
# exit 2
# says this is not a valid JSON Schema
- {type: Impulse}
- {type: ValidateWithSchema, config: {schema: {$ref: "file:///proc/self/cwd/other.json"}}}
