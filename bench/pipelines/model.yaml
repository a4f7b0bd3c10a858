# Looks each row's `n` up in a granted file. The function panics when n % 1000 is 999.
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Numbers
      config: {path: "{{ input }}"}

    - type: ParDo
      name: Look
      input: Numbers
      config:
        fn: {path: "{{ fixtures }}", name: "{{ function }}", files: {model: "{{ model }}"}}
        error_handling: {output: bad}

    - type: WriteToJson
      name: Found
      input: Look
      config: {path: "{{ out }}/found.json"}

    - type: WriteToJson
      name: DeadLetters
      input: Look.bad
      config: {path: "{{ out }}/dead.json"}
