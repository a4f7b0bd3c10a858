--- # each way to fail in a built-in is one dead letter
# prints {"id":1,"q":2,"n":7,"p":8,"f":0.5}
# prints {"id":2,"msg":"division by zero","kind":"invalid"}
# prints {"id":3,"msg":"Cannot cast string 'x' to value of Int64 type","kind":"invalid"}
# prints {"id":4,"msg":"overflow: 9223372036854775807 * 2","kind":"invalid"}
# prints {"id":5,"msg":"division by zero","kind":"invalid"}
# prints {"id":6,"msg":"division by zero","kind":"invalid"}
transforms:
  - type: Create
    config:
      elements:
        - {id: 1, a: 4, b: 2, s: "7", x: 2.0}
        - {id: 2, a: 4, b: 0, s: "7", x: 2.0}
        - {id: 3, a: 4, b: 2, s: x, x: 2.0}
        - {id: 4, a: 9223372036854775807, b: 2, s: "7", x: 2.0}
        - {id: 5, a: 4, b: 2, s: "7", x: 0.0}
        - {id: 6, a: 4, b: 0, s: x, x: 0.0}
  - type: Sql
    input: Create
    config:
      query: select id, a / b as q, cast(s as bigint) as n, a * b as p, 1 / x as f from PCOLLECTION
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: {id: element.id, msg: msg, kind: kind}}}
  - {type: LogForTesting, name: A, input: Sql}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # a failed row joins no aggregate
# prints {"k":"a","n":2,"total":7,"most":10}
# prints {"id":2}
# prints {"id":4}
transforms:
  - {type: Create, config: {elements: [{id: 1, k: a, b: 2}, {id: 2, k: a, b: 0}, {id: 3, k: a, b: 5}, {id: 4, k: z, b: 0}]}}
  - type: Sql
    input: Create
    config:
      query: select k, count(*) as n, sum(10 / b) as total, max(20 / b) as most from PCOLLECTION group by k
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: {id: element.id}}}
  - {type: LogForTesting, name: A, input: Sql}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # a threshold counts each input row once, however many steps it passes
# exit 1
# says 1 of 4 rows failed
transforms:
  - {type: Create, config: {elements: [0, 1, 2, 3]}}
  - type: Sql
    input: Create
    config:
      query: select sum(q * 2) from (select distinct 6 / element as q from PCOLLECTION where element + 1 > 0)
      error_handling: {output: bad, threshold: 0.2}
  - {type: LogForTesting, input: Sql.bad}

--- # guards protect their rows
# prints {"a":4,"c":2,"s":2,"o":true,"n":2,"w":4,"z":-4.0}
# prints {"a":1,"c":null,"s":-1,"o":true,"n":null,"w":1,"z":null}
- {type: Create, config: {elements: [{a: 4, b: 2}, {a: 1, b: 0}]}}
- type: Sql
  config:
    query: |
      select a, case when b <> 0 then a / b end as c, case b when 0 then -1 else a / b end as s,
        a / b > 1 or b = 0 as o, a / nullif(b, 0) as n, coalesce(a, a / b) as w,
        a / nullif(cast(b as double) * -0.5, 0) as z
      from PCOLLECTION
- type: LogForTesting

--- # a condition guards in any order, and from a subquery
# prints {"a":4}
# prints {"a":4}
# prints {"a":4}
- {type: Create, config: {elements: [{a: 4, b: 2, ok: true}, {a: 1, b: 0, ok: null}]}}
- type: Sql
  config:
    query: |
      select a from PCOLLECTION where b <> 0 and a / b > 1
      union all select a from PCOLLECTION where a / b > 1 and ok
      union all select a from (select a, a / b as q from PCOLLECTION where b * 2 <> 0) where q > 1
- type: LogForTesting

--- # constants do not wrap either
# exit 1
# says overflow: 9223372036854775807 + 1
- {type: Create, config: {elements: [1]}}
- {type: Sql, config: {query: select 9223372036854775807 + 1 as n from PCOLLECTION}}

--- # a negation, a shift and a decimal do not wrap
# prints {"msg":"overflow: 2 << 62"}
# prints {"m":-1,"e":2,"s":4611686018427387904}
# prints {"msg":"overflow: 0 - -9223372036854775808"}
# prints {"msg":"overflow: the result has more than 38 digits"}
transforms:
  - type: Create
    config:
      elements:
        [{n: -9223372036854775808, d: "1"}, {n: 1, d: "60000000000000000000000000000000000000"}, {n: 2, d: "1"}, {n: 1, d: "1"}]
  - type: Sql
    input: Create
    config:
      query: select -n as m, cast(d as decimal(38, 0)) * 2 as e, n << 62 as s from PCOLLECTION
      error_handling: {output: bad}
  - {type: LogForTesting, name: Good, input: Sql}
  - {type: MapToFields, input: Sql.bad, config: {fields: [msg]}}
  - {type: LogForTesting, input: MapToFields}

