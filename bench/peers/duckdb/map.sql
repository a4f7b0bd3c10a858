copy (select ts, "user", split_part(url, '/', 2) as section, bytes from '$in/clicks.parquet' where starts_with(url, '/'))
  to '$out/result.parquet' (compression snappy);
