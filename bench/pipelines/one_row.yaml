# cofferdam run one_row.yaml --var language=python --var out=OUT_DIR
pipeline:
  type: chain
  transforms:
    - type: Create
      config:
        elements: [{price: 6, quantity: 7}]
    - type: MapToFields
      config:
        language: "{{ language }}"
        fields: {total: price * quantity}
    - type: WriteToJson
      config: {path: "{{ out }}/total.json"}
