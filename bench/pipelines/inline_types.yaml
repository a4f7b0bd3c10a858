# cofferdam run inline_types.yaml --var input=IN.csv --var out=OUT_DIR --var language=python --var types=untyped
# The clicks job in inline code. Untyped, the rows after Parse are open, and every value in them is an `any`.
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Clicks
      config: {path: "{{ input }}"}

    - type: Map
      name: Parse
      input: Clicks
      config:
        language: "{{ language }}"
        fn:
          {% if types == "typed" %}
          output_type: {ts: int64, user: string, section: string, bytes: int64}
          {% endif %}
          callable: |
            {% if language == "python" %}
            def parse(click):
                if not click.url.startswith("/"):
                    raise ValueError(f"the URL does not start with a slash: {click.url}")
                section = click.url.split("/", 2)[1]
                return {"ts": click.ts, "user": click.user, "section": section, "bytes": click.bytes}
            {% else %}
            ({ ts, user, url, bytes }) => {
              if (!url.startsWith("/")) throw new Error(`the URL does not start with a slash: ${url}`);
              return { ts, user, section: url.split("/", 2)[1], bytes };
            }
            {% endif %}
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
            language: "{{ language }}"
            group_by: user
            combine:
              clicks: {value: bytes, fn: count}
              bytes: sum
              sections:
                value: section
                fn:
                  {% if types == "typed" %}
                  output_type: int64
                  {% endif %}
                  callable: |
                    {% if language == "python" %}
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
                    {% else %}
                    class {
                      createAccumulator() { return new Set(); }
                      addInput(seen, section) { return seen.add(section); }
                      mergeAccumulators(sets) { return new Set(sets.flatMap((seen) => [...seen])); }
                      extractOutput(seen) { return seen.size; }
                    }
                    {% endif %}
        - type: ExtractWindowingInfo
          config: {fields: [window_start, window_end]}
        - type: WriteToJson
          config: {path: "{{ out }}/visits.json"}
