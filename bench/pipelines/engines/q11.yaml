# Nexmark q11: how many bids a person made in each session.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}/bids-*.csv"}
    - type: AssignTimestamps
      config: {timestamp: {path: "{{ udfs }}", name: event_time}}
    - type: WindowInto
      windowing: {type: sessions, gap: 10s}
    - type: Combine
      config: {group_by: bidder, combine: {bids: count}}
    - type: ExtractWindowingInfo
      config: {fields: [window_start, window_end]}
    - type: WriteToCsv
      config: {path: "{{ out }}/result.csv"}
