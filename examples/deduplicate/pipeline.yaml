# Drops payments that are sent twice. The function remembers each id in state, and a timer forgets it a minute later,
# so memory stays flat however long the stream runs.
#
#   cofferdam run examples/deduplicate/pipeline.yaml
pipeline:
  type: chain
  transforms:
    # A scripted stream. Times are seconds since the epoch.
    - type: TestStream
      config:
        events:
          - {timestamp: 0, elements: [{id: a, user: ann, amount: 5.0}, {id: b, user: bob, amount: 7.5}]}
          - {timestamp: 20, elements: [{id: a, user: ann, amount: 5.0}]} # a repeat
          - watermark: 60 # the timers fire
          - {timestamp: 90, elements: [{id: a, user: ann, amount: 12.0}]} # the id is free again

    - type: ParDo
      name: Deduplicate
      config:
        fn: {path: ../dist/udfs.wasm, name: deduplicate, args: {ttl_seconds: 60}}
        key: id

    - type: WriteToCsv
      config: {path: "{{ out | default('out') }}/payments.csv"}
