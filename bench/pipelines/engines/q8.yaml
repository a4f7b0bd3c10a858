# Nexmark q8: the people who joined, and opened an auction, in the same ten seconds.
pipeline:
  transforms:
    - type: chain
      name: People
      transforms:
        - type: ReadFromCsv
          config: {path: "{{ input }}/people-*.csv"}
        - type: AssignTimestamps
          config: {timestamp: {path: "{{ udfs }}", name: event_time}}
        - type: WindowInto
          windowing: {type: fixed, size: 10s}

    - type: chain
      name: Sellers
      transforms:
        - type: ReadFromCsv
          config: {path: "{{ input }}/auctions-*.csv"}
        - type: AssignTimestamps
          config: {timestamp: {path: "{{ udfs }}", name: event_time}}
        - type: WindowInto
          windowing: {type: fixed, size: 10s}
        - type: Combine
          config: {group_by: seller, combine: {auctions: count}}

    - type: Join
      input: {people: People, sellers: Sellers}
      config:
        equalities:
          - {people: id, sellers: seller}
        fields: {people: [id, name], sellers: []}

    - type: chain
      input: Join
      transforms:
        - type: ExtractWindowingInfo
          config: {fields: [window_start]}
        - type: WriteToCsv
          config: {path: "{{ out }}/result.csv"}
