# cofferdam run inline.yaml --var input=IN.csv --var out=OUT_DIR
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Clicks
      config: {path: "{{ input }}"}

    - type: MapToFields
      name: Parse
      input: Clicks
      config:
        language: python
        append: true
        drop: [url]
        fields:
          section:
            output_type: string
            callable: |
              def section(click):
                  if not click.url.startswith("/"):
                      raise ValueError(f"the URL does not start with a slash: {click.url}")
                  return click.url.split("/", 2)[1]
        error_handling: {output: bad, threshold: 0.05}

    - type: WriteToJson
      name: DeadLetters
      input: Parse.bad
      config: {path: "{{ out }}/dead.json"}

    - type: chain
      name: Visits
      input: Parse
      transforms:
        - type: AssignTimestamps
          config: {timestamp: ts}
        - type: WindowInto
          windowing: {type: sessions, gap: 30m}
        - type: Combine
          config:
            language: python
            group_by: user
            combine:
              clicks: {value: bytes, fn: count}
              bytes: sum
              sections:
                value: section
                fn:
                  type: |
                    class CountDistinct(beam.CombineFn):
                        def create_accumulator(self):
                            return set()

                        def add_input(self, seen, section):
                            seen.add(section)
                            return seen

                        def merge_accumulators(self, accumulators):
                            return set().union(*accumulators)

                        def extract_output(self, seen):
                            return len(seen)
        - type: ExtractWindowingInfo
          config: {fields: [window_start, window_end]}
        - type: WriteToJson
          config: {path: "{{ out }}/visits.json"}
