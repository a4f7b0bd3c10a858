--- # one input is PCOLLECTION, names keep their case, and backquotes take any name
# prints {"userId":1,"Total Price":6,"userid":"a"}
- {type: Create, config: {elements: [{userId: 1, userid: a, unit price: 3}, {userId: 2, userid: b, unit price: 1}]}}
- {type: Sql, config: {query: "SELECT userId, SUM(`unit price` * 2) AS `Total Price`, MIN(userid) userid FROM PCOLLECTION WHERE `unit price` > 1 GROUP BY userId"}}
- {type: LogForTesting}
--- # columns with no name are named as in Beam
# prints {"id":1,"EXPR$1":2,"id0":1,"city":"Oslo"}
- {type: Create, config: {elements: [{id: 1, address: {city: Oslo}}]}}
- {type: Sql, config: {query: "select a.id, a.id + 1, b.id, a.address.city from PCOLLECTION a join PCOLLECTION b on a.id = b.id"}}
- {type: LogForTesting}
--- # the spellings of Calcite
# prints {"m":1,"t":2.5,"hour":"2024-05-06T07:00:00Z"}
- {type: Create, config: {elements: [{n: 7, x: 2.59}, {n: 9, x: 0.5}]}}
- type: Sql
  config:
    query: >
      SELECT MOD(n, 3) m, TRUNCATE(x, 1) t, FLOOR(TIMESTAMP '2024-05-06 07:08:09' TO HOUR) AS `hour`
      FROM PCOLLECTION WHERE RAND() < 1 ORDER BY n FETCH FIRST 1 ROWS ONLY;
- {type: LogForTesting}
--- # a function of the pipeline keeps a name that Calcite has too
# prints {"n":14}
- {type: Create, config: {elements: [{n: 7}]}}
- {type: Sql, config: {query: select sign(n) as n from PCOLLECTION, functions: {sign: {path: fixtures.wasm, name: double}}}}
- {type: LogForTesting}
--- # a query needs no input
# prints {"n":1,"s":"a"}
# prints {"n":2,"s":null}
- {type: Sql, config: {query: "select * from (values (1, 'a'), (2, null)) t(n, s)"}}
- {type: LogForTesting}
--- # an aggregate of no rows is one row
# prints {"n":0,"total":null,"mean":null,"spread":null,"kinds":0}
- {type: Create, config: {elements: [{x: 1}]}}
- {type: Sql, config: {query: "select count(*) n, sum(x) total, avg(x) mean, stddev(x) spread, count(distinct x) kinds from PCOLLECTION where x > 1"}}
- {type: LogForTesting}
--- # NOT IN is never true of a subquery that has a null
# prints {"x":1,"case":"no null"}
# prints {"x":1,"case":"no row"}
# prints {"x":2,"case":"no row"}
# prints {"x":null,"case":"no row"}
- {type: Create, config: {elements: [{x: 1}, {x: 2}, {x: null}]}}
- type: Sql
  config:
    query: |
      select x, 'a null' as `case` from PCOLLECTION where x not in (select x from PCOLLECTION where x is distinct from 1)
      union all select x, 'no null' from PCOLLECTION where x not in (select x from PCOLLECTION where x = 2)
      union all select x, 'no row' from PCOLLECTION where x not in (select x from PCOLLECTION where x = 3)
- {type: LogForTesting}
--- # a query applies to each window
# prints {"k":"a","n":1,"place":1}
# prints {"k":"a","n":2,"place":1}
# prints {"k":"b","n":1,"place":2}
- {type: Create, config: {elements: [{t: 1, k: a}, {t: 2, k: a}, {t: 3, k: b}, {t: 11, k: a}]}}
- {type: AssignTimestamps, config: {timestamp: t}}
- type: Sql
  windowing: {type: fixed, size: 10s}
  config: {query: "select k, count(*) n, rank() over (order by count(*) desc) place from PCOLLECTION group by k"}
