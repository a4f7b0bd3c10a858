--- # a query applies to each window of a stream
# prints {"k":"a","total":3,"window_string":"[0.0, 10.0)"}
# prints {"k":"a","total":12,"window_string":"[10.0, 20.0)"}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{k: a, t: 1}, {k: a, t: 12}]}, {elements: [{k: a, t: 2}]}, {watermark: 10}]}}
- {type: WindowInto, windowing: {type: fixed, size: 10}}
- {type: Sql, config: {query: "select k, sum(t) as total from PCOLLECTION group by k"}}
- {type: ExtractWindowingInfo, config: {fields: [window_string]}}
- {type: LogForTesting}
--- # TUMBLE groups by a column's time, and keeps its late rows
# prints {"k":"a","n":2,"first":"1970-01-01T00:00:00Z","last":"1970-01-01T00:00:10Z"}
# prints {"k":"a","n":1,"first":"1970-01-01T00:00:10Z","last":"1970-01-01T00:00:20Z"}
# prints late {"k":"a","t":3}
transforms:
  - type: TestStream
    config: {timestamp_field: t, events: [{elements: [{k: a, t: 1}, {k: a, t: 12}]}, {elements: [{k: a, t: 2}]}, {watermark: 10}, {elements: [{k: a, t: 3}]}]}
  - type: Sql
    input: TestStream
    config:
      late_output: late
      query: |
        select k, count(*) as n,
          TUMBLE_START(to_timestamp(t), INTERVAL '10' SECOND) as first, tumble_end(to_timestamp(t), INTERVAL '10' SECOND) as last
        from PCOLLECTION group by TUMBLE(to_timestamp(t), INTERVAL '10' SECOND), k
  - {type: LogForTesting, input: Sql}
  - {type: LogForTesting, input: Sql.late, config: {prefix: "late "}}
--- # HOP takes its period first, and HAVING can use a bound
# prints {"n":2,"start":"1970-01-01T00:00:00Z"}
# prints {"n":1,"start":"1970-01-01T00:00:05Z"}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}, {elements: [{t: 7}]}]}}
- type: Sql
  config:
    query: |
      select count(*) as n, hop_start(ts, interval '5' second, interval '10' second) as start
      from (select to_timestamp(t) as ts from PCOLLECTION)
      group by hop(ts, interval '5' second, interval '10' second)
      having hop_start(ts, interval '5' second, interval '10' second) >= timestamp '1970-01-01'
- {type: LogForTesting}
--- # SESSION merges each key's rows, with a DISTINCT among the aggregates
# prints {"k":"a","kinds":2,"until":"1970-01-01T00:00:14Z"}
# prints {"k":"a","kinds":1,"until":"1970-01-01T00:00:35Z"}
# prints {"k":"b","kinds":1,"until":"1970-01-01T00:00:08Z"}
- {type: Create, config: {elements: [{k: a, t: 1, v: x}, {k: a, t: 9, v: x}, {k: b, t: 3, v: x}, {k: a, t: 5, v: z}, {k: a, t: 30, v: x}]}}
- type: Sql
  config:
    query: |
      select k, count(distinct v) as kinds, session_end(to_timestamp(t), interval '5' second) as until
      from PCOLLECTION group by k, session(to_timestamp(t), interval '5' second)
- {type: LogForTesting}
--- # a window with an offset, as the only key and the only column
# prints {"start":"1969-12-31T23:59:53Z"}
# prints {"start":"1970-01-01T00:00:03Z"}
- {type: Create, config: {elements: [{t: 1}, {t: 2}, {t: 4}]}}
- type: Sql
  config:
    query: |
      select tumble_start(to_timestamp(t), interval '10' second, interval '3' second) as start
      from PCOLLECTION group by tumble(to_timestamp(t), interval '10' second, interval '3' second)
- {type: LogForTesting}
--- # on bounded rows, the rest of a query sees all its windows together
# ordered output
# prints {"n":3,"most":3}
# prints {"n":2,"most":3}
- {type: Create, config: {elements: [{t: 1}, {t: 11}, {t: 12}, {t: 13}, {t: 21}, {t: 22}]}}
- type: Sql
  config:
    query: |
      with counts as (select count(*) as n from PCOLLECTION group by tumble(to_timestamp(t), interval '10' second))
      select n, (select max(n) from counts) as most from counts order by n desc limit 2
