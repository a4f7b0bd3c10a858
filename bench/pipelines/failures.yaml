# clicks.yaml with `parse_click_buggy`, which panics on a URL that ends in `%`.
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Clicks
      config: {path: "{{ input }}"}

    - type: ParDo
      name: Parse
      input: Clicks
      config:
        fn: {path: "{{ udfs }}", name: parse_click_buggy}
        error_handling: {output: bad, threshold: 0.05}

    - type: WriteToJson
      name: DeadLetters
      input: Parse.bad
      config: {path: "{{ out }}/dead.json"}

    - type: chain
      name: Visits
      input: Parse
      transforms:
        - type: AssignTimestamps
          config: {timestamp: ts}
        - type: WindowInto
          windowing: {type: sessions, gap: 30m}
        - type: Combine
          config:
            group_by: user
            combine:
              clicks: {value: bytes, fn: count}
              bytes: sum
              sections: {value: section, fn: {path: "{{ udfs }}", name: count_distinct}}
        - type: ExtractWindowingInfo
          config: {fields: [window_start, window_end]}
        - type: WriteToJson
          config: {path: "{{ out }}/visits.json"}