--- # a decimal literal loses nothing beside a float or in a quotient
# prints {"large":true,"small":true,"share":1e-6,"exact":0.3,"either":1e30}
- {type: Create, config: {elements: [{x: 1.0e+30, y: 1.0e-30, n: 1}]}}
- type: Sql
  config:
    query: |
      select x > 0.5 as large, y > 0.0 as small, n / 1000000.0 as share, n * 0.1 + 0.2 as exact, coalesce(x, 0.5) as either
      from PCOLLECTION
- type: LogForTesting

--- # a row that asks for too much memory fails alone
# prints {"n":3}
# prints {"n":3}
# prints {"n":3}
# prints {"n":3}
# prints {"msg":"`repeat` would take more than 16 MiB for one row","kind":"output"}
# prints {"msg":"`lpad` would take more than 16 MiB for one row","kind":"output"}
# prints {"msg":"`range` would take more than 16 MiB for one row","kind":"output"}
# prints {"msg":"`array_repeat` would take more than 16 MiB for one row","kind":"output"}
transforms:
  - {type: Create, config: {elements: [3, 2000000000]}}
  - type: Sql
    input: Create
    config:
      query: |
        select cast(length(repeat('x', element)) as bigint) as n from PCOLLECTION
        union all select length(lpad('x', element)) from PCOLLECTION
        union all select cast(cardinality(range(element)) as bigint) from PCOLLECTION
        union all select cast(cardinality(array_repeat('x', element)) as bigint) from PCOLLECTION
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: [msg, kind]}}
  - {type: LogForTesting, name: A, input: Sql}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # rows that are only too large together all pass
# prints {"n":1,"bytes":7000001}
# prints {"n":2,"bytes":7000002}
# prints {"n":3,"bytes":7000003}
# prints {"n":4,"bytes":7000004}
# prints {"n":5,"bytes":0}
- {type: Create, config: {elements: [1, 2, 3, 4, 5]}}
- type: Sql
  config:
    query: |
      select element as n, case when element < 5 then octet_length(repeat('x', 7000000 + element)) else 0 end as bytes
      from PCOLLECTION
- type: LogForTesting

--- # a function that grows may stand in a key and an aggregate
# prints {"k":"x","n":2,"longest":"yyy"}
# prints {"k":"","n":1,"longest":"yy"}
- {type: Create, config: {elements: [1, 2, 3]}}
- type: Sql
  config: {query: "select repeat('x', element % 2) as k, count(*) as n, max(repeat('y', element)) as longest from PCOLLECTION group by 1"}
- type: LogForTesting

--- # times, and what lies between them
# prints {"far":"2500-01-01T00:00:00Z","from_seconds":"1970-01-01T00:01:00Z","long":true}
- {type: Create, config: {elements: [{s: "2500-01-01 00:00:00", n: 60}]}}
- type: Sql
  config:
    query: |
      select far, from_seconds, gap > interval '1' day as long
      from (select distinct cast(s as timestamp) as far, cast(n as timestamp) as from_seconds,
              cast(n * 10000 as timestamp) - cast(n as timestamp) as gap from PCOLLECTION)
- type: LogForTesting

--- # a value of type any is passed on, or cast
# prints {"v":5,"n":5,"s":"5","d":5}
# prints {"v":"7","n":7,"s":"7","d":"7"}
# prints {"v":[1],"n":null,"s":"[1]","d":[1]}
# prints {"v":null,"n":null,"s":null,"d":"none"}
- {type: Create, config: {elements: [{v: 5}, {v: "7"}, {v: [1]}, {v: null}]}}
- type: Sql
  config: {query: "select v, try_cast(v as bigint) as n, cast(v as varchar) as s, case when v is null then 'none' else v end as d from PCOLLECTION"}
- type: LogForTesting

--- # a value of type any is not compared as its bytes
# exit 2
# says `v` is of type any, and SQL needs to know its type here
- {type: Create, config: {elements: [{v: 5}, {v: a}]}}
- {type: Sql, config: {query: "select * from PCOLLECTION where v < 'b'"}}

