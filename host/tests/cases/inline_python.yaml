--- # expressions, callables, scripts and a component in one transform
# file lib.py "def shout(row, end):\n    return row.user.upper() + end\n"
# prints {"n":2,"half":1.0,"slug":"a-b","loud":"A B!","twice":4,"one":1}
- {type: Create, config: {elements: [{user: a b, element: 2}]}}
- type: MapToFields
  config:
    language: python
    fields:
      n: element
      half: element / 2
      slug:
        callable: |
          import re
          def slug(row):
            return re.sub(r"\s+", "-", row.user)
      loud: {path: lib.py, name: shout, args: {end: "!"}}
      twice: {path: fixtures.wasm, name: double}
      one: 1
- type: LogForTesting

--- # a dead letter has the class, and the line in the pipeline
# prints {"line":"File \"pipeline.yaml\", line 15, in ratio","class":"ZeroDivisionError","n":0}
# prints {"line":"File \"pipeline.yaml\", line 14, in ratio","class":"TypeError","n":1}
# prints {"ratio":5}
transforms:
  - {type: Create, config: {elements: [{n: 0}, {n: 1}, {n: 2}]}}
  - type: MapToFields
    name: Divide
    input: Create
    config:
      language: python
      error_handling: {output: bad}
      fields:
        ratio:
          output_type: integer
          callable: |
            def ratio(row):
              return "ten" if row.n == 1 else 10 // row.n
  - {type: MapToFields, name: Why, input: Divide.bad, config: {fields: {line: stack, class: class, n: element.n}}}
  - {type: LogForTesting, name: A, input: Divide}
  - {type: LogForTesting, name: B, input: Why}

--- # an unknown name fails each row where errors are caught
# prints {"class":"NameError"}
transforms:
  - {type: Create, config: {elements: [{kind: tea}]}}
  - {type: Filter, input: Create, config: {language: python, keep: kind == tea, error_handling: {output: bad}}}
  - {type: MapToFields, input: Filter.bad, config: {fields: [class]}}
  - {type: LogForTesting, input: MapToFields}

--- # and is a mistake where they are not
# exit 2
# says there is no field `pric`; did you mean `price`?
# at pric * 2
- {type: Create, config: {elements: [{price: 1}]}}
- {type: MapToFields, config: {language: python, fields: {twice: pric * 2}}}

--- # code has the limits of any function
# report T /dead {"timeout":1,"memory":1}
# prints {"n":1}
transforms:
  - {type: Create, config: {elements: [{act: spin}, {act: leak}, {act: ok}]}}
  - type: MapToFields
    name: T
    input: Create
    config:
      language: python
      limits: {timeout: 500ms, memory: 64MiB}
      error_handling: {output: bad}
      fields:
        n:
          callable: |
            def act(row):
              while row.act == "spin": pass
              return len(bytes(1 << 27 if row.act == "leak" else 1))
  - {type: LogForTesting, input: T}
  - {type: WriteToJson, input: T.bad, config: {path: dead}}

--- # Filter takes Python's truth, and the other expressions work
# prints {"word":"b","at":"1970-01-01T00:01:10Z"}
# prints {"word":"c","at":"1970-01-01T00:01:10Z"}
transforms:
  - {type: Create, config: {elements: [{text: "", t: 1}, {text: a, t: 2}, {text: b c, t: 7}]}}
  - {type: Filter, input: Create, config: {language: python, keep: text}}
  - {type: AssignTimestamps, input: Filter, config: {language: python, timestamp: t * 10}}
  - type: Partition
    input: AssignTimestamps
    config: {language: python, by: "'odd' if t % 2 else None", outputs: [odd], unknown_output: other}
  - {type: ExtractWindowingInfo, input: Partition.odd, config: {fields: [timestamp]}}
  - type: MapToFields
    input: ExtractWindowingInfo
    config: {language: python, fields: {word: text.split(), at: timestamp + 0}}
  - {type: Explode, input: MapToFields, config: {fields: word}}
  - {type: AssertEqual, input: Explode, config: {elements: [{word: b, at: 70}, {word: c, at: 70}]}}
  - {type: LogForTesting, input: Explode}

