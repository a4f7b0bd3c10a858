# One day's messy export becomes one partition of a table. To run a day again, such as from a corrected export:
#
#   cofferdam run examples/daily-etl/pipeline.yaml --var day=2026-05-02 --var exports=corrected
{% set day = day | default("2026-05-01") %}
{% set out = out | default("out") %}
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config:
        path: "{{ exports | default('exports') }}/{{ day }}.csv"
        schema: {order: int64, sold: date, customer: string, quantity: int64, price: decimal(2)}
        dayfirst: true
        error_handling: {error_handler: Rejects}
    - type: MapToFields
      config:
        language: python
        fields:
          day: sold
          order: order
          customer: customer.strip().title()
          total: {expression: price * quantity, output_type: decimal(2)}
        error_handling: {error_handler: Rejects}
    # A stray row of another day would replace that day's partition.
    - type: Filter
      config: {keep: "day == '{{ day }}'"}
    - type: WriteToParquet
      config: {path: "{{ out }}/sales", partition_by: [day]}
  extra_transforms:
    - type: WriteToJson
      name: Rejects
      config: {path: "{{ out }}/rejects/{{ day }}/rows"}
