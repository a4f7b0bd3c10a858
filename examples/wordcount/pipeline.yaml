# Counts the words of a text. A word is whatever stands between ASCII whitespace.
#
#   cofferdam run examples/wordcount/pipeline.yaml --var input="$PWD/LICENSE"
#
# Relative paths start at this file's folder, also when they come from `--var`.
pipeline:
  type: chain
  transforms:
    # One row, {line}, for each line. The path may be a glob.
    - type: ReadFromText
      config: {path: "{{ input | default('text.txt') }}"}

    # A flat map: any number of {word} for each {line}.
    - type: ParDo
      name: Split
      config:
        fn: {path: ../dist/udfs.wasm, name: split_words}

    - type: Combine
      name: Count
      config:
        group_by: word
        combine:
          count: {value: word, fn: count}

    - type: WriteToCsv
      config: {path: "{{ out | default('out') }}/counts.csv"}
