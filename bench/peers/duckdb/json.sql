copy (from read_ndjson('$in/requests.jsonl')) to '$out/result.parquet' (compression snappy);
