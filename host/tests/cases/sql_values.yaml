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
