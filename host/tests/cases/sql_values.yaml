--- # a NaN of either sign is the greatest float, and the two zeros are one
# prints {"id":1,"is_large":false,"is_zero":true,"place":1,"peers":2,"least":0.0}
# prints {"id":2,"is_large":false,"is_zero":true,"place":1,"peers":2,"least":0.0}
# prints {"id":3,"is_large":true,"is_zero":false,"place":3,"peers":2,"least":0.0}
# prints {"id":4,"is_large":true,"is_zero":false,"place":3,"peers":2,"least":0.0}
- {type: Create, config: {elements: [{id: 1, x: "0"}, {id: 2, x: "-0.0"}, {id: 3, x: "NaN"}, {id: 4, x: "-NaN"}]}}
- type: Sql
  config:
    query: |
      select id, x > 1 is_large, case x when 0 then true else false end is_zero,
        rank() over (order by x) place, count(*) over (partition by x) peers, min(x) over () `least`
      from (select id, cast(x as double) x from PCOLLECTION)
- {type: LogForTesting}
--- # nullif guards a division by either zero
# prints {"q":null}
- {type: Create, config: {elements: [{x: -0.0}]}}
- {type: Sql, config: {query: "select 1 / nullif(x, 0) q from PCOLLECTION"}}
- {type: LogForTesting}
--- # a row that has left a frame has no part in its aggregates
# prints {"id":1,"total":"NaN","mean":"NaN","all_small":false}
# prints {"id":2,"total":"NaN","mean":"NaN","all_small":false}
# prints {"id":3,"total":1e20,"mean":5e19,"all_small":false}
# prints {"id":4,"total":3.0,"mean":1.5,"all_small":true}
# prints {"id":5,"total":6.0,"mean":3.0,"all_small":true}
- {type: Create, config: {elements: [{id: 1, x: .nan}, {id: 2, x: 1.0e+20}, {id: 3, x: 1.0}, {id: 4, x: 2.0}, {id: 5, x: 4.0}]}}
- type: Sql
  config:
    query: |
      select id, sum(x) over pair total, avg(x) over pair mean, bool_and(x < 5) over pair all_small
      from PCOLLECTION window pair as (order by id rows 1 preceding)
- {type: LogForTesting}
--- # a decimal that meets a float in a union or a subquery becomes a float
# prints {"x":1e-20,"is_zero":false}
# prints {"x":1e30,"is_zero":false}
# prints {"x":0.5,"is_zero":false}
- {type: Create, config: {elements: [{x: 1.0e-20}, {x: 1.0e+30}]}}
- {type: Sql, config: {query: "select x, x in (select 0.0) is_zero from (select 0.5 x union all select x from PCOLLECTION)"}}
- {type: LogForTesting}
--- # a literal with an exponent is a decimal if it can be, and otherwise a float
# prints {"large":1.5e300,"small":1e-300,"plain":1000.0,"half":0.5}
- {type: Sql, config: {query: "select 1.5e300 large, 1e-300 small, 1e3 plain, 500 / 1e3 half"}}
- {type: LogForTesting}
--- # dates and times meet beyond the year 2262
# prints {"is_open":true,"is_before":true}
- {type: Create, config: {elements: [{until: "9999-12-31", since: "2024-05-06 07:08:09"}]}}
- type: Sql
  config:
    query: |
      select until > now() is_open, since < '9999-12-31' is_before
      from (select cast(until as date) until, cast(since as timestamp) since from PCOLLECTION)
- {type: LogForTesting}
--- # a limit goes by the order of the subquery that it reads
# prints {"n":3}
- {type: Create, config: {elements: [{n: 1}, {n: 3}, {n: 2}]}}
- {type: Sql, config: {query: "with ranked as (select n from PCOLLECTION order by n desc) select * from ranked limit 1"}}
- {type: LogForTesting}
--- # the order of a subquery that only tests rows does not matter
# prints {"n":1}
- {type: Create, config: {elements: [{n: 1}, {n: 2}]}}
- {type: Sql, config: {query: "select n from PCOLLECTION a where exists (select 1 from PCOLLECTION b where b.n = a.n + 1 order by b.n)"}}
- {type: LogForTesting}
--- # EXCEPT compares floats with decimals as floats
# prints {"x":1e-20}
- {type: Create, config: {elements: [{x: 1.0e-20}, {x: 0.0}]}}
- {type: Sql, config: {query: "select x from PCOLLECTION except select 0.0"}}
- {type: LogForTesting}

--- # the functions of times work on far ones
# prints {"month":"9999-12-01T00:00:00Z","week":"9999-12-27T00:00:00Z","year":"9999-01-01T00:00:00Z","bin":"9999-12-31T12:30:00Z","text":"9999-12","future":true,"long":true}
# prints {"month":"1500-05-01T00:00:00Z","week":"1500-05-14T00:00:00Z","year":"1500-01-01T00:00:00Z","bin":"1500-05-17T01:00:00Z","text":"1500-05","future":false,"long":false}
- {type: Create, config: {elements: [{s: "9999-12-31T12:34:56.789Z"}, {s: "1500-05-17T01:02:03Z"}]}}
- type: Sql
  config:
    query: |
      select date_trunc('month', ts) as `month`, floor(ts to week) as `week`, date_trunc('year', cast(ts as date)) as `year`,
        date_bin(interval '15' minute, ts) as bin, to_char(ts, '%Y-%m') as `text`, ts > now() as future,
        ts - date '2000-01-01' > interval '2' hour as long
      from (select to_timestamp(s) as ts from PCOLLECTION)
- type: LogForTesting

--- # a float is rounded at any place
# prints {"fine":2.5,"cut":2.5,"coarse":0.0,"large":true}
- {type: Create, config: {elements: [{x: 2.5}]}}
- type: Sql
  config:
    query: |
      select round(x, 400) as fine, trunc(x, 400) as cut, round(x, -400) as coarse, round(x * 1e307, 2) = x * 1e307 as large from PCOLLECTION
- type: LogForTesting

--- # any aggregate works over a moving frame
# prints {"n":1,"near":"a","later":"b,a","kinds":1.0}
# prints {"n":2,"near":"a-b","later":"a","kinds":1.5}
# prints {"n":3,"near":"b","later":"a","kinds":2.5}
# prints {"n":4,"near":"a","later":null,"kinds":3.5}
- {type: Create, config: {elements: [{n: 1, s: a}, {n: 2, s: b}, {n: 3, s: null}, {n: 4, s: a}]}}
- type: Sql
  config:
    query: |
      select n, string_agg(s, '-') over (order by n rows 1 preceding) as near,
        string_agg(s, ',') over (order by n rows between 1 following and unbounded following) as later,
        avg(distinct n) over (order by n range 1 preceding) as kinds
      from PCOLLECTION
- type: LogForTesting

--- # an escape in LIKE, a multiple of an interval, a large literal and a repeated alias
# prints {"n":2,"n0":3,"percent":true,"any":false,"plain":true,"own":true,"later":"2024-01-03T00:00:00Z","large":9223372036854775808}
- {type: Create, config: {elements: [{n: 2, s: '5\0%'}]}}
- type: Sql
  config:
    query: |
      select n, n + 1 as n, s like '5\0!%' escape '!' as `percent`, s like '!_%' escape '!' as `any`,
        s like '5\0_' as plain, s like s as own,
        timestamp '2024-01-01' + n * interval '1' day as later, 9223372036854775808 as large
      from PCOLLECTION
- type: LogForTesting
