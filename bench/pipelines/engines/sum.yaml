# Sums the values of each key, with a sandboxed CombineFn.
pipeline:
  type: chain
  transforms:
    - type: ReadFromParquet
      config: {path: "{{ input }}/{{ name }}.parquet"}
    - type: Combine
      config:
        group_by: key
        combine:
          total: {value: value, fn: {path: "{{ udfs }}", name: total}}
    - type: WriteToParquet
      config: {path: "{{ out }}/result.parquet"}
