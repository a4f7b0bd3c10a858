# Loads a log of clicks into a table. The types are inferred, so the file is scanned once before it is read.
pipeline:
  type: chain
  transforms:
    - type: ReadFromCsv
      config: {path: "{{ input }}"}
    - type: WriteToPostgres
      config: {url: "{{ url }}", username: "{{ username }}", password: "{{ password }}", table: clicks}
