--- # each kind of join, whichever side is smaller, over many rounds
# prints inner {"pairs":150,"a":11175,"b":11175}
# prints left {"pairs":400,"a":79800,"b":11175}
# prints right {"pairs":200,"a":11175,"b":9900}
# prints outer {"pairs":450,"a":79800,"b":9900}
# prints mirrored {"pairs":200,"a":11175,"b":9900}
transforms:
  - {type: Create, name: A, config: {elements: [{% for n in range(400) %}{a: {{ n }} }, {% endfor %}]}}
  - {type: Create, name: B, config: {elements: [{% for n in range(-50, 150) %}{b: {{ n }} }, {% endfor %}]}}
  {% for name, kind, first, second in [["inner", "inner", "A", "B"], ["left", "left", "A", "B"], ["right", "right", "A", "B"], ["outer", "outer", "A", "B"], ["mirrored", "left", "B", "A"]] %}
  - {type: Join, name: {{ name }}, input: { {{ first }}: {{ first }}, {{ second }}: {{ second }} }, config: {type: {{ kind }}, equalities: {A: a, B: b} } }
  - {type: Combine, name: {{ name }}_totals, input: {{ name }}, config: {group_by: [], combine: {pairs: count, a: sum, b: sum} } }
  - {type: LogForTesting, input: {{ name }}_totals, config: {prefix: "{{ name }} "} }
  {% endfor %}
--- # one source feeds both sides
# prints {"pairs":4500,"n":630750}
transforms:
  - {type: Create, config: {elements: [{% for n in range(300) %}{n: {{ n }}, k: "key {{ n % 15 if n < 280 else n }}"}, {% endfor %}]}}
  - {type: Filter, input: Create, config: {keep: n < 240}}
  - {type: Join, input: {all: Create, some: Filter}, config: {type: left, equalities: k, fields: {all: [n], some: []}}}
  - {type: Combine, input: Join, config: {group_by: [], combine: {pairs: count, n: sum}}}
  - {type: LogForTesting, input: Combine}
--- # two sources that each feed a table which the other probes
# prints {"k":1,"a":1,"b":1}
# prints {"k":2,"a":2,"b":2}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, a: 1}, {k: 2, a: 2}, {k: 3, a: 3}]}}
  - {type: Create, name: B, config: {elements: [{k: 1, b: 1}, {k: 2, b: 2}, {k: 4, b: 4}]}}
  - {type: Filter, name: FewA, input: A, config: {keep: a == 1}}
  - {type: Filter, name: FewB, input: B, config: {keep: b == 2}}
  - {type: Join, name: First, input: {a: FewA, b: B}, config: {equalities: k, fields: {a: [k, a], b: [b]}}}
  - {type: Join, name: Second, input: {a: A, b: FewB}, config: {equalities: k, fields: {a: [k, a], b: [b]}}}
  - {type: LogForTesting, input: [First, Second]}
--- # an empty side
# prints {"k":1,"k0":null}
transforms:
  - {type: Create, config: {elements: [{k: 1}]}}
  - {type: Filter, input: Create, config: {keep: k == 2}}
  - {type: Join, name: Inner, input: {a: Create, b: Filter}, config: {equalities: k}}
  - {type: Join, name: Outer, input: {a: Create, b: Filter}, config: {type: outer, equalities: k}}
  - {type: LogForTesting, input: [Inner, Outer]}
--- # a key of several fields, one of them nested
# prints {"v":1,"w":1}
transforms:
  - {type: Create, name: A, config: {elements: [{id: {n: 1}, f: 0.0, s: a, v: 1}, {id: {n: 1}, f: 0.0, s: b, v: 2}, {f: 0.0, s: a, v: 3}]}}
  - {type: Create, name: B, config: {elements: [{n: 1, f: -0.0, s: a, w: 1}, {n: 1, f: 0.5, s: b, w: 2}, {f: 0.0, s: a, w: 3}]}}
  - {type: Join, input: {A: A, B: B}, config: {equalities: [{A: id.n, B: n}, f, s], fields: {A: [v], B: [w]}}}
  - {type: LogForTesting, input: Join}
