# Nexmark q7: the highest bids of each ten seconds.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}/bids-*.csv"}
    - type: AssignTimestamps
      config: {timestamp: {path: "{{ udfs }}", name: event_time}}
    - type: WindowInto
      windowing: {type: fixed, size: 10s}
    - type: Combine
      config:
        group_by: []
        combine:
          best: {value: [auction, bidder, price, millis], fn: {path: "{{ udfs }}", name: highest_bids}}
    - type: Explode
      config: {fields: best}
    - type: MapToFields
      config: {fields: {auction: best.auction, bidder: best.bidder, price: best.price, millis: best.millis}}
    - type: WriteToCsv
      config: {path: "{{ out }}/result.csv"}