- {type: LogForTesting}
--- # a row with no time is a dead letter, and dead letters are in the input's window
# prints {"n":1}
# prints dead {"n":2}
transforms:
  - {type: Create, config: {elements: [{t: 1, d: 1}, {t: null, d: 1}, {t: 15, d: 0}]}}
  - type: Sql
    input: Create
    config:
      query: select sum(1 / d) as n from PCOLLECTION group by tumble(to_timestamp(t), interval '10' second)
      error_handling: {output: bad}
  - {type: Combine, input: Sql.bad, config: {group_by: [], combine: {n: count}}}
  - {type: LogForTesting, input: Sql}
  - {type: LogForTesting, input: Combine, config: {prefix: "dead "}}
--- # a row that fails in a query's window counts toward the threshold of its input
# exit 1
# says 1 of 2 rows failed in the global window
transforms:
  - {type: Create, config: {elements: [{t: 1, d: 1}, {t: 15, d: 0}]}}
  - type: Sql
    input: Create
    config:
      query: select sum(1 / d) as n from PCOLLECTION group by tumble(to_timestamp(t), interval '10' second)
      error_handling: {output: bad, threshold: 0.4}
  - {type: LogForTesting, input: Sql.bad}
--- # short windows are grouped again into long ones, and come in order
# ordered output
# prints {"most":2}
# prints {"most":1}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}, {t: 51}, {t: 52}]}, {watermark: 30}, {elements: [{t: 61}]}, {watermark: 65}]}}
- type: Sql
  config:
    query: |
      select max(n) as most from (
        select window_start, count(*) as n
        from table(tumble(table PCOLLECTION, descriptor(to_timestamp(t)), interval '10' second)) group by window_start, window_end)
      group by tumble(window_start, interval '1' minute) order by tumble_start(window_start, interval '1' minute)
- {type: LogForTesting}
--- # the top rows of each key and window
# prints {"k":"a","price":9,"place":1}
# prints {"k":"a","price":5,"place":2}
# prints {"k":"b","price":1,"place":1}
# prints {"k":"a","price":2,"place":1}
- type: TestStream
  config:
    timestamp_field: t
    events: [{elements: [{k: a, t: 1, price: 5}, {k: a, t: 2, price: 3}]}, {elements: [{k: b, t: 3, price: 1}, {k: a, t: 4, price: 9}, {k: a, t: 11, price: 2}]}]
- type: Sql
  config:
    query: |
      select k, price, place from (
        select *, row_number() over (partition by window_start, k order by price * 2 desc) as place
        from table(tumble(table (select *, to_timestamp(t) as ts from PCOLLECTION), descriptor(ts), interval '10' second))
      ) where place <= 2
- {type: LogForTesting}
--- # a ROLLUP in each window
# prints {"k":"a","n":1}
# prints {"k":"b","n":1}
# prints {"k":null,"n":2}
# prints {"k":"a","n":1}
# prints {"k":null,"n":1}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{k: a, t: 1}, {k: b, t: 2}, {k: a, t: 11}]}]}}
- type: Sql
  config:
    query: |
      select k, count(*) as n from table(tumble(table PCOLLECTION, descriptor(to_timestamp(t)), interval '10' second))
      group by window_start, rollup(k)
- {type: LogForTesting}
--- # duplicates are dropped in each window
# prints {"id":1,"t":2}
# prints {"id":1,"t":11}
# prints {"id":2,"t":3}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{id: 1, t: 4}, {id: 2, t: 3}]}, {elements: [{id: 1, t: 2}, {id: 1, t: 11}]}]}}
- type: Sql
  windowing: {type: fixed, size: 10}
  config: {query: "select id, t from PCOLLECTION qualify row_number() over (partition by id order by t) = 1"}
- {type: LogForTesting}
--- # two streams are joined in each window
# prints {"t":1,"u":2}
# prints {"t":11,"u":null}
transforms:
  - type: TestStream
    config: {timestamp_field: t, events: [{elements: [{k: a, t: 1}, {k: a, t: 11}]}, {tag: other, elements: [{k: a, t: 2}, {k: a, t: 25}]}]}
  - type: Sql
    input: {a: TestStream, b: TestStream.other}
    windowing: {type: fixed, size: 10}
    config: {query: "select a.t, b.t as u from a left join b using (k)"}
  - {type: LogForTesting, input: Sql}
