# Groups a click log into visits, with a function that has bugs.
#
#   cofferdam run examples/clicks/pipeline.yaml
#
# Three rows of clicks.csv go wrong: a URL with no leading slash is an error, `/shop/100%` makes the function panic,
# and `/news//today` makes it loop for ever. Each costs one dead letter, and the other rows are counted.
{% set out = out | default("out") %}
{% set udfs = udfs | default("../dist/udfs.wasm") %}
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Clicks
      config: {path: clicks.csv}

    # {ts, user, url, bytes} becomes {ts, user, section, bytes}, in the sandbox.
    - type: ParDo
      name: Parse
      input: Clicks
      config:
        fn: {path: "{{ udfs }}", name: parse_click_buggy}
        limits: {timeout: 200ms}
        # Failed rows go to `Parse.bad`. The job fails if they are more than a quarter of all.
        error_handling: {output: bad, threshold: 0.25}

    - type: WriteToJson
      name: DeadLetters
      input: Parse.bad
      config: {path: "{{ out }}/dead.json"}

    # In a chain, each transform reads the one before it.
    - type: chain
      name: Visits
      input: Parse
      transforms:
        - type: AssignTimestamps
          config: {timestamp: ts}
        # A user's visit ends after 30 minutes without a click.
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