--- # SQL stands wherever an expression does
# prints {"user":"ANN","size":"large","window_start":"1970-01-01T00:01:00Z"}
transforms:
  - {type: Create, config: {elements: [{user: ann, timestamp: 61, n: 9}, {user: bob, timestamp: 0, n: 9}, {user: cy, timestamp: 1, n: 1}]}}
  - {type: Filter, input: Create, config: {language: calcite, keep: "`timestamp` > 0 AND n BETWEEN 1 AND 10"}}
  - {type: AssignTimestamps, input: Filter, config: {language: sql, timestamp: "to_timestamp(`timestamp`)"}}
  - {type: WindowInto, input: AssignTimestamps, windowing: {type: fixed, size: 60}}
  - type: MapToFields
    input: WindowInto
    config: {language: sql, fields: {user: "UPPER(`user`)", size: {expression: "case when n > 5 then 'large' else 'small' end"}}}
  - {type: Partition, input: MapToFields, config: {language: sql, by: lower(size), outputs: [large, small]}}
  - {type: ExtractWindowingInfo, input: Partition.large, config: {fields: [window_start]}}
  - {type: LogForTesting, input: ExtractWindowingInfo}

--- # an expression in SQL has dead letters
# prints {"q":5}
# prints {"element":{"n":0},"msg":"division by zero"}
transforms:
  - {type: Create, config: {elements: [{n: 2}, {n: 0}]}}
  - {type: MapToFields, name: T, input: Create, config: {language: sql, fields: {q: 10 / n}, error_handling: {output: bad}}}
  - {type: MapToFields, name: Why, input: T.bad, config: {fields: [element, msg]}}
  - {type: LogForTesting, name: A, input: T}
  - {type: LogForTesting, name: B, input: Why}

--- # aggregates in SQL in a Combine
# prints {"k":"a","rows":2,"spread":2,"n":4,"kinds":2}
- {type: Create, config: {elements: [{k: a, n: 1}, {k: a, n: 3}]}}
- type: Combine
  config:
    language: sql
    group_by: k
    combine: {rows: "count(*)", spread: "max(n) - min(n)", n: sum, kinds: {fn: "count(distinct n)"}}
- type: LogForTesting

--- # a mistake in an expression
# exit 2
# says there is no column `nme`
# at nme
- {type: Create, config: {elements: [{name: a}]}}
- {type: MapToFields, config: {language: sql, fields: {n: upper(nme)}}}

--- # SQL where a function is needed
# exit 2
# says `language: sql` has only expressions, and a function is needed here
- {type: Create, config: {elements: [1]}}
- {type: Map, config: {language: sql, fn: element + 1}}

--- # large values that are too much together cost their row
# prints {"via":"chain","n":12}
# prints {"via":"operands","n":12}
# prints {"via":"columns","n":3}
# prints {"msg":"the values that SQL makes of one row would take more than 32 MiB together","kind":"output"}
# prints {"msg":"the values that SQL makes of one row would take more than 32 MiB together","kind":"output"}
# prints {"msg":"the values that SQL makes of one row would take more than 32 MiB together","kind":"output"}
transforms:
  - {type: Create, config: {elements: [{n: 3}, {n: 9000000}]}}
  - type: Sql
    input: Create
    config:
      query: |
        select 'chain' as via, octet_length(repeat('a', n) || repeat('b', n) || repeat('c', n) || repeat('d', n)) as n from PCOLLECTION
        union all
        select 'operands', octet_length(concat(repeat('a', n), repeat('b', n), repeat('c', n), repeat('d', n))) from PCOLLECTION
        union all
        select 'columns', octet_length(least(a, b, c, d)) from (
          select distinct repeat('a', n) a, repeat('b', n) b, repeat('c', n) c, repeat('d', n) d from PCOLLECTION)
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: [msg, kind]}}
  - {type: LogForTesting, name: A, input: Sql}
  - {type: LogForTesting, name: B, input: MapToFields}

--- # large constants are not made while the query is planned
# exit 1
# says the values that SQL makes of one row would take more than 32 MiB together
- {type: Sql, config: {query: "select octet_length(concat(repeat('a', 12000000), repeat('b', 12000000), repeat('c', 12000000)))"}}
- type: LogForTesting

--- # rows whose columns are only too large together all pass
# prints {"n":3,"bytes":54000018}
- {type: Create, config: {elements: [{n: 6000001}, {n: 6000002}, {n: 6000003}]}}
- {type: MapToFields, config: {language: sql, fields: {a: "repeat('a', n)", b: "repeat('b', n)", c: "repeat('c', n)"}}}
- {type: Sql, config: {query: "select count(*) as n, sum(octet_length(a) + octet_length(b) + octet_length(c)) as bytes from PCOLLECTION"}}
- type: LogForTesting
