--- # a row that breaks output_schema joins the transform's dead letters
# prints good {"t":1}
# prints bad {"t":"soon","kind":"invalid"}
# prints bad {"t":9,"kind":"invalid"}
transforms:
  - {type: Create, config: {elements: [{t: 1}, {t: soon}, {t: 9}]}}
  - type: AssignTimestamps
    input: Create
    config:
      timestamp: t
      error_handling: {output: bad}
      output_schema: {type: object, properties: {t: {type: integer, maximum: 5}}}
  - {type: MapToFields, input: AssignTimestamps.bad, config: {fields: {t: element.t, kind: kind}}}
  - {type: LogForTesting, name: A, input: AssignTimestamps, config: {prefix: "good "}}
  - {type: LogForTesting, name: B, input: MapToFields, config: {prefix: "bad "}}

--- # with no error_handling it fails the job
# exit 1
# says field `n`: want integer, but got string
- {type: Create, config: {elements: [{n: a}], output_schema: {type: object, properties: {n: {type: integer}}}}}

--- # open rows take on its fields, and one with more is not cut down
# file in.json "{\"n\": 1}\n{\"n\": 2, \"m\": 3}\n"
# wrote out.csv "n,s\n1,\n"
# prints {"msg":"the field \"m\" is not in `output_schema`"}
transforms:
  - type: ReadFromJson
    config:
      path: in.json
      schema: any
      error_handling: {output: bad}
      output_schema: {type: object, properties: {n: {type: integer}, s: {type: string}}}
  - {type: WriteToCsv, input: ReadFromJson, config: {path: out.csv}}
  - {type: MapToFields, input: ReadFromJson.bad, config: {fields: [msg]}}
  - {type: LogForTesting, input: MapToFields}

--- # output_schema needs one main output
# exit 2
# says Partition has no main output to check
- {type: Create, config: {elements: [{n: a}]}}
- {type: Partition, config: {by: n, outputs: [a, b], output_schema: {type: object}}}

--- # fields, numbers and components need no interpreter
# prints {"m":2,"k":1.5,"twice":4}
# report MapToFields /functions/0/name "double"
- {type: Create, config: {elements: [2]}}
- type: MapToFields
  config: {language: sql, fields: {m: {expression: element}, k: 1.5, twice: {path: fixtures.wasm, name: double}}}
- type: LogForTesting

--- # a Combine's value may be a comparison or a component's function
# prints {"large":true,"twice":6}
- {type: Create, config: {elements: [1, 2]}}
- type: Combine
  config:
    group_by: []
    combine: {large: {value: element > 1, fn: any}, twice: {value: {path: fixtures.wasm, name: double}, fn: sum}}
- type: LogForTesting

--- # Java
# exit 2
# says code in `language: java` cannot run here
# says write it in `language: python` or `javascript`
- {type: Create, config: {elements: [{s: a}]}}
- {type: MapToFields, config: {language: java, fields: {s: {expression: s.toUpperCase()}}}}

--- # code with no language
# exit 2
# says add `language: python` or `language: javascript`
- {type: Create, config: {elements: [{s: a}]}}
- {type: Filter, config: {keep: {callable: "lambda row: True"}}}

--- # two forms of code at once
# exit 2
# says give exactly one of `expression`, `callable`, or `path` with `name`
- {type: Create, config: {elements: [{s: a}]}}
- {type: Filter, config: {language: python, keep: {expression: s, callable: len}}}

--- # a script of another language
# exit 2
# says expected a `.py` file for `language: python`, or a `.wasm` file
- {type: Create, config: {elements: [{s: a}]}}
- {type: Filter, config: {language: python, keep: {path: lib.js, name: keep}}}

--- # a script that is not the pinned one
# file lib.py "keep = bool"
# exit 2
# says lib.py is not the pinned file
- {type: Create, config: {elements: [{s: a}]}}
- type: Filter
  config:
    language: python
    keep: {path: lib.py, name: keep, sha256: ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff}

--- # what cannot run is named together with a missing file
# exit 2
# says cannot read absent.csv
# says Beam's `MLTransform` cannot run here: it needs native Python packages
# says can read a model from its `files`
- {type: ReadFromCsv, config: {path: absent.csv}}
- {type: MLTransform}

--- # a connector that we lack
# exit 2
# says Beam's `WriteToSpanner` cannot run here
# says `WriteToJson`
- {type: Create, config: {elements: [1]}}
- type: WriteToSpanner

--- # dependencies
# exit 2
# says only inline code in `language: python` can have `dependencies`
- {type: Create, config: {elements: [1]}}
- {type: MapToFields, config: {language: javascript, dependencies: [zod], fields: {n: element}}}

--- # providers, also inside the pipeline
# exit 2
# says `providers` cannot run here
transforms: [{type: Create, config: {elements: [1]}}]
providers: [{include: more.yaml}]
