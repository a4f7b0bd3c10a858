--- # unknown type
# exit 2
# says unknown transform type `ReadFromCVS`
# says did you mean `ReadFromCsv`?
# at ReadFromCVS
- {type: ReadFromCVS}
--- # the types that are offered are those that a file can use
# exit 2
# says `FlattenWith`, `GroupBy`
# says `TestStream`, `Top`, `ValidateWithSchema`
- {type: Zzzzzz}
--- # CombineValues groups nothing, so no row is late for it
# exit 2
# says CombineValues has no key `late_output`
- {type: Create, config: {elements: [{values: [1]}]}}
- {type: CombineValues, config: {fn: sum, late_output: late}}
--- # unknown setting
# exit 2
# says Combine has no key `groupby`
# says did you mean `group_by`?
# at groupby
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Combine, config: {groupby: user}}
--- # a setting outside config
# exit 2
# says a transform has no key `keep`
# says go under `config`
# at keep
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, keep: n > 1}
--- # a missing setting
# exit 2
# says Filter needs the key `keep`
# at Filter
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter}
--- # unknown key at the top
# exit 2
# says a pipeline file has no key `limit`
# says did you mean `limits`?
# at limit
limit: {}
pipeline: {transforms: [{type: Flatten}]}
--- # unknown field, after text that is not ASCII
# exit 2
# says there is no field `usr`
# says did you mean `user`?
# at usr
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {name: Größe, type: Combine, config: {group_by: usr, combine: {n: sum}}}
--- # the place is in the file as written, before Jinja
# exit 2
# says there is no field `usr`
# at usr
- type: Create
  config:
    elements:
    {% for n in range(9) %}
      - {user: {{ n }} }
    {% endfor %}
- {type: Filter, config: {keep: usr > 1}}
--- # unknown transform
# exit 2
# says there is no transform `Craete` here
# says did you mean `Create`?
# at Craete
transforms:
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: LogForTesting, input: Craete}
--- # ambiguous transform
# exit 2
# says several transforms are called `Create`
# at Create}
transforms:
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: LogForTesting, input: Create}
--- # unknown output
# exit 2
# says `Filter` has no output `bda`
# says did you mean `bad`?
# at Filter.bda
transforms:
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: Filter, input: Create, config: {keep: n > 1, error_handling: {output: bad}}}
  - {type: LogForTesting, input: Filter.bda}
--- # a cycle
# exit 2
# says the pipeline has a cycle: A reads B reads A
# at A}
transforms:
  - {type: Flatten, name: A, input: B}
  - {type: Flatten, name: B, input: A}
--- # no input
# exit 2
# says LogForTesting needs an input
# at LogForTesting
transforms:
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: LogForTesting}
--- # an input inside a chain
# exit 2
# says cannot name an `input`
# at Create}
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: LogForTesting, input: Create}
--- # dead letters that nothing reads
# exit 2
# says nothing reads the dead letters in `Filter.bad`
# at bad
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: n > 1, error_handling: {output: bad}}}
--- # unknown error handler
# exit 2
# says there is no transform `Errors` to handle these errors
# at Errors
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: n > 1, error_handling: {error_handler: Errors}}}
--- # a threshold that is no share
# exit 2
# says expected a share from 0 to 1
# at 5}
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: n > 1, error_handling: {output: bad, threshold: 5}}}
--- # unknown function
# exit 2
# says the component has no function `is_humane`
# says did you mean `is_human`?
# at is_humane
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: {path: udfs.wasm, name: is_humane}}}
--- # a function of the wrong kind
# exit 2
# says `count_distinct` is a `combine` function, and ParDo takes
# at count_distinct
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: udfs.wasm, name: count_distinct}}}
--- # a function that needs a later host
# exit 2
# says `demanding` requires `from-the-future`, which this host does not have
# at demanding
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: handmade.wasm, name: demanding}}}
--- # a function of a later kind
# exit 2
# says `novel` is of a new kind, which this host does not have
# at novel
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: handmade.wasm, name: novel}}}
--- # a file that is no component
# exit 2
# says cannot use pipeline.yaml: it is not a WebAssembly component
# at pipeline.yaml
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: pipeline.yaml, name: f}}}
--- # a field that the function lacks a column for
# exit 2
# says `flag_large` needs the field `bytes`
# says inputs: {bytes: COLUMN}
# at flag_large
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: udfs.wasm, name: flag_large, args: {limit: 1}}}}
--- # a type that does not fit the function
# exit 2
# says the field `user` does not suit `is_human`: int64 does not fit string
# at is_human
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: {path: udfs.wasm, name: is_human, inputs: {user: n}}}}
--- # unknown argument
# exit 2
# says `flag_large` has no argument `limt`
# says did you mean `limit`?
# at limt
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: udfs.wasm, name: flag_large, args: {limt: 1}}}}
--- # an argument of the wrong type
# exit 2
# says `flag_large` failed in bind
# says `limit`
# at {limit
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: udfs.wasm, name: flag_large, args: {limit: many}}}}
--- # a secret that is not set
# exit 2
# says the secret `NO_SUCH_SECRET` is not set
# at NO_SUCH
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: ParDo, config: {fn: {path: fixtures.wasm, name: talk, args: {token: {secret: NO_SUCH_SECRET}}}}}
--- # an empty digest pins nothing
# exit 2
# says expected text, but found nothing
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: {path: udfs.wasm, name: is_human, sha256: null}}}
--- # a result of the wrong type
# exit 2
# says this gives int64, and Filter needs bool
# at n}
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: n}}
--- # a sum of text
# exit 2
# says `sum` cannot combine values of string
# at sum
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Combine, config: {group_by: n, combine: {user: sum}}}
--- # a comparison of different types
# exit 2
# says `==` cannot compare string with int64
# at user ==
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: user == 1}}
--- # more than the generic language has
# exit 2
# says `abs(n)` is not a field or a literal
# at abs(n)
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: Filter, config: {keep: abs(n) > 2}}
--- # a field that is appended twice
# exit 2
# says the input already has a field `n`
# at n: user
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: MapToFields, config: {append: true, fields: {n: user}}}
--- # windows without timestamps
# exit 2
# says these rows have no timestamps
# says put AssignTimestamps before it
# at GroupBy
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: WindowInto, windowing: {type: fixed, size: 1m}}
- {type: GroupBy, config: {key: user}}
--- # a pipeline's windowing applies at its sources
# exit 2
# says GroupBy: these rows have no timestamps, so they cannot be put in fixed windows of 1m
type: chain
windowing: {type: fixed, size: 1m}
transforms:
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: GroupBy, config: {key: user}}
--- # a duration with no such unit
# exit 2
# says `5 weeks` is not a duration
# at 5 weeks
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: WindowInto, windowing: {type: sessions, gap: 5 weeks}}
--- # different windows in one Flatten
# exit 2
# says cannot flatten rows in the global window with rows in fixed windows of 1m
# at W]
transforms:
  - {type: Create, config: {elements: [{user: a, n: 1}]}}
  - {type: AssignTimestamps, name: T, input: Create, config: {timestamp: n}}
  - {type: WindowInto, name: W, input: T, windowing: {type: fixed, size: 1m}}
  - {type: Flatten, input: [T, W]}
