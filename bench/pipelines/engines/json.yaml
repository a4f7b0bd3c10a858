# Converts a service's request log from JSON Lines to Parquet. The types are inferred.
pipeline:
  type: chain
  transforms:
    - type: ReadFromJson
      config: {path: "{{ input }}/requests.jsonl"}
    - type: WriteToParquet
      config: {path: "{{ out }}/result.parquet"}
