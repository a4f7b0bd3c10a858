--- # a row that a join drops fails in no condition after it
# prints {"via":"where","k":1}
# prints {"via":"comma","k":1}
# prints {"via":"on","k":1}
# prints {"via":"left","k":1}
# prints {"via":"column","k":1}
# prints {"via":"equality","k":1}
# prints {"via":"either","k":1}
# prints {"via":"in","k":1}
# prints {"via":"exists","k":1}
# prints {"via":"other key","k":1}
# prints {"via":"later key","k":1}
# prints {"via":"unnest","k":1}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, n: 5, s: "1", tags: [x]}, {k: 0, n: 0, s: x, tags: []}]}}
  - {type: Create, name: B, config: {elements: [{k: 1}, {k: 7}, {k: 8}]}}
  - type: Sql
    input: {a: A, b: B}
    config:
      query: |
        select 'where' as via, a.k from a join b on a.k = b.k where 10 / n > 1
        union all select 'comma', a.k from a, b where cast(s as int) > 0 and a.k = b.k
        union all select 'on', a.k from a join b on a.k = b.k and 10 / n > 1
        union all select 'left', a.k from b left join a on a.k = b.k and 10 / n > 1 where b.k = 1
        union all select 'column', k from (select a.k, 10 / n as q from a join b on a.k = b.k) where q > 1
        union all select 'equality', a.k from a join b on a.k = b.k where cast(s as bigint) = b.k
        union all select 'either', a.k from a join b on a.k = b.k where 10 / n = 2 and b.k = 1 or 10 / n = 3 and b.k = 7
        union all select 'in', k from a where 10 / n > 1 and k in (select k from b)
        union all select 'exists', k from b where exists (select * from a where a.k = b.k and 10 / n > 1)
        union all select 'other key', b.k from a join b on a.k = b.k where 10 / b.k > 1
        union all select 'later key', a.k from a join b on a.k = b.k join (select 1 as id) c on cast(s as bigint) = c.id
        union all select 'unnest', k from (select k, n, unnest(tags) as tag from a) where 10 / n > 1
  - {type: LogForTesting, input: Sql}

--- # a row that passes the join still fails in the condition, once
# prints {"k":1}
# prints {"k":2,"msg":"division by zero"}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, n: 5}, {k: 2, n: 0}, {k: 3, n: 0}, {k: 4, n: 50}]}}
  - {type: Create, name: B, config: {elements: [{id: 1}, {id: 2}, {id: 4}]}}
  - type: Sql
    input: {a: A, b: B}
    config: {query: select k from a join b on k = id where 10 / n > 1, error_handling: {output: bad}}
  - {type: MapToFields, input: Sql.bad, config: {fields: {k: element.k, msg: msg}}}
  - {type: LogForTesting, name: Good, input: Sql}
  - {type: LogForTesting, name: Bad, input: MapToFields}

--- # a key is worked out only for the rows that its table's conditions let pass
# prints {"via":"left","k":1,"id":7}
# prints {"via":"left","k":2,"id":null}
# prints {"via":"pattern","k":1,"id":7}
# prints {"via":"call","k":1,"id":7}
# prints {"via":"comma","k":1,"id":7}
# prints {"via":"in","k":1,"id":7}
transforms:
  - {type: Create, name: A, config: {elements: [{k: 1, n: 2, s: "7"}, {k: 2, n: 3, s: x}]}}
  - {type: Create, name: B, config: {elements: [{id: 7}]}}
  - type: Sql
    input: {a: A, b: B}
    config:
      query: |
        select 'left' as via, k, id from a left join b on n = 2 and cast(s as bigint) = id
        union all select 'pattern', k, id from a, b where regexp_like(s, '^[0-9]+$') and cast(s as bigint) = id
        union all select 'call', k, id from a join b on is_even(n) and cast(s as bigint) = id
        union all select 'comma', k, id from a, b where is_even(length(s) + ascii(s)) and cast(s as bigint) = id
        union all select 'in', k, 7 from a where is_even(length(s) + ascii(s)) and cast(s as bigint) in (select id from b)
      functions: {is_even: {path: fixtures.wasm, name: is_even}}
  - {type: LogForTesting, input: Sql}

--- # a function is not called on the rows that a join or a filter drops
# prints {"id":1}
# prints {"id":1}
# prints {"id":1}
transforms:
  - {type: Create, name: A, config: {elements: [{id: 1, act: fine}, {id: 2, act: panic}]}}
  - {type: Create, name: B, config: {elements: [{k: 1}]}}
  - type: Sql
    input: {a: A, b: B}
    config:
      query: |
        select id from a join b on id = k where f(id, act) > 0
        union all select id from b left join a on id = k and f(id, act) > 0
        union all select id from (select * from a where id * id < 2) where f(id, act) > 0
      functions: {f: {path: misbehaving.wasm, name: map_fn}}
  - {type: LogForTesting, input: Sql}

