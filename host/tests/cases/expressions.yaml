--- # arithmetic binds as it does in Python
# prints {"a":1,"b":15,"c":3.5,"d":-4,"e":1,"f":-5,"g":0.007,"h":2,"i":-0.5}
- {type: Create, config: {elements: [{n: 7, m: 2, x: 1.5}]}}
- type: MapToFields
  config:
    fields: {a: n - m * 3, b: (n - m) * 3, c: n / m, d: -n // m, e: -n % m, f: m-n, g: n * 1e-3, h: n - m - 3, i: x % -2}
- type: LogForTesting

--- # decimals stay exact, also beside a literal
# file in.csv "price,discount\n19.99,0.10\n"
# prints {"net":17.9910,"tax":1.999,"half":9.995}
- {type: ReadFromCsv, config: {path: in.csv, schema: {price: decimal(2), discount: decimal(2)}}}
- {type: MapToFields, config: {fields: {net: price * (1 - discount), tax: price * 0.1, half: price / 2}}}
- type: LogForTesting

--- # null goes through arithmetic and logic, and can be tested for
# prints {"sum":null,"both":false,"either":true,"other":null,"is":true,"is_not":false,"eq":true}
# prints {"sum":2,"both":false,"either":true,"other":false,"is":false,"is_not":true,"eq":false}
- {type: Create, config: {elements: [{n: null, ok: null}, {n: 1, ok: true}]}}
- type: MapToFields
  config:
    fields:
      {sum: n + 1, both: ok and false, either: ok or true, other: not ok, is: n is null, is_not: n is not None, eq: n == null}
- type: LogForTesting

--- # a division by zero and an overflow each cost one row
# prints {"q":2.0,"p":8}
# prints {"msg":"division by zero in 1 / 0","kind":"invalid"}
# prints {"msg":"overflow in 9223372036854775807 * 2","kind":"invalid"}
transforms:
  - {type: Create, config: {elements: [{a: 4, b: 2}, {a: 1, b: 0}, {a: 9223372036854775807, b: 2}]}}
  - {type: MapToFields, name: T, input: Create, config: {fields: {q: a / b, p: a * b}, error_handling: {output: bad}}}
  - {type: MapToFields, name: Why, input: T.bad, config: {fields: [msg, kind]}}
  - {type: LogForTesting, name: A, input: T}
  - {type: LogForTesting, name: B, input: Why}

--- # a guard protects its rows on either side
# prints {"a":4,"b":2}
- {type: Create, config: {elements: [{a: 4, b: 2}, {a: 1, b: 0}, {a: null, b: 1}, {a: 1, b: 2}]}}
- {type: Filter, name: Before, config: {keep: b == 0 or a is null or a / b > 1}}
- {type: Filter, name: After, config: {keep: a / b > 1 and not (b == 0 or a == null)}}
- type: LogForTesting

--- # a failure that nothing settles stands
# exit 1
# says division by zero in 1 / 0
- {type: Create, config: {elements: [{a: 1, b: 0}]}}
- {type: Filter, config: {keep: a > 0 and a / b > 1}}

--- # a field's whole name wins over the operators in it
# prints {"a":5,"b":true,"c":10,"d":true}
- {type: Create, config: {elements: [{unit-price: 5, unit: 9, price: 1, profit and loss: 2, note: a and b}]}}
- type: MapToFields
  config:
    fields: {a: unit-price, b: profit and loss > 1, c: "`unit-price` * 2", d: "note == 'a and b' and unit > price"}
- type: LogForTesting

--- # arithmetic on open rows goes by each value
# prints {"n":2}
# prints {"n":2.5}
# prints {"msg":"`+` needs two numbers, and got \"x\" and 1"}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 1.5}, {n: x}]}}
  - {type: Map, input: Create, config: {fn: {path: plain.wasm}}}
  - {type: MapToFields, name: T, input: Map, config: {fields: {n: n + 1}, error_handling: {output: bad}}}
  - {type: MapToFields, name: Why, input: T.bad, config: {fields: [msg]}}
  - {type: LogForTesting, name: A, input: T}
  - {type: LogForTesting, name: B, input: Why}

--- # a Combine's key and value may be worked out
# prints {"odd":1,"total":20}
# prints {"odd":0,"total":8}
- {type: Create, config: {elements: [1, 2, 3]}}
- {type: Combine, config: {group_by: {odd: element % 2}, combine: {total: {value: 2 * element * element, fn: sum}}}}
- type: LogForTesting

--- # arithmetic on text
# exit 2
# says `+` needs two numbers, and these are string and int64
- {type: Create, config: {elements: [{s: a}]}}
- {type: MapToFields, config: {fields: {t: s + 1}}}

--- # a number as a condition
# exit 2
# says `and` needs true or false, and `n` is int64
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Filter, config: {keep: n and n > 0}}

--- # chained comparisons
# exit 2
# says comparisons cannot be chained
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Filter, config: {keep: 0 < n < 2}}

--- # a date with no quotes is not a subtraction
# exit 2
# says `2024-10-10` looks like a date
- {type: Create, config: {elements: [{n: 1}]}}
- {type: MapToFields, config: {fields: {day: 2024-10-10}}}

--- # an operator with one operand
# exit 2
# says a field or a literal is missing
- {type: Create, config: {elements: [{n: 1}]}}
- {type: MapToFields, config: {fields: {m: n +}}}
