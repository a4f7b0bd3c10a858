# The first run: two of four clicks meet the function's bugs, and are kept as dead letters. 2-replay.yaml recovers them.
#
#   cofferdam run examples/replay/1-run.yaml
{% set out = out | default("out") %}
pipeline:
  type: chain
  transforms:
    - type: ReadFromJson
      config:
        path: clicks.json
        # JSON cannot say what is a date, a decimal or bytes.
        schema:
          ts: int64
          user: string
          url: string
          bytes: int64
          seen: timestamp
          joined: date
          price: decimal(2)
          token: bytes
          tags: list<string>

    # The event time moves from a field to the row itself, so only a dead letter's `timestamp` can bring it back.
    - type: AssignTimestamps
      config: {timestamp: seen}
    - type: MapToFields
      config: {append: true, drop: [seen]}

    - type: ParDo
      name: Parse
      config:
        fn: {path: ../dist/udfs.wasm, name: parse_click_buggy}
        append: true
        limits: {timeout: 200ms}
        error_handling: {output: bad}

    - type: WriteToJson
      name: Parsed
      config: {path: "{{ out }}/parsed.json"}

  extra_transforms:
    - type: WriteToJson
      name: DeadLetters
      input: Parse.bad
      config: {path: "{{ out }}/dead.json"}