--- # a missing input file
# exit 2
# says cannot read in.csv: No such file
# at in.csv
- {type: ReadFromCsv, config: {path: in.csv}}
--- # a glob that matches nothing
# exit 2
# says no file matches *.csv
# at "*.csv
- {type: ReadFromCsv, config: {path: "*.csv"}}
--- # two sinks with one path
# exit 2
# says another transform already writes new/../out
# at new/../out
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: WriteToJson, config: {path: out}}
- {type: WriteToCsv, config: {path: new/../out}}
--- # text of several fields
# exit 2
# says WriteToText needs rows of exactly one field
# at WriteToText
- {type: Create, config: {elements: [{user: a, n: 1}]}}
- {type: WriteToText, config: {path: out}}
--- # an undefined variable
# exit 2
# says the variable `input` is not set
# says --var input=VALUE
# at input
- {type: ReadFromCsv, config: {path: "{{ input }}"}}
--- # a template from outside the folder
# exit 2
# says a template must be in the pipeline's folder
- {% include "../other.yaml" %}
--- # a template without end
# exit 2
# says the template takes too many steps
- {% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}
--- # invalid YAML
# exit 2
# says invalid YAML
- {type: Create, config: {elements: [1}}
--- # a repeated key
# exit 2
# says the key `type` is repeated
# at type: Flatten
- {type: Create, type: Flatten}
--- # aliases that explode
# exit 2
# says the YAML expands to more than 256 MiB
x-0: &a0 [x, x, x, x, x, x, x, x, x]
{% for n in range(1, 12) %}
x-{{ n }}: &a{{ n }} [{% for _ in range(9) %}*a{{ n - 1 }}, {% endfor %}]
{% endfor %}
--- # a field that is selected twice
# exit 2
# says `k` is listed twice
- {type: Create, config: {elements: [{k: a, xs: [1], q: {xs: [1]}}]}}
- {type: Select, config: {fields: [k, k]}}
--- # nothing to explode
# exit 2
# says the list is empty
- {type: Create, config: {elements: [{k: a, xs: [1], q: {xs: [1]}}]}}
- {type: Explode, config: {fields: []}}
--- # a nested list to explode
# exit 2
# says only a field of the row itself can be exploded
- {type: Create, config: {elements: [{k: a, xs: [1], q: {xs: [1]}}]}}
- {type: Explode, config: {fields: q.xs}}
--- # a key that a single partition would ignore
# exit 2
# says add `type: keyed`
- {type: Create, config: {elements: [{k: a, xs: [1], q: {xs: [1]}}]}}
- {type: Repartition, config: {key: k, num_partitions: 4}}
--- # a join of one input
# exit 2
# says Join needs several inputs
- {type: Create, config: {elements: [{k: a, xs: [1], q: {xs: [1]}}]}}
- {type: Join, config: {equalities: k}}
--- # a template value that would hold itself
# exit 2
# says in the template, unknown function
- {% set ns = namespace() %}{% set ns.x = ns %}{{ ns }}
--- # inputs that double at each step
# exit 2
# says this input has more than 10,000 sources
transforms:
  - {type: Impulse, name: C0}
  {% for n in range(40) %}
  - {type: composite, name: C{{ n + 1 }}, input: [C{{ n }}, C{{ n }}], output: input, transforms: [{type: Impulse, input: []}]}
  {% endfor %}