--- # Combine computes its key and values, and takes Beam's combiners and our own
# report Combine /dead {"error":1}
# prints {"k":"a","top":[6,4],"sum":11,"low":1,"span":2}
transforms:
  - {type: Create, config: {elements: [{k: a, n: 1}, {k: A, n: 2}, {k: a, n: 3}, {k: b, n: 0}]}}
  - type: Combine
    input: Create
    config:
      language: python
      error_handling: {output: bad}
      group_by: {k: k.lower()}
      combine:
        top: {value: n + n, fn: {type: apache_beam.transforms.combiners.TopCombineFn, config: {n: 2}}}
        sum: {value: {callable: "lambda row: 6 // row.n"}, fn: sum}
        low: {value: n, fn: "lambda values: min(values, default=9)"}
        span: {value: n, fn: {expression: max(values) - min(values), output_type: integer}}
  - {type: LogForTesting, input: Combine}
  - {type: WriteToJson, input: Combine.bad, config: {path: dead}}

--- # CombineValues, CombinePerKey and CombineGlobally
# prints {"value":[13]}
- {type: Create, config: {elements: [{k: a, values: [1, 2]}, {k: a, values: [2]}, {k: b, values: []}]}}
- {type: CombineValues, config: {language: python, value: element ** 2, fn: sum}}
- {type: CombinePerKey, config: {language: python, key: k, value: values + 2, fn: sum, hot_key_fanout: 2}}
- {type: CombineGlobally, config: {language: python, value: value, fn: {type: Largest, config: {n: 1}}}}
- type: LogForTesting

--- # a DoFn with state, a tag and a side input
# prints {"total":30}
# prints big {"element":"a"}
transforms:
  - {type: Create, name: Rows, config: {elements: [{k: a, n: 1}, {k: a, n: 2}]}}
  - {type: Create, name: Rate, config: {elements: [10]}}
  - type: ParDo
    input: Rows
    config:
      language: python
      key: k
      outputs: [big]
      side_inputs: {rate: Rate}
      fn:
        callable: |
          from apache_beam.transforms.userstate import CombiningValueStateSpec
          class Total(beam.DoFn):
            SUM = CombiningValueStateSpec("sum", sum)
            def process(self, row, rate: int, total=beam.DoFn.StateParam(SUM)):
              total.add(row.n * rate)
              if total.read() == 30:
                yield beam.Row(total=30)
                yield beam.TaggedOutput("big", row.k)
  - {type: LogForTesting, name: A, input: ParDo}
  - {type: LogForTesting, name: B, input: ParDo.big, config: {prefix: "big "}}

--- # Map, FlatMap and the tuple forms, with a type from the code and from output_schema
# prints {"n":3}
# prints {"n":4}
- {type: Create, config: {elements: [{a: 1, b: 2}]}}
- {type: MapTuple, config: {language: python, fn: {callable: "lambda x, y: x + y", output_type: integer}}}
- {type: FlatMap, config: {language: python, fn: "[{'m': element}, {'m': element + 1}]"}}
- type: Map
  config:
    language: python
    fn: beam.Row(n=m)
    output_schema: {type: object, properties: {n: {type: integer}}}
- {type: WriteToCsv, config: {path: out.csv}}
- type: LogForTesting

--- # a WindowFn
# prints {"n":1,"window_end":"1970-01-01T00:00:08Z"}
# prints {"n":1,"window_end":"1970-01-01T00:00:09Z"}
- {type: Create, config: {elements: [{n: 1}]}}
- {type: AssignTimestamps, config: {timestamp: 5}}
- type: WindowInto
  config: {language: python}
  windowing:
    type: custom
    fn:
      args: {sizes: [3, 4]}
      callable: |
        class Ahead(beam.window.NonMergingWindowFn):
          def __init__(self, sizes): self.sizes = sizes
          def assign(self, context):
            return [beam.window.IntervalWindow(context.timestamp, context.timestamp + size) for size in self.sizes]
- {type: ExtractWindowingInfo, config: {fields: [window_end]}}
- type: LogForTesting

--- # a syntax error in a block
# exit 2
# says SyntaxError
# at return row.n +* 2
- {type: Create, config: {elements: [{n: 1}]}}
- type: Filter
  config:
    language: python
    keep:
      callable: |
        import re
        def keep(row):
          return row.n +* 2

--- # and in text whose lines are escapes
# exit 2
# says SyntaxError
# at oops oops
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Filter, config: {language: python, keep: {callable: "import re\n\noops oops\nlen"}}}

--- # and in a script
# file lib.py "import re\n\ndef keep(row:\n    pass\n"
# exit 2
# says --> lib.py:3:1
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Filter, config: {language: python, keep: {path: lib.py, name: keep}}}

