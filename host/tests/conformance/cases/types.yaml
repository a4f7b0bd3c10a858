# Each value goes into the language's own representation, and must come back exactly.

schema: &schema
  flag: bool
  small: int32
  large: int64
  single: float32
  double: float64
  text: string
  blob: bytes
  moment: timestamp
  day: date
  price: decimal(2)
  items: list<string>
  lookup: map<string, int64>
  nested: {id: int64, tags: list<int64>}
  anything: any

echo: &echo
  schema: *schema
  transforms:
    - {type: Map, name: Fn, input: Rows, config: {fn: {path: sdk.wasm, name: echo_types}}}

cases:
  - name: every type, between nulls
    <<: *echo
    rows: &between_nulls
      - {}
      - &full
        flag: true
        small: 7
        large: 8
        single: 0.5
        double: 2.25
        text: tea
        blob: AQID
        moment: "2026-01-31T12:30:00Z"
        day: "2026-01-31"
        price: 19.99
        items: [a, b]
        lookup: {a: 1, b: 2}
        nested: {id: 1, tags: [2, 3]}
        anything: {a: [1]}
      - {}
      - {}
      - *full
      - *full
      - {}
      - {}
      - *full
      - {}
    outputs: {Fn: *between_nulls}

  - name: only nulls
    <<: *echo
    rows: [{}, {}]
    outputs: {Fn: [{}, {}]}

  - name: no rows
    <<: *echo
    outputs: {Fn: []}

  - name: nulls inside collections
    <<: *echo
    rows: &inner_nulls
      - {items: [null], lookup: {a: null}, nested: {id: null, tags: null}, anything: [null]}
      - {items: [a, null, "", null], lookup: {a: 1, b: null, c: 0}, nested: {id: null, tags: [null, 1, null]}}
      - {nested: {id: 0, tags: null}, anything: {a: null}}
    outputs: {Fn: *inner_nulls}

  - name: empty values are not null
    <<: *echo
    rows: &empty
      - {flag: false, small: 0, large: 0, single: 0.0, double: 0.0, price: 0.0, text: "", blob: ""}
      - {moment: "1970-01-01T00:00:00Z", day: "1970-01-01"}
      - {items: [], lookup: {}, nested: {id: 0, tags: []}}
      - {items: [""], lookup: {"": 0}}
      - {anything: ""}
      - {anything: []}
      - {anything: {}}
      - {anything: 0}
      - {anything: false}
    outputs: {Fn: *empty}

  - name: text beyond ASCII, and bytes that are no text
    <<: *echo
    rows: &text
      - {text: café, items: [日本語, plain, "\U0001F980"], lookup: {ключ: 1, "\U0001F511": 2}}
      - {text: "a\0b\0", items: ["\0"], lookup: {"a\0": 1, a: 2}, anything: "\0"}
      - {text: "\uFEFFe\u0301 \u2028\uFFFD\U0010FFFF", anything: {"\uFEFFé": "\uFEFF\U0001F980"}}
      - {text: "\"\\\t\r\n\x7F\x80\xFF"}
      - {lookup: {__proto__: 1, constructor: 2, "1": 3}, anything: {__proto__: {a: 1}, keys: 2, _fields: 3}}
      - {blob: AP/+gAA=}
    outputs: {Fn: *text}

  - name: extreme integers
    <<: *echo
    rows: &integers
      - {small: 2147483647, large: 9223372036854775807, anything: 9223372036854775807}
      - {small: -2147483648, large: -9223372036854775808, anything: -9223372036854775808}
      # The first that a float64 cannot hold.
      - {large: 9007199254740993, lookup: {a: -9007199254740993}, anything: 9007199254740993}
      - {small: -1, large: -1, nested: {id: 4294967296, tags: [9223372036854775807, -9223372036854775808]}}
      # Where CBOR's integers change in width.
      - anything: [23, 24, 255, 256, 65535, 65536, 4294967295, 4294967296, -24, -25, -256, -257, -4294967297]
    outputs: {Fn: *integers}

  - name: extreme floats
    <<: *echo
    rows: &floats
      - {single: NaN, double: NaN}
      - {single: Infinity, double: Infinity}
      - {single: -Infinity, double: -Infinity}
      - {single: -0.0, double: -0.0, anything: -0.0}
      - {single: 3.4028235e+38, double: 1.7976931348623157e+308, anything: -1.7976931348623157e+308}
      - {single: 1.0e-45, double: 5.0e-324, anything: 5.0e-324}
      - {single: 0.1, double: 0.30000000000000004, anything: [0.1, 1.0, 1.5]}
    outputs: {Fn: *floats}

  - name: extreme decimals
    <<: *echo
    rows: &decimals
      - {price: 999999999999999999999999999999999999.99}
      - {price: -999999999999999999999999999999999999.99}
      - {price: 184467440737095516.16}
      - {price: -92233720368547758.09}
      - {price: 0.01}
      - {price: -0.01}
    outputs: {Fn: *decimals}

  - name: extreme times
    <<: *echo
    rows: &times
      - {moment: "2026-01-31T12:30:00.000001Z", day: "2024-02-29"}
      - {moment: "1969-12-31T23:59:59.999999Z", day: "1969-12-31"}
      - {moment: "0001-01-01T00:00:00Z", day: "0001-01-01"}
      - {moment: "9999-12-31T23:59:59.999999Z", day: "9999-12-31"}
    outputs: {Fn: *times}

  - name: typed values keep their types inside any
    schema: *schema
    rows:
      - *full
      - {blob: AP8=, moment: "1969-12-31T23:59:59.999999Z", day: "1969-12-31", price: -0.01, double: -Infinity}
      - blob: ""
        moment: "9999-12-31T23:59:59.999999Z"
        day: "0001-01-01"
        price: &most 999999999999999999999999999999999999.99
        double: Infinity
    transforms:
      - type: chain
        name: Checked
        input: Rows
        # Written as JSON, most of these would look the same as text. Compared, they do not.
        transforms:
          - {type: Map, config: {fn: {path: sdk.wasm, name: echo_types, inputs: {anything: blob}}}}
          - {type: Filter, config: {keep: anything == blob}}
          - {type: Map, config: {fn: {path: sdk.wasm, name: echo_types, inputs: {anything: moment}}}}
          - {type: Filter, config: {keep: anything == moment}}
          - {type: Map, config: {fn: {path: sdk.wasm, name: echo_types, inputs: {anything: day}}}}
          - {type: Filter, config: {keep: anything == day}}
          - {type: Map, config: {fn: {path: sdk.wasm, name: echo_types, inputs: {anything: double}}}}
          - {type: Filter, config: {keep: anything == double}}
          - {type: Map, config: {fn: {path: sdk.wasm, name: echo_types, inputs: {anything: price}}}}
          - {type: Filter, config: {keep: anything == price}}
      - {type: MapToFields, name: Fn, input: Checked, config: {fields: [anything]}}
    outputs:
      Fn: [{anything: 19.99}, {anything: -0.01}, {anything: *most}]
