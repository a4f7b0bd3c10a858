# Fields that a function has never heard of.

schema: &schema
  before: string
  id: int64
  small: int32
  blob: bytes
  moment: timestamp
  price: decimal(3)
  orders: [{day: date, weights: "map<string, float32>"}]
  größe: any

rows: &rows
  - &full
    before: "é\0"
    id: 1
    small: -2147483648
    blob: AP8=
    moment: "1969-12-31T23:59:59.999999Z"
    price: 99999999999999999999999999999999999.999
    orders: [{day: "2024-02-29", weights: {a: 0.5, b: null}}, null, {day: null, weights: {}}]
    größe: [9223372036854775807, {a: null}]
  - {id: -4}
  - &empty {before: "", id: 0, blob: "", orders: []}
  - {id: 4611686018427387903}

passed: &passed
  schema: *schema
  rows: *rows
  transforms:
    - {type: Map, name: Fn, input: Rows, config: {fn: {path: sdk.wasm, name: pass_through}}}
  outputs:
    Fn:
      - {<<: *full, doubled: 2}
      - {id: -4, doubled: -8}
      - {<<: *empty, doubled: 0}
      - {id: 4611686018427387903, doubled: 9223372036854775806}

cases:
  - name: unknown fields pass through with their values
    <<: *passed

  - name: unknown fields pass through with their types, and in order
    <<: *passed
    # A Rust function's types are fixed when it is compiled. It gives open rows, or leaves this to `append`.
    languages: [python, js, c, go, frozen-c]
    row_type: >-
      {before: string, id: int64, small: int32, blob: bytes, moment: timestamp, price: decimal(3),
      orders: list<{day: date, weights: map<string, float32>}>, größe: any, doubled: int64}

  - name: append keeps the fields that a function does not take
    schema: {moment: timestamp, text: string}
    rows: [{moment: &moment "2026-01-31T12:30:00Z", text: one two}]
    transforms:
      - type: ParDo
        name: Fn
        input: Rows
        config: {append: true, fn: {path: sdk.wasm, name: split_words, args: {min_length: 0}}}
    outputs:
      Fn: [{moment: *moment, text: one two, word: one}, {moment: *moment, text: one two, word: two}]
    row_type: "{moment: timestamp, text: string, word: string}"
    counters: {words: 2}
