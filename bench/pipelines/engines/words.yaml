# Counts the words of a text.
pipeline:
  type: chain
  transforms:
    - type: ReadFromText
      config: {path: "{{ input }}/words.txt"}
    - type: FlatMap
      config: {fn: {path: "{{ udfs }}", name: split_words}}
    - type: Combine
      config: {group_by: word, combine: {count: count}}
    - type: WriteToCsv
      config: {path: "{{ out }}/result.csv"}