--- # a native package
# exit 2
# says `numpy` is not available: inline code has only the standard library
# at import numpy
- {type: Create, config: {elements: [{n: 1}]}}
- type: Filter
  config:
    language: python
    keep:
      callable: |
        def keep(row):
          import numpy
--- # a datetime can be used as one by the next step
# prints {"year":2024,"day":"Tue","is_later":true,"days":1}
- {type: Create, config: {elements: [{n: 2}]}}
- {type: MapToFields, config: {language: python, fields: {d: {callable: "import datetime\nlambda r: datetime.datetime(2024, 1, r.n, 3)"}}}}
- type: MapToFields
  config:
    language: python
    fields:
      year: d.year
      day: d.strftime('%a')
      is_later: {callable: "import datetime\nlambda r: r.d > datetime.datetime(2024, 1, 2)"}
      days: {callable: "import datetime\nlambda r: (r.d - datetime.datetime(2024, 1, 1)).days"}
- {type: LogForTesting}
--- # hints that are not quite true do no harm
# prints {"half":0.5,"none":null}
- {type: Create, config: {elements: [{n: 1}]}}
- type: MapToFields
  config:
    language: python
    fields:
      half: {callable: "def f(r: dict) -> int:\n  return r.n / 2"}
      none: {callable: "def f(r) -> str:\n  return None"}
- {type: LogForTesting}
--- # bools add up, and tuples make a set
# prints {"many":1,"rate":0.5,"flags":2,"pairs":[["a",1]]}
- {type: Create, config: {elements: [{n: 1, flag: true}, {n: 2, flag: true}]}}
- type: Combine
  config:
    language: python
    group_by: []
    combine:
      many: {value: n > 1, fn: sum}
      rate: {value: n > 1, fn: mean}
      flags: {value: flag, fn: sum}
      pairs: {value: "('a', 1)", fn: ToSetCombineFn}
- {type: LogForTesting}
--- # a dead letter's message names the class, as Beam's does
# prints {"msg":"ValueError('no')"}
transforms:
  - {type: Create, config: {elements: [{n: 1}]}}
  - {type: Filter, input: Create, config: {language: python, keep: {callable: "def f(r):\n  raise ValueError('no')"}, error_handling: {output: bad}}}
  - {type: chain, input: Filter.bad, transforms: [{type: Select, config: {fields: [msg]}}, {type: LogForTesting}]}
--- # fields that share an interpreter keep their own variables, also after a trap
# prints {"a":11,"b":101}
# prints {"a":13,"b":103}
# report MapToFields /dead {"timeout":1}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}]}}
  - type: MapToFields
    input: Create
    config:
      language: python
      limits: {timeout: 300ms}
      error_handling: {output: bad}
      fields:
        a:
          callable: |
            BASE = 10
            def add(row):
              while row.n == 2: pass
              return BASE + row.n
        b:
          callable: |
            BASE = 100
            def add(row): return BASE + row.n
  - {type: LogForTesting, input: MapToFields}
  - {type: WriteToJson, input: MapToFields.bad, config: {path: dead}}

--- # the temporary folder holds files, and nothing else can be written
# prints {"seen":["tea and jam","b'e\\x00\\x00!'","['b/c.txt']","False","EROFS","ENOENT"]}
- {type: Create, config: {elements: [{word: tea}]}}
- type: MapToFields
  config:
    language: python
    fields:
      seen:
        callable: |
          import errno, json, os, pathlib, shutil, tempfile

          def refusal(path):
              try:
                  open(path, "w")
              except OSError as error:
                  return errno.errorcode[error.errno]

          def use(row):
              with tempfile.NamedTemporaryFile("w") as named:
                  print(row.word, end="", file=named, flush=True)
                  with open(named.name, "a") as again:
                      again.write(" and jam")
                  text = pathlib.Path(named.name).read_text()
              with tempfile.TemporaryFile() as file:
                  file.write(b"tea")
                  file.truncate(2)
                  file.seek(4)
                  file.write(b"!")
                  file.seek(1)
                  data = file.read()
              with tempfile.TemporaryDirectory() as folder:
                  os.makedirs(f"{folder}/a")
                  shutil.copy(json.__file__, f"{folder}/a/c.txt")
                  os.rename(f"{folder}/a", f"{folder}/b")
                  found = [str(path.relative_to(folder)) for path in pathlib.Path(folder).rglob("*.txt")]
              left = bool(os.listdir(tempfile.gettempdir()))
              return [text, repr(data), repr(found), repr(left), refusal(json.__file__), refusal("/tmp/out")]
- {type: LogForTesting}

