# Nexmark q2: the bids on some auctions.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}/bids-*.csv"}
    - type: FlatMap
      config: {fn: {path: "{{ udfs }}", name: of_chosen_auctions}}
    - type: WriteToCsv
      config: {path: "{{ out }}/result.csv"}
