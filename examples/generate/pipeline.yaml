# Makes a million numbers from one row. The function is splittable: the range is cut into parts that run on all
# threads, each as many short calls, so no call comes near its timeout.
#
#   cofferdam run examples/generate/pipeline.yaml --var stop=1000000000
pipeline:
  type: chain
  transforms:
    - type: Create
      config:
        elements: [{start: 0, stop: {{ stop | default(1000000) }} }]

    - type: ParDo
      name: Generate
      config:
        fn: {path: ../dist/udfs.wasm, name: generate_range, args: {split_size: 100000}}

    - type: Combine
      config:
        group_by: []
        combine:
          count: {value: n, fn: count}
          total: {value: n, fn: sum}

    - type: WriteToCsv
      config: {path: "{{ out | default('out') }}/summary.csv"}
