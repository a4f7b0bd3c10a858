# `partition_by` on the file sinks. Earlier output, buckets and other readers are in interop/test_partitions.py.

--- # each value has a folder, and its field is not in the files
- {type: Create, config: {elements: [{day: 1, to: a/b, n: 1}, {day: 1, to: a/b, n: 2}, {day: 2, to: null, n: 3}]}}
- {type: WriteToCsv, config: {path: out/sales, file_name_suffix: "", partition_by: [day, to]}}
# wrote out/sales/day=1/to=a%2Fb/part "n\n1\n2\n"
# wrote out/sales/day=2/to=__HIVE_DEFAULT_PARTITION__/part "n\n3\n"

--- # text has one field besides those of the folders
- {type: Create, config: {elements: [{to: .., line: a}]}}
- {type: WriteToText, config: {path: out/, partition_by: to, file_name_suffix: ""}}
# wrote out/to=../part "a\n"

--- # the columns of open rows are learned over all partitions
# file in.json "{\"k\": 1, \"a\": 1}\n{\"k\": \"1\", \"a\": 2}\n{\"k\": true, \"a\": 3}\n"
- {type: ReadFromJson, config: {path: in.json, schema: any}}
- {type: WriteToCsv, config: {path: out, file_name_suffix: "", partition_by: k}}
# wrote out/k=1/part "a\n1\n2\n"
# wrote out/k=true/part "a\n3\n"

--- # a schema may list the fields of the folders
- {type: Create, config: {elements: [{k: a, n: 1}]}}
- {type: WriteToCsv, config: {path: out, file_name_suffix: "", partition_by: k, schema: {k: string, n: float64, more: string}}}
# wrote out/k=a/part "n,more\n1.0,\n"

--- # the rows pass on whole
- {type: Create, config: {elements: [{k: a, n: 1}]}}
- {type: WriteToJson, config: {path: out, partition_by: k}}
- {type: LogForTesting}
# prints {"k":"a","n":1}

--- # some field must be left for the files
- {type: Create, config: {elements: [{k: a}]}}
- {type: WriteToJson, config: {path: out, partition_by: k}}
# exit 2
# says leaves none for the files

--- # a list cannot name a folder
- {type: Create, config: {elements: [{k: [1], n: 1}]}}
- {type: WriteToJson, config: {path: out, partition_by: k}}
# exit 2
# says `k` is of the type list<int64>, which cannot name a folder

--- # a field cannot name a hidden folder
- {type: Create, config: {elements: [{_k: a, n: 1}]}}
- {type: WriteToJson, config: {path: out, partition_by: _k}}
# exit 2
# says for a hidden one

--- # a job cannot replace the table that it reads
# file out/k=a/part-00000-of-00001.json "{\"n\": 1}\n"
- {type: ReadFromJson, config: {path: out}}
- {type: WriteToJson, config: {path: out, partition_by: k}}
# exit 2
# says which the job reads
