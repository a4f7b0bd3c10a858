--- # maps and filters, with an SDK and without
# prints {"twice":12,"sum":7,"score":3.0,"of_row":4}
- {type: Create, config: {elements: [{n: 2, p: {left: 1, right: 3}}, {n: 3, p: {left: 1, right: 3}}]}}
- type: Sql
  config:
    query: |
      select Twice(twice(n + 1)) as twice, pair(n, 5)['sum'] as `sum`, score(1.5, n) as score, pair(p)['sum'] as of_row
      from PCOLLECTION where is_even(n)
    functions:
      twice: {path: fixtures.wasm, name: double}
      pair: {path: fixtures.wasm, name: add_pair}
      is_even: {path: fixtures.wasm, name: is_even}
      score: {path: plain.wasm, name: "orders#score"}
- type: LogForTesting

--- # a function sees only the rows of its branch
# prints {"id":1,"a":1,"b":true,"c":1}
# prints {"id":2,"a":-1,"b":false,"c":0}
- {type: Create, config: {elements: [{id: 1, act: fine, known: null}, {id: 2, act: panic, known: 0}]}}
- type: Sql
  config:
    query: |
      select id, case when act = 'fine' then f(id, act) else -1 end as a, f(id, act) > 0 and act <> 'panic' as b,
        coalesce(known, f(id, act)) as c
      from PCOLLECTION
    functions: {f: {path: misbehaving.wasm, name: map_fn}}
- type: LogForTesting

--- # a row that fails in a function is one dead letter, and joins no aggregate
# prints {"rows":2,"total":5}
# prints {"id":2,"kind":"trap"}
# prints {"id":3,"kind":"timeout"}
# prints {"id":5,"kind":"error"}
transforms:
  - type: Create
    config: {elements: [{id: 1, act: fine}, {id: 2, act: panic}, {id: 3, act: spin}, {id: 4, act: fine}, {id: 5, act: error}]}
  - type: Sql
    input: Create
    config:
      query: select count(*) as `rows`, sum(f(id, act)) as total from PCOLLECTION
      functions: {f: {path: misbehaving.wasm, name: map_fn}}
      limits: {timeout: 100ms}
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: {id: element.id, kind: kind}}}
  - {type: LogForTesting, name: A, input: Sql}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # a CombineFn skips nulls, takes FILTER, and a row that it rejects joins no other aggregate
# prints {"k":"a","rows":3,"total":7,"large":5}
# prints {"k":"b","rows":1,"total":null,"large":null}
# prints {"class":"Negative"}
transforms:
  - {type: Create, config: {elements: [{k: a, n: 2}, {k: a, n: null}, {k: a, n: 5}, {k: a, n: -1}, {k: b, n: null}]}}
  - type: Sql
    input: Create
    config:
      query: |
        select k, count(*) as `rows`, total(n) as total, total(n) filter (where n > 2) as large from PCOLLECTION group by k
      functions: {total: {path: fixtures.wasm, name: checked_sum}}
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: [class]}}
  - {type: LogForTesting, name: A, input: Sql}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # a CombineFn gives null for no rows
# prints {"total":null}
- {type: Create, config: {elements: [1]}}
- type: Sql
  config:
    query: select total(element) as total from PCOLLECTION where element > 1
    functions: {total: {path: fixtures.wasm, name: checked_sum}}
- type: LogForTesting

--- # a function's fields are read from one call
# prints {"user":"ann","section":"shop"}
# report Sql /functions/0/name "parse_click"
- {type: Create, config: {elements: [{ts: 1, user: ann, url: /shop/1, bytes: 2}]}}
- type: Sql
  config:
    query: select c.`user` as `user`, c.section as section from (select parse(ts, `user`, url, bytes) as c from PCOLLECTION)
    functions: {parse: {path: udfs.wasm, name: parse_click}}
- type: LogForTesting

--- # inline Python
# prints {"middle":3.0,"longest":"ccc","all":["a","bb","ccc"]}
- {type: Create, config: {elements: [{x: 1.0, s: a}, {x: 2.0, s: bb}, {x: 9.0, s: ccc}]}}
- type: Sql
  config:
    query: select middle(scale(x, 1.5)) as middle, longest(s) as longest, sorted(array_agg(s)) as `all` from PCOLLECTION
    functions:
      scale: {language: python, callable: "lambda x, factor: x * factor", output_type: number}
      sorted: {language: python, callable: sorted}
      middle: {language: python, expression: "sorted(values)[len(values) // 2]", kind: combine, output_type: number}
      longest:
        language: python
        output_type: string
        callable: |
          from cofferdam import CombineFn
          class Longest(CombineFn):
            def create_accumulator(self): return ""
            def add_input(self, best, text): return max(best, text, key=len)
            def merge_accumulators(self, bests): return max(bests, key=len)
            def extract_output(self, best): return best
- type: LogForTesting

--- # inline JavaScript
# prints {"s":"ab-ab"}
- {type: Create, config: {elements: [{s: ab}, {s: c}]}}
- type: Sql
  config:
    language: javascript
    query: select twice(s, '-') as s from PCOLLECTION where is_long(s)
    functions:
      twice: {callable: "(s, between) => s + between + s", output_type: string}
      is_long: {callable: "s => s.length > 1", kind: filter}
- type: LogForTesting

--- # a function with no arguments
# prints {"same":true}
- {type: Create, config: {elements: [1]}}
- type: Sql
  config:
    query: select length(v()) > 0 as same from PCOLLECTION
    functions: {v: {path: plain.wasm, name: "orders#version"}}
- type: LogForTesting

--- # too few arguments
# exit 2
# says `pair` takes 2 arguments (left, right), and the query gives it 1
# at pair(
- {type: Create, config: {elements: [1]}}
- {type: Sql, config: {query: select pair(element) from PCOLLECTION, functions: {pair: {path: fixtures.wasm, name: add_pair}}}}

--- # an argument of the wrong type
# exit 2
# says in the call of `twice`
# says string does not fit int64
- {type: Create, config: {elements: [a]}}
- {type: Sql, config: {query: select twice(element) from PCOLLECTION, functions: {twice: {path: fixtures.wasm, name: double}}}}

--- # a function that gives several rows
# exit 2
# says `repeat` is a `flat-map` function
- {type: Create, config: {elements: [a]}}
- {type: Sql, config: {query: select f(element) from PCOLLECTION, functions: {f: {path: fixtures.wasm, name: repeat}}}}
