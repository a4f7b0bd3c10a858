# Nexmark q1: each bid, with its price in euros.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}/bids-*.csv"}
    - type: Map
      config: {fn: {path: "{{ udfs }}", name: in_euros}}
    - type: WriteToCsv
      config: {path: "{{ out }}/result.csv"}
