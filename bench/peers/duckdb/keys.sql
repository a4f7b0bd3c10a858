copy (select key, sum(value)::bigint as total from '$in/keys.parquet' group by key)
  to '$out/result.parquet' (compression snappy);
