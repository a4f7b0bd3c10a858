# Nexmark q5: every two seconds, the auctions that had the most bids in the last ten.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}/bids-*.csv"}
    - type: AssignTimestamps
      config: {timestamp: {path: "{{ udfs }}", name: event_time}}
    - type: WindowInto
      windowing: {type: sliding, size: 10s, period: 2s}
    - type: Combine
      name: Count
      config: {group_by: auction, combine: {bids: count}}
    - type: Combine
      name: Hottest
      config:
        group_by: []
        combine:
          best: {value: [auction, bids], fn: {path: "{{ udfs }}", name: hottest}}
    - type: Explode
      config: {fields: best}
    - type: MapToFields
      config: {fields: {auction: best.auction, bids: best.bids}}
    - type: ExtractWindowingInfo
      config: {fields: [window_start]}
    - type: WriteToCsv
      config: {path: "{{ out }}/result.csv"}
