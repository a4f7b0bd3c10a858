# One row, so one call. The function loops for ever if `url` holds `//`.
pipeline:
  type: chain
  transforms:
    - type: Create
      config:
        elements: [{ts: 0, user: u1, url: "{{ url }}", bytes: 1}]

    - type: ParDo
      name: Parse
      config:
        fn: {path: "{{ udfs }}", name: parse_click_buggy}
        limits: {timeout: "{{ timeout }}"}
        error_handling: {output: bad}

  extra_transforms:
    - type: LogForTesting
      input: Parse.bad