- {type: LogForTesting}
--- # a sum that overflows under OVER fails its rows, and never wraps
# exit 1
# says a row failed
- {type: Create, config: {elements: [{n: 9223372036854775807}, {n: 1}]}}
- {type: Sql, config: {query: "select sum(n) over () total from PCOLLECTION"}}
--- # a subquery that stands for one value may not have two rows
# exit 1
# says a subquery that stands for one value gave 2 rows
- {type: Create, config: {elements: [{n: 1}, {n: 2}]}}
- {type: Sql, config: {query: "select n, (select n from PCOLLECTION) other from PCOLLECTION"}}
--- # a row that fails in a WITH query is one dead letter, however often that is used
# prints {"q":2}
# prints {"element":{"id":1,"n":0}}
transforms:
  - {type: Create, config: {elements: [{id: 1, n: 0}, {id: 2, n: 5}]}}
  - type: Sql
    input: Create
    config:
      query: with w as (select 10 / n as q from PCOLLECTION) select a.q from w a join w b on a.q = b.q
      error_handling: {output: bad}
  - {type: LogForTesting, name: Good, input: Sql}
  - {type: MapToFields, input: Sql.bad, config: {fields: {element: element}}}
  - {type: LogForTesting, name: Bad, input: MapToFields}
--- # a row that fails in one aggregate joins none, and FILTER guards its own
# prints {"n":2,"guarded":2,"total":7}
# report Sql /dead/invalid 1
transforms:
  - {type: Create, config: {elements: [{a: 0, b: 2}, {a: 5, b: 2}, {a: 5, b: 0}]}}
  - type: Sql
    input: Create
    config:
      query: select count(*) n, sum(10 / a) filter (where a <> 0) guarded, sum(7 / b) + 1 total from PCOLLECTION
      error_handling: {output: bad}
  - {type: LogForTesting, input: Sql}
  - {type: WriteToJson, input: Sql.bad, config: {path: bad.json}}
--- # a wrong column is found in its line of the file
# exit 2
# says there is no column `amont`
# says did you mean `amount`?
# at amont > 1
- {type: Create, config: {elements: [{amount: 1}]}}
- type: Sql
  config:
    query: >
      select amount, 'amont'
      from PCOLLECTION
      where amont > 1
--- # a name in the wrong case
# exit 2
# says names keep their case: did you mean `ID`?
# at id from
- {type: Create, config: {elements: [{ID: 1}]}}
- {type: Sql, config: {query: select id from PCOLLECTION}}
--- # a mistake of syntax, after letters of several bytes
# exit 2
# says expected an expression, but found `)`
# at ) from
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sql, config: {query: "select 'æøå', abs(n +) from PCOLLECTION"}}
--- # a query that ends too soon
# exit 2
# says but the SQL ends
# at where
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sql, config: {query: select n from PCOLLECTION where}}
--- # a wrong table
# exit 2
# says there is no table `order`
# says did you mean `orders`?
transforms:
  - {type: Create, config: {elements: [{n: 1}]}}
  - {type: Sql, input: {orders: Create, users: Create}, config: {query: "select * from `order`"}}