--- # a stream's joins may call a function in their conditions, and a pair that fails is no match
# prints {"via":"inner","id":1,"n":2}
# prints {"via":"left","id":1,"n":2}
# prints {"via":"left","id":2,"n":null}
# prints {"via":"left","id":3,"n":null}
# prints {"via":"right","id":1,"n":2}
# prints {"via":"exists","id":1,"n":null}
# prints {"via":"not exists","id":2,"n":null}
# prints {"via":"not exists","id":3,"n":null}
# prints {"kind":"trap"}
# prints {"kind":"trap"}
# prints {"kind":"trap"}
# prints {"kind":"trap"}
transforms:
  - {type: TestStream, config: {timestamp_field: id, events: [{elements: [{id: 1}, {id: 2}]}, {elements: [{id: 3}]}]}}
  - {type: Create, config: {elements: [{k: 1, n: 1, act: fine}, {k: 1, n: 2, act: fine}, {k: 2, n: 5, act: panic}]}}
  - type: Sql
    input: {s: TestStream, t: Create}
    config:
      query: |
        select 'inner' as via, id, n from s join t on id = k and f(n, act) > id
        union all select 'left', id, n from s left join t on id = k and f(n, act) > id
        union all select 'right', id, n from t right join s on id = k and f(n, act) > id where id = 1
        union all select 'exists', id, null from s where exists (select * from t where id = k and f(n, act) > id)
        union all select 'not exists', id, null from s where not exists (select * from t where id = k and f(n, act) > id)
      functions: {f: {path: misbehaving.wasm, name: map_fn}}
      error_handling: {output: bad}
  - {type: MapToFields, input: Sql.bad, config: {fields: [kind]}}
  - {type: LogForTesting, name: Good, input: Sql}
  - {type: LogForTesting, name: Bad, input: MapToFields}

--- # a full join of streams cannot call a function in its condition
# exit 2
# says a slow call would stop the stream
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
- type: Sql
  windowing: {type: fixed, size: 10}
  config:
    query: select a.t from PCOLLECTION a full join PCOLLECTION b on a.t = b.t and is_even(a.t + b.t)
    functions: {is_even: {path: fixtures.wasm, name: is_even}}

--- # a stream's sorted rows keep their order through a function
# ordered output
# prints {"twice":6}
# prints {"twice":4}
# prints {"twice":24}
# prints {"twice":22}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 2}, {t: 11}, {t: 1}]}, {elements: [{t: 3}, {t: 12}]}, {watermark: 10}]}}
- type: Sql
  windowing: {type: fixed, size: 10}
  config:
    query: select twice(t) as twice from (select t from PCOLLECTION order by t desc limit 2)
    functions: {twice: {path: fixtures.wasm, name: double}}
- type: LogForTesting

--- # a correlated subquery stands for a value, and fails only an outer row that finds several
# prints {"id":1,"name":"a"}
# prints {"id":4,"name":null}
# prints {"id":2,"msg":"a subquery that stands for one value gave 2 rows"}
transforms:
  - {type: Create, name: A, config: {elements: [{id: 1}, {id: 2}, {id: 4}]}}
  - {type: Create, name: B, config: {elements: [{k: 1, s: a}, {k: 2, s: b}, {k: 2, s: c}, {k: 3, s: d}, {k: 3, s: e}]}}
  - type: Sql
    input: {a: A, b: B}
    config: {query: "select id, (select s from b where k = id) as name from a", error_handling: {output: bad}}
  - {type: MapToFields, input: Sql.bad, config: {fields: {id: element.id, msg: msg}}}
  - {type: LogForTesting, name: Good, input: Sql}
  - {type: LogForTesting, name: Bad, input: MapToFields}

--- # two streams in windows may call a function in an outer join and in EXISTS
# prints {"t":1,"later":3,"found":true}
# prints {"t":2,"later":null,"found":false}
# prints {"t":3,"later":null,"found":true}
# prints {"t":11,"later":null,"found":false}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}, {t: 11}]}, {elements: [{t: 2}, {t: 3}]}]}}
- type: Sql
  windowing: {type: fixed, size: 10}
  config:
    query: |
      select a.t, b.t as later, exists (select * from PCOLLECTION c where c.t <> a.t and is_even(a.t + c.t)) as found
      from PCOLLECTION a left join PCOLLECTION b on a.t < b.t and is_even(a.t + b.t)
    functions: {is_even: {path: fixtures.wasm, name: is_even}}
- type: LogForTesting
