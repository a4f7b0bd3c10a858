# Passes each click through a function that does next to nothing, `crossings` times over.
pipeline:
  type: chain
  transforms:
    - type: ReadFromParquet
      config: {path: "{{ input }}"}
    - type: MapToFields
      config: {fields: [ts, user, bytes]}
{% for crossing in range(crossings | int) %}
    - type: Map
      name: Crossing{{ crossing }}
      config: {fn: {path: "{{ udfs }}", name: next_click}}
{% endfor %}
    - type: Combine
      config: {group_by: [], combine: {ts: sum, bytes: sum, user: max}}
    - type: WriteToJson
      config: {path: "{{ out }}/totals.json"}
