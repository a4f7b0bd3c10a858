# One call for each row, and its reply in a file.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}"}
    - type: CallHttp
      config: {url: "{{ service }}/users/{user}", concurrency: {{ concurrency }}, into: profile, schema: {user: int64}}
    - type: WriteToJson
      config: {path: "{{ out }}/profiles"}
