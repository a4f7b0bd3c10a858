# Sends each order to one of three files, as a PartitionFn decides.
#
#   cofferdam run examples/route/pipeline.yaml
#
# One order has no amount. The function takes no null, so that order becomes a dead letter.
{% set out = out | default("out") %}
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Orders
      config: {path: orders.csv}

    # The function gives an index into `outputs`: 0 under 100, 1 under 1,000, and 2 from there on.
    - type: Partition
      name: Route
      input: Orders
      config:
        by: {path: ../dist/udfs.wasm, name: by_size, args: {bounds: [100, 1000]}}
        outputs: [small, medium, large]
        error_handling: {output: bad}

    - {type: WriteToCsv, name: Small, input: Route.small, config: {path: "{{ out }}/small.csv"}}
    - {type: WriteToCsv, name: Medium, input: Route.medium, config: {path: "{{ out }}/medium.csv"}}
    - {type: WriteToCsv, name: Large, input: Route.large, config: {path: "{{ out }}/large.csv"}}
    - {type: WriteToJson, name: Dead, input: Route.bad, config: {path: "{{ out }}/dead.json"}}