--- # a joined row is timed at the end of its window, matched or not
# prints {"t":1,"u":2,"timestamp":"1970-01-01T00:00:09.999999Z"}
# prints {"t":null,"u":12,"timestamp":"1970-01-01T00:00:19.999999Z"}
# prints {"t":21,"u":null,"timestamp":"1970-01-01T00:00:29.999999Z"}
transforms:
  - {type: Create, name: CreateA, config: {elements: [{k: a, t: 1}, {k: a, t: 21}]}}
  - {type: Create, name: CreateB, config: {elements: [{k: a, u: 2}, {k: a, u: 12}]}}
  - {type: AssignTimestamps, name: A, input: CreateA, config: {timestamp: t}}
  - {type: AssignTimestamps, name: B, input: CreateB, config: {timestamp: u}}
  - {type: Join, input: {A: A, B: B}, windowing: {type: fixed, size: 10s}, config: {type: outer, equalities: k, fields: {A: [t], B: [u]}}}
  - {type: ExtractWindowingInfo, input: Join, config: {fields: [timestamp]}}
  - {type: LogForTesting, input: ExtractWindowingInfo}
--- # fields that nothing reads are left out, but not a key that a later input needs
# file a.csv "k,x,unused\n1,10,p\n2,20,q\n"
# file b.csv "k,j,y\n1,5,r\n2,6,s\n"
# file c.csv "j,z\n5,kept\n7,lost\n"
# prints {"x":10,"z":"kept"}
transforms:
  - {type: ReadFromCsv, name: A, config: {path: a.csv}}
  - {type: ReadFromCsv, name: B, config: {path: b.csv}}
  - {type: ReadFromCsv, name: C, config: {path: c.csv}}
  - {type: Join, input: {A: A, B: B, C: C}, config: {equalities: [{A: k, B: k}, {B: j, C: j}]}}
  - {type: Select, input: Join, config: {fields: [x, z]}}
  - {type: LogForTesting, input: Select}
--- # a stream looks up a table, and its rows keep their times
# prints {"k":1,"name":"one","timestamp":"1970-01-01T00:00:01Z"}
# prints {"k":3,"name":null,"timestamp":"1970-01-01T00:00:01Z"}
# prints {"k":2,"name":"two","timestamp":"1970-01-01T00:00:25Z"}
transforms:
  - {type: Create, config: {elements: [{k: 1, name: one}, {k: 2, name: two}]}}
  - {type: TestStream, config: {events: [{elements: [{k: 1}, {k: 3}], timestamp: 1}, {watermark: 20}, {elements: [{k: 2}], timestamp: 25}]}}
  - {type: Join, input: {events: TestStream, names: Create}, config: {type: left, equalities: k, fields: {events: [k], names: [name]}}}
  - {type: ExtractWindowingInfo, input: Join, config: {fields: [timestamp]}}
  - {type: LogForTesting, input: ExtractWindowingInfo}
--- # a stream in windows is joined with a table and another stream
# prints {"name":"one","a":1,"b":2}
transforms:
  - {type: Create, config: {elements: [{k: 1, name: one}]}}
  - type: TestStream
    windowing: {type: fixed, size: 10}
    config:
      events:
        - {elements: [{k: 1, a: 1}, {k: 2, a: 1}], timestamp: 1}
        - {elements: [{k: 1, b: 2}, {k: 2, b: 2}], timestamp: 2, tag: other}
        - {watermark: 10}
        - {elements: [{k: 1, b: 12}], timestamp: 12, tag: other}
  - {type: Join, input: {names: Create, a: TestStream, b: TestStream.other}, config: {equalities: k, fields: {names: [name], a: [a], b: [b]}}}
  - {type: LogForTesting, input: Join}
--- # a table's unmatched rows are never known beside a stream
# exit 2
# says a table that is joined with a stream cannot be the side that is kept
transforms:
  - {type: Create, config: {elements: [{k: 1}]}}
  - {type: TestStream, config: {events: [{elements: [{k: 1}], timestamp: 1}]}}
  - {type: Join, input: {events: TestStream, names: Create}, config: {type: right, equalities: k}}
--- # a stream's keys are never of the kind of its table's
# exit 1
# says holds bools and numbers and `names.k` holds strings, so they are never equal
transforms:
  - {type: Create, config: {elements: [{k: a}]}}
  - {type: TestStream, config: {events: [{elements: [{k: 1}, {k: true}], timestamp: 1}]}}
  - {type: Join, input: {events: TestStream, names: Create}, config: {equalities: k}}
