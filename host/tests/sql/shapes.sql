-- One query a line, each of which DuckDB runs too. The tables are in test_shapes.py.
select * from t
select t.id, u.id as other from t join u on t.k = u.k
select t.id, u.id as other from t left join u on t.k = u.k and t.n < u.n
select t.id, u.id as other from t right join u on t.k = u.k and t.n < u.n
select t.id, u.id as other from t full join u on t.k = u.k and t.s = u.s
select t.id, u.id as other from t full join u on t.n < u.n - 3
select t.id, u.id as other from t join u on t.k is not distinct from u.k and t.n + 1 = u.n
select k, t.id, u.id as other from t full join u using (k)
select count(*) from t, u
select count(*) from t left join u on false
select t.id, u.id as b, v.id as c from t, u, t v where t.k = u.k and u.n = v.n and t.s <> v.s
select a.id, b.s from (select id, k from t) a join (select k, s from t) b on a.k = b.k
select id from t where exists (select 1 from u where u.k = t.k and u.n <> t.n)
select id from t where not exists (select 1 from u where u.k = t.k and u.n > t.n)
select id from t where exists (select 1 from u where n > 100) or k = 1
select id from t where k in (select k from u) or n = 1
select id from t where k not in (select k from u)
select id from t where k not in (select k from u where k > 2)
select id from t where k not in (select k from u where id < 0)
select id from t where k + 1 not in (select k from u where u.s = t.s)
select id from t where k not in (select k from u where u.n > t.n + 2)
select id from t where (k, n) not in (select k, n from u where id < 6)
select id from t where 7 not in (select k from u)
select id, k in (select k from u where id < 5) from t
select id, k not in (select k from u where u.s = t.s) from t
select id from t where n > all (select n from u where id < 3)
select id from t where n < any (select n from u)
select id, (select max(n) from u), (select n from u where id = 2), (select n from u where id < 0) from t
select id, (select count(*) from u where u.k = t.k), (select sum(d) from u where u.k = t.k) from t
select id from t where n > (select avg(n) from u where u.k = t.k)
select k, sum(n - (select min(n) from u)) from t group by k
select id from t order by n * (select max(n) from u), id limit 5
select t.id, l.total from t, lateral (select sum(n) as total from u where u.k = t.k) l
select k, count(*), count(n), sum(n), min(s), max(d), avg(d), sum(d), bool_and(n > 1), bool_or(n > 4) from t group by k
select k, count(distinct n) from t group by k
select k, count(distinct n), count(distinct s), sum(distinct n), avg(distinct d), count(*) from t group by k
select count(distinct n), sum(d), min(s) from t
select k, count(*) filter (where n > 2), sum(d) filter (where s = 'a'), count(distinct s) filter (where n > 2) from t group by k
select k, stddev(f), var_pop(f), median(f), corr(f, n), string_agg(s, '-' order by id desc) from t group by k
select k, array_agg(n order by id) filter (where n > 1), array_agg(distinct s order by s) from t group by k
select k, percentile_cont(0.25) within group (order by f desc) from t group by k
select k % 2, s, sum(n) from t group by 1, 2 having count(*) > 1
select k, s, sum(n), grouping(k), grouping(s) from t group by rollup (k, s)
select k + 1, s, count(*), median(f) from t group by cube (k + 1, s)
select k, s, count(*) from t group by grouping sets ((k), (k), (s), ())
select k, count(*) from t where id < 0 group by rollup (k)
select count(*), sum(n) from t where false
select distinct k, s from t
select distinct on (k) k, id from t order by k, id desc
select id from t order by n desc nulls last, id limit 4 offset 2
select count(*) from (select * from t limit 7)
select k from t union select k from u
select k, d from t union all select n, n from u
select k, s from t intersect select k, s from u
select k, s from t except select k, s from u
select id, row_number() over (partition by k order by id), rank() over (order by n), lag(s, 1, 'none') over (partition by k order by id) from t
select id, sum(n) over (partition by k), avg(d) over (partition by k % 2 order by id), sum(d) over (order by id rows between 1 preceding and 1 following) from t
select id, count(*) over (), count(n) filter (where n > 2) over (partition by s), max(n + 1) over (order by k range between 1 preceding and current row) from t
select id from t qualify row_number() over (partition by s order by id desc) <= 2
with w as (select k, sum(n) as total from t group by k) select k from w where total = (select max(total) from w)
with w as (select * from t where n > 1), x as (select a.id, b.k from w a join w b on a.n = b.n) select * from x union all select * from x
select id, unnest(xs) from t
select id, unnest(xs), unnest([k, n, id]) from t
select id, x from t cross join unnest(t.xs) as items(x)
select id, x from t, unnest(xs) items(x) where x > n
select t.id, name from t join (values (1, 'one'), (2, 'two')) v(k, name) on t.k = v.k
select 1 + 1
select k, count(*), count(t.k) from t right join u using (k) where k > 1 group by k order by k
select * from (select k, id from t) a full join (select k, id as other from u) b using (k)
select id from t semi join u on t.k = u.k and u.id < 3
select id as "Id" from t "T" where "T".k in (select k as "K" from u "U" where "U".n = "T".n) order by "Id" limit 3
select u.id, (select count(*) from t where t.id = u.id + 0), (select sum(n) from t where t.id = u.id) from u where u.id = 3
select u.id, g.total from u join (select id, sum(n) as total from t group by id) g on g.id = u.id where u.k = 1 and u.n = 2
select 1, count(*) from t where id < 0 group by 1
select id, x, y from t, unnest(xs) a(x), unnest(xs) b(y)