--- # a stream is joined with a table, and then grouped
# prints {"name":"Ann","n":2}
# prints {"name":null,"n":1}
transforms:
  - {type: TestStream, config: {timestamp_field: t, events: [{elements: [{id: 1, t: 1}, {id: 2, t: 2}]}, {elements: [{id: 1, t: 3}]}]}}
  - {type: Create, config: {elements: [{id: 1, name: Ann}]}}
  - type: Sql
    input: {events: TestStream, users: Create}
    config:
      query: select name, count(*) as n from events left join users using (id) group by name, tumble(to_timestamp(t), interval '1' minute)
  - {type: LogForTesting, input: Sql}
--- # an interval join gives a pair at once, and an unmatched row when its time has passed
# ordered locally
# prints {"ordered":10,"shipped":15,"timestamp":"1970-01-01T00:00:15Z"}
# prints {"ordered":12,"shipped":null,"timestamp":"1970-01-01T00:00:12Z"}
# prints {"ordered":30,"shipped":30,"timestamp":"1970-01-01T00:00:30Z"}
# report Sql /counters {"late rows":1}
transforms:
  - type: TestStream
    config:
      timestamp_field: t
      events:
        - elements: [{id: 1, t: 10}, {id: 2, t: 12}]
        - {tag: shipments, elements: [{id: 1, t: 9}, {id: 1, t: 15}, {id: 2, t: 18}]}
        - watermark: 20
        - {tag: shipments, watermark: 20}
        - {tag: shipments, elements: [{id: 2, t: 13}, {id: 3, t: 30}]}
        - elements: [{id: 3, t: 30}]
  - type: Sql
    input: {o: TestStream, s: TestStream.shipments}
    config:
      drop_late: true
      query: |
        select o.t as ordered, s.t as shipped from o left join s
        on o.id = s.id and to_timestamp(s.t) between to_timestamp(o.t) and to_timestamp(o.t) + interval '5' second
  - {type: ExtractWindowingInfo, input: Sql, config: {fields: [timestamp]}}
  - {type: LogForTesting, input: ExtractWindowingInfo}
--- # rows of every type wait in an interval join unchanged
# prints {"whole":7,"price":1.50,"day":"2024-02-29","share":0.5,"tags":["x",null],"shop":{"open":true,"n":null}}
transforms:
  - type: TestStream
    config: {timestamp_field: t, events: [{elements: [{t: 1, share: 0.5, tags: [x, null], shop: {open: true, n: 1}}]}, {tag: b, elements: [{t: 2}]}]}
  - type: Sql
    name: Typed
    input: TestStream
    config:
      query: |
        select to_timestamp(t) as ts, cast(7 as decimal(5, 0)) as whole, 1.50 as price, date '2024-02-29' as day,
          cast(share as real) as share, tags, named_struct('open', shop.open, 'n', nullif(shop.n, 1)) as shop
        from PCOLLECTION
  - type: Sql
    input: {a: Typed, b: TestStream.b}
    config:
      query: select whole, price, day, share, tags, shop from a, b where a.ts < to_timestamp(b.t) and a.ts > to_timestamp(b.t) - interval '1' hour
  - {type: LogForTesting, input: Sql}
--- # a window after an interval join waits for the pairs of its rows
# prints {"n":1}
transforms:
  - type: TestStream
    config:
      timestamp_field: t
      events: [{elements: [{t: 9}]}, {watermark: 12}, {tag: b, watermark: 12}, {tag: b, elements: [{t: 13}]}]
  - type: Sql
    input: {a: TestStream, b: TestStream.b}
    config:
      query: |
        select count(*) as n from a join b on to_timestamp(b.t) between to_timestamp(a.t) and to_timestamp(a.t) + interval '5' second
        group by tumble(to_timestamp(a.t), interval '10' second)
  - {type: LogForTesting, input: Sql}
