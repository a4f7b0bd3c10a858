--- # transforms may come in any order, and a type stands for a name
# prints {"n":2}
transforms:
  - {type: LogForTesting, input: Filter}
  - {type: Filter, input: Numbers, config: {keep: n > 1}}
  - {type: Create, name: Numbers, config: {elements: [{n: 1}, {n: 2}]}, resource_hints: {min_ram: 1GB}}
--- # source, sink and options
# prints {"element":1}
pipeline:
  type: chain
  source: {type: Create, config: {elements: [1], reshuffle: false}}
  sink: {type: LogForTesting}
options: {runner: anything}
--- # a list of inputs is flattened, with fields united by name
# prints {"a":1,"b":"x","c":null}
# prints {"a":2.5,"b":null,"c":true}
transforms:
  - {type: Create, name: A, config: {elements: [{a: 1, b: x}]}}
  - {type: Create, name: B, config: {elements: [{c: true, a: 2.5}]}}
  - {type: LogForTesting, input: [A, B]}
--- # Flatten takes an alias map, the same input twice, and rows from a later stage
# prints {"k":"a","n":1}
# prints {"k":"a","n":1}
# prints {"k":"a","n":2}
# prints {"k":"a","n":2}
# prints {"k":"a","n":3}
transforms:
  - {type: Create, config: {elements: [{k: a, n: 1}, {k: a, n: 2}]}}
  - {type: Combine, input: Create, config: {group_by: k, combine: {n: sum}}}
  - {type: Flatten, input: {first: Create, again: Create, total: Combine}}
  - {type: LogForTesting, input: Flatten}
--- # composites nest, with named inputs and outputs
# prints small {"n":1}
# prints large {"n":5}
# report Split/Large/Filter /rows_out 1
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 5}]}}
  - type: composite
    name: Split
    input: {numbers: Create}
    transforms:
      - {type: Filter, name: Small, input: numbers, config: {keep: n < 3}}
      - {type: chain, name: Large, input: numbers, transforms: [{type: Filter, config: {keep: n >= 3}}]}
    output: {small: Small, large: Large}
  - {type: LogForTesting, input: Split.small, config: {prefix: "small "}}
  - {type: LogForTesting, input: Split.large, config: {prefix: "large "}}
--- # a chain offers the outputs of its last transform
# prints {"to":"b"}
transforms:
  - type: chain
    name: Routed
    transforms:
      - {type: Create, config: {elements: [{to: a}, {to: b}]}}
      - {type: Partition, config: {by: to, outputs: [a, b]}}
  - {type: LogForTesting, input: Routed.b}
--- # Jinja has loops, defaults and includes
# file rows.yaml "{name: included}"
# prints {"name":"row 1"}
# prints {"name":"row 2"}
# prints {"name":"included"}
- type: Create
  config:
    elements:
      {% for n in range(1, 3) %}
      - {name: "{{ word | default('row') }} {{ n }}"}
      {% endfor %}
      - {% include "rows.yaml" %}
- {type: LogForTesting}
--- # anchors and merge keys
# prints {"a":1,"b":3}
x-row: &row {a: 1, b: 2}
pipeline:
  type: chain
  transforms:
    - {type: Create, config: {elements: [{<<: *row, b: 3}]}}
    - {type: LogForTesting}
--- # Create unites fields, wraps scalars and keeps what YAML could mangle
# prints {"zip":"007","big":123456789012345678901234567890,"text":"12","mixed":1,"element":null}
# prints {"zip":null,"big":null,"text":null,"mixed":"one","element":null}
# prints {"zip":null,"big":null,"text":null,"mixed":null,"element":[1,2]}
- {type: Create, config: {elements: [{zip: 007, big: 123456789012345678901234567890, text: "12", mixed: 1}, {mixed: one}, [1, 2]]}}
- {type: LogForTesting}
--- # AssertEqual ignores order, takes null as absent and 1 as 1.0
- {type: Create, config: {elements: [{a: 1.0, b: null}, {a: 2.5, b: x}]}}
- {type: AssertEqual, config: {elements: [{b: x, a: 2.5}, {a: 1}]}}
--- # AssertEqual counts repeats
# exit 1
# says AssertEqual: the rows are not the expected ones: 1 row missing, 1 unexpected
# says missing: {"a":2}
# says unexpected: {"a":1}
- {type: Create, config: {elements: [{a: 1}, {a: 1}]}}
- {type: AssertEqual, config: {elements: [{a: 1}, {a: 2}]}}
--- # AssertEqual fails on no rows
# exit 1
# says 1 row missing, 0 unexpected
- {type: Create, config: {elements: []}}
- {type: AssertEqual, config: {elements: [{a: 1}]}}
