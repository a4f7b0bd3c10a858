# cofferdam run expressions.yaml --var input=IN.csv --var out=OUT_DIR --var language=python --var types=untyped
# The three expressions are the same text in Python and in JavaScript.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}"}
    - type: MapToFields
      config:
        language: "{{ language }}"
        fields:
          {% if types == "typed" %}
          kib: {expression: bytes / 1024, output_type: number}
          tag: {expression: "url.split('/')[0] + user", output_type: string}
          score: {expression: bytes * 2 + ts, output_type: integer}
          {% else %}
          kib: bytes / 1024
          tag: url.split('/')[0] + user
          score: bytes * 2 + ts
          {% endif %}
    - type: WriteToParquet
      config: {path: "{{ out }}/result.parquet"}
