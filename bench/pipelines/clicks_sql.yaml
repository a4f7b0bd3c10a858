# The job of clicks.yaml as a query, with the same variables.
pipeline:
  transforms:
    - type: chain
      name: Clicks
      transforms:
        - type: ReadFromCsv
          config: {path: "{{ input }}"}
        - type: AssignTimestamps
          config: {timestamp: ts}
        - type: WindowInto
          windowing: {type: sessions, gap: 30m}

    - type: Sql
      name: Parse
      input: Clicks
      config:
        query: |
          select click.user as `user`, count(*) as clicks, sum(click.bytes) as bytes, sections(click.section) as sections
          from (select parse(ts, `user`, url, bytes) as click from PCOLLECTION)
          group by 1
        functions:
          parse: {path: "{{ udfs }}", name: parse_click}
          sections: {path: "{{ udfs }}", name: count_distinct}
        error_handling: {output: bad, threshold: 0.05, threshold_windowing: {type: global}}

    - type: WriteToJson
      name: DeadLetters
      input: Parse.bad
      config: {path: "{{ out }}/dead.json"}

    - type: chain
      name: Visits
      input: Parse
      transforms:
        - type: ExtractWindowingInfo
          config: {fields: [window_start, window_end]}
        - type: WriteToJson
          config: {path: "{{ out }}/visits.json"}