--- # a file is no table
# file secret.csv "a\n1\n"
# exit 2
# says there is no table `secret.csv`
# at secret.csv'
- {type: Sql, config: {query: "select * from 'secret.csv'"}}
--- # there is no information schema
# exit 2
# says there is no table `information_schema.tables`
- {type: Sql, config: {query: select * from information_schema.tables}}
--- # there are no table functions
# exit 2
# says there is no table function `generate_series`
# at generate_series
- {type: Sql, config: {query: "select * from generate_series(1, 1000000000000)"}}
--- # no other statement is parsed
# exit 2
# says expected a query, but found `copy`
- {type: Sql, config: {query: "copy (select 1) to 'out.csv'"}}
--- # nor is one after the query
# exit 2
# says expected the end of the SQL, but found `set`
# at set a
- {type: Sql, config: {query: "select 1; set a = 1"}}
--- # a query makes no table
# exit 2
# says a query cannot have INTO
- {type: Sql, config: {query: select 1 into t}}
--- # a query does not recurse
# exit 2
# says a query cannot have WITH RECURSIVE
# at recursive
- {type: Sql, config: {query: with recursive t as (select 1 n union all select n + 1 from t) select * from t}}
--- # a clause that would be ignored is refused
# exit 2
# says a query cannot have TABLESAMPLE
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sql, config: {query: select * from PCOLLECTION tablesample (10 percent)}}
--- # a subquery that cannot be a join
# exit 2
# says would have to run again for each row
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sql, config: {query: "select (select b.n from PCOLLECTION b where b.n > a.n order by 1 limit 1) from PCOLLECTION a"}}
--- # a long chain of operators
# exit 2
# says more than 256 operators within each other
- {type: Sql, config: {query: "select 1{% for n in range(20000) %}+1{% endfor %}"}}
--- # deep brackets
# exit 2
# says more than 32 brackets within each other
- {type: Sql, config: {query: "select {{ '(' * 5000 }}1{{ ')' * 5000 }}"}}
--- # a deep type
# exit 2
# says more than 256 operators within each other
- {type: Sql, config: {query: "select cast(null as int{{ '[]' * 50000 }})"}}
--- # a long query
# exit 2
# says this SQL is longer than 128 KiB
- {type: Sql, config: {query: "select '{{ 'x' * 140000 }}'"}}
--- # WITH queries that double at each step
# exit 2
# says reads more than 256 tables
- {type: Sql, config: {query: "with t0 as (select 1 n){% for n in range(40) %}, t{{ n + 1 }} as (select a.n from t{{ n }} a, t{{ n }} b){% endfor %} select * from t40"}}
--- # an expression that doubles at each step
# exit 2
# says too many of BETWEEN, IN, CASE and COALESCE within each other
- {type: Create, config: {elements: [{b: true}]}}
- {type: Sql, config: {query: "select {{ '(' * 30 }}b{{ ' between b and true)' * 30 }} from PCOLLECTION"}}
--- # a filter that would double at each step stays where it is
# prints {"n":1099511627776}
- {type: Create, config: {elements: [{n: 1}, {n: 0}]}}
- {type: Sql, config: {query: "with t0 as (select n from PCOLLECTION){% for n in range(40) %}, t{{ n + 1 }} as (select n + n as n from t{{ n }}){% endfor %} select * from t40 where n > 0"}}
- {type: LogForTesting}
--- # too many grouping sets
# exit 2
# says more than 64 grouping sets
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sql, config: {query: "select count(*) from PCOLLECTION group by cube(n{% for n in range(40) %}, n + {{ n }}{% endfor %})"}}
--- # a subquery that reaches two queries out
# exit 2
# says a subquery cannot use `a.n`, which is two queries further out
- {type: Create, config: {elements: [{n: 1}]}}
- type: Sql
  config:
    query: select n from PCOLLECTION a where exists (select 1 from PCOLLECTION b where exists (select 1 from PCOLLECTION c where c.n = a.n + b.n))
--- # USING in a chain with a full join
# exit 2
# says can have USING only if it is the one join of two named tables
# at using
- {type: Create, config: {elements: [{n: 1}]}}
- {type: Sql, config: {query: select n from PCOLLECTION a full join PCOLLECTION b using (n) join PCOLLECTION c using (n)}}
--- # subqueries that nest through WITH queries
# exit 2
# says more than 8 subqueries in each other's expressions
- {type: Sql, config: {query: "with t0 as (select 1 n){% for n in range(40) %}, t{{ n + 1 }} as (select (select n from t{{ n }}) n){% endfor %} select * from t40"}}
--- # many long chains of arithmetic
# exit 2
# says too many long chains of arithmetic
- {type: Sql, config: {query: "select 1{% for n in range(100) %}, 1{{ '+1' * 250 }}{% endfor %}"}}
