copy (select key, sum(value)::bigint as total from '$in/hot-key.parquet' group by key)
  to '$out/result.parquet' (compression snappy);
