# Takes the section from each click's URL, from Parquet to Parquet.
pipeline:
  type: chain
  transforms:
    - type: ReadFromParquet
      config: {path: "{{ input }}/clicks.parquet"}
    - type: Map
      config: {fn: {path: "{{ udfs }}", name: parse_click}}
    - type: WriteToParquet
      config: {path: "{{ out }}/result.parquet"}