--- # rows are joined with their window's result by an interval, as in Flink's Nexmark query 7
# prints {"t":2,"price":9}
# prints {"t":15,"price":4}
- type: TestStream
  config:
    timestamp_field: t
    events: [{elements: [{t: 1, price: 5}, {t: 2, price: 9}]}, {watermark: 8}, {watermark: 11}, {elements: [{t: 15, price: 4}]}, {watermark: 40}]
- type: Sql
  config:
    query: |
      with bids as (select *, to_timestamp(t) as ts from PCOLLECTION)
      select t, price from bids join (
        select max(price) as best, window_start from table(tumble(table bids, descriptor(ts), interval '10' second)) group by window_start
      ) on price = best and ts >= window_start and ts < window_start + interval '10' second
- {type: LogForTesting}
--- # under a trigger, a GROUP BY gives each pane
# ordered output
# prints {"n":1}
# prints {"n":2}
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}, {elements: [{t: 2}]}]}}
- type: Sql
  windowing: {type: global, accumulation_mode: accumulating, trigger: Always}
  config: {query: "select count(*) as n from PCOLLECTION"}
- {type: LogForTesting}
--- # a GROUP BY with no window is refused
# exit 2
# says `GROUP BY` over all of a stream would have to keep it for ever, or take rows back
# says GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)
# at group by
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
- {type: Sql, config: {query: "select t, count(*) from PCOLLECTION group by t"}}
--- # an ORDER BY with no window is refused
# exit 2
# says give this transform `windowing`
# at order by
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
- {type: Sql, config: {query: "select t from PCOLLECTION order by t limit 3"}}
--- # a join of streams that has only one bound is refused
# exit 2
# says bound the times, as in `AND b.ts BETWEEN
# at join
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
- {type: Sql, config: {query: "select a.t from PCOLLECTION a join PCOLLECTION b on to_timestamp(a.t) < to_timestamp(b.t)"}}
--- # an aggregate across a query's windows is refused
# exit 2
# says across a stream's windows would have to take rows back
# says select the window's start and end, and group by those too
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
- {type: Sql, config: {query: "select max(n) from (select count(*) as n from PCOLLECTION group by tumble(to_timestamp(t), interval '1' hour))"}}
--- # a second grouping of accumulating panes is refused
# exit 2
# says in windows that fire more than once would have to take rows back
- {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
- type: Sql
  windowing: {type: fixed, size: 10, allowed_lateness: 5, accumulation_mode: accumulating}
  config: {query: "select sum(n) from (select t, count(*) as n from PCOLLECTION group by t)"}
--- # a table's unmatched rows cannot be kept in a join with a stream
# exit 2
# says a table that is joined with a stream cannot be the side that is kept
transforms:
  - {type: TestStream, config: {timestamp_field: t, events: [{elements: [{t: 1}]}]}}
  - {type: Create, config: {elements: [{t: 1}]}}
  - {type: Sql, input: {a: Create, b: TestStream}, config: {query: "select * from a left join b using (t)"}}
--- # a window's time must be a timestamp
# exit 2
# says to_timestamp_millis(ts)
# at tumble
- {type: Create, config: {elements: [{t: 1}]}}
- {type: Sql, config: {query: "select count(*) from PCOLLECTION group by tumble(t, interval '1' hour)"}}
--- # a window cannot be a month long
# exit 2
# says with no months or years
- {type: Create, config: {elements: [{t: 1}]}}
- {type: Sql, config: {query: "select count(*) from PCOLLECTION group by tumble(to_timestamp(t), interval '1' month)"}}
--- # TUMBLE is no value
# exit 2
# says `TUMBLE` cannot stand here
# at tumble
- {type: Create, config: {elements: [{t: 1}]}}
- {type: Sql, config: {query: "select tumble(to_timestamp(t), interval '1' hour) from PCOLLECTION"}}
--- # a column's times cannot be windowed while the watermark is the clock
# exit 2
# says a column has their times, but their reader's watermark is the clock
# file in/a.json "{\"ts\":1}\n"
- {type: ReadFromJson, config: {path: in, watch: 1s, schema: {ts: timestamp}}}
- {type: Sql, config: {query: "select count(*) from PCOLLECTION group by tumble(ts, interval '1' hour)"}}