--- # a dependency is not fetched unless the run allows it
# exit 2
# says this run is not allowed to fetch `some-package`
# says --allow-package some-package
- {type: Create, config: {elements: [{n: 1}]}}
- {type: MapToFields, config: {language: python, dependencies: [Some_Package>=2], fields: {m: n + 1}}}

--- # a dependency is a name, and no path or option
# exit 2
# says `--index-url=http://127.0.0.1/` is not a package's name
- {type: Create, config: {elements: [{n: 1}]}}
- {type: MapToFields, config: {language: python, dependencies: ["--index-url=http://127.0.0.1/"], fields: {m: n}}}

--- # a bad row in `process_batch` costs only itself
# prints {"element":12}
# prints {"element":6}
# prints {"element":4}
# prints {"n":0,"class":"ZeroDivisionError"}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 0}, {n: 3}]}}
  - type: ParDo
    name: Divide
    input: Create
    config:
      language: python
      error_handling: {output: bad}
      fn:
        callable: |
          class Divide(beam.DoFn):
            def process_batch(self, rows):
              yield [12 // row.n for row in rows]
  - {type: MapToFields, name: Why, input: Divide.bad, config: {fields: {n: element.n, class: class}}}
  - {type: LogForTesting, name: A, input: Divide}
  - {type: LogForTesting, name: B, input: Why}

--- # the outputs of `process_batch` keep their rows' times
# prints {"n":1,"timestamp":"1970-01-01T00:00:10Z"}
# prints {"n":2,"timestamp":"1970-01-01T00:00:20Z"}
# prints {"n":3,"timestamp":"1970-01-01T00:00:10Z"}
- {type: Create, config: {elements: [{n: 1, t: 10}, {n: 2, t: 20}, {n: 3, t: 10}]}}
- {type: AssignTimestamps, config: {timestamp: t}}
- type: ParDo
  config:
    language: python
    fn:
      callable: |
        class Backwards(beam.DoFn):
          def process_batch(self, rows):
            yield [{"n": row.n} for row in reversed(rows)]
- {type: ExtractWindowingInfo, config: {fields: [timestamp]}}
- type: LogForTesting

--- # an output of `process_batch` that a sink cannot hold is its own row's dead letter
# prints {"n":2}
# prints {"n":3}
transforms:
  - {type: Create, config: {elements: [{n: 1}, {n: 2}, {n: 3}]}}
  - type: ParDo
    name: Spoil
    input: Create
    config:
      language: python
      error_handling: {output: bad}
      fn:
        callable: |
          class Spoil(beam.DoFn):
            def process_batch(self, rows):
              yield [{"n": row.n if row.n == 1 else "many"} for row in rows]
  - {type: WriteToParquet, input: Spoil, config: {path: out.parquet, schema: {n: int64}}}
  - {type: MapToFields, name: Why, input: Spoil.bad, config: {fields: {n: element.n}}}
  - {type: LogForTesting, input: Why}

--- # `process_batch` cannot append
# exit 2
# says a batch's outputs have no one input row
- {type: Create, config: {elements: [{n: 1}]}}
- type: ParDo
  config:
    language: python
    append: true
    fn:
      callable: |
        class Same(beam.DoFn):
          def process_batch(self, rows):
            yield rows

--- # untyped values keep their kinds through functions, whether or not they share a type
# prints {"seen":"int 1, str a, list [1], Record {'k': 1.0}"}
# prints {"seen":"int 2, int 1180591620717411303424, list [], Record {'k': None}"}
- {type: Create, config: {elements: [1, 2]}}
- type: Map
  config:
    language: python
    fn:
      callable: |
        def spread(row):
          first = row.element == 1
          return dict(a=row.element, b="a" if first else 2**70, c=[1] if first else [], d=dict(k=1.0 if first else None))
- type: MapToFields
  config:
    language: python
    fields:
      seen: |
        ", ".join(f"{type(value).__name__} {value}" for value in (a, b, c, d))
- type: LogForTesting

--- # memory that small objects have freed can hold a large one
# prints {"bytes":25165824}
- {type: Create, config: {elements: [1]}}
- type: Map
  config:
    language: python
    limits: {memory: 64MiB}
    fn:
      callable: |
        def churn(row):
          texts = ["x" * (2 + index % 400) for index in range(100_000)]
          texts = [texts[index * 7919 % 100_000] for index in range(100_000)]
          del texts
          return {"bytes": len(bytes(24 << 20))}
- type: LogForTesting
