--- # a date whose order cannot be told is kept, and fails where it is used, naming the key
# file in.csv "day\n03/04/2026\n"
# exit 1
# says `day` is kept as it is written, since in "03/04/2026", either the day or the month may come first
# says "03/04/2026" is not a time: either the day or the month may come first; set `dayfirst`
- {type: ReadFromCsv, config: {path: in.csv}}
- {type: AssignTimestamps, config: {timestamp: day}}
--- # with a declared type, it fails in the reader
# file in.csv "day\n03/04/2026\n"
# exit 1
# says in.csv:2: column `day`: "03/04/2026" does not fit date: either the day or the month may come first; set `dayfirst`
- {type: ReadFromCsv, config: {path: in.csv, schema: {day: date}}}
--- # `dayfirst` settles it
# file in.csv "day\n03/04/2026 1:30 PM\n"
# prints {"day":"2026-04-03T13:30:00"}
- {type: ReadFromCsv, config: {path: in.csv, dayfirst: true}}
- {type: LogForTesting}
--- # so does another file
# file a.json "{\"day\":\"03/04/2026\"}\n"
# file b.json "{\"day\":\"03/14/2026\"}\n"
# prints {"day":"2026-03-04"}
# prints {"day":"2026-03-14"}
- {type: ReadFromJson, config: {path: "?.json"}}
- {type: LogForTesting}
--- # a comma that may be either mark stays text, naming the key
# file in.csv "a;n\nx;1,234\n"
# prints {"a":"x","n":"1,234"}
# says in "1,234" of `n`, the mark may stand for decimals or for thousands; set `decimal
- {type: ReadFromCsv, config: {path: in.csv}}
- {type: LogForTesting}
--- # `decimal` settles it
# file in.csv "m;n\n1.234;1,234\n"
# prints {"m":1234,"n":1.234}
- {type: ReadFromCsv, config: {path: in.csv, decimal: ","}}
- {type: LogForTesting}
--- # a row of totals is not taken for data
# file in.csv "region,sales\nnorth,1.5\nsouth,2\nTotal,3.5\n"
# exit 1
# says in.csv:4: this looks like a row of totals; set `skipfooter: 1`
- {type: ReadFromCsv, config: {path: in.csv}}
--- # `skiprows`, `comment` and `skipfooter` leave lines out
# file in.csv "a,b\nn,m\n# x,\"y\n1,2\nend,of it\n"
# prints {"n":1,"m":2}
- {type: ReadFromCsv, config: {path: in.csv, skiprows: 1, comment: "#", skipfooter: 1}}
- {type: LogForTesting}
--- # the word total alone is data
# file in.csv "word,count\nthe,9\ntotal,2\n"
# prints {"word":"the","count":9}
# prints {"word":"total","count":2}
- {type: ReadFromCsv, config: {path: in.csv}}
- {type: LogForTesting}
--- # a header with a column that has no name is still the header
# file in.csv "a,,c\nx,y,z\np,q,r\n"
# prints {"a":"x","column_2":"y","c":"z"}
# prints {"a":"p","column_2":"q","c":"r"}
- {type: ReadFromCsv, config: {path: in.csv}}
- {type: LogForTesting}
--- # a row of nulls can be kept
# file in.csv "a,b\n,\n1,2\n"
# prints {"a":null,"b":null}
# prints {"a":1,"b":2}
- {type: ReadFromCsv, config: {path: in.csv, skip_blank_lines: false}}
- {type: LogForTesting}
--- # text among numbers makes the column text, with a warning
# file in.csv "n\n1\nn/a\n3\n"
# prints {"n":"1"}
# prints {"n":"n/a"}
# prints {"n":"3"}
# says `n` is read as text, since in.csv:3 has "n/a" among numbers
- {type: ReadFromCsv, config: {path: in.csv}}
- {type: LogForTesting}
--- # unless the pipeline needs numbers, and then only that column is narrowed
# file in.csv "zip,n\n007,1\n120,n/a\n120,3\n120,4\n"
# prints {"zip":"007","n":1}
# prints {"zip":"120","n":7}
# prints {"file":"in.csv","line":3,"text":"120,n/a"}
transforms:
  - {type: ReadFromCsv, config: {path: in.csv, error_handling: {output: bad}}}
  - {type: chain, input: ReadFromCsv, transforms: [{type: Combine, config: {group_by: zip, combine: {n: sum}}}, {type: LogForTesting}]}
  - {type: chain, input: ReadFromCsv.bad, transforms: [{type: StripErrorMetadata}, {type: LogForTesting}]}
--- # a JSON array that was cut short is not taken for a whole one
# file in.json "[{\"a\":1},\n{\"a\":2}"
# exit 1
# says in.json:2: the file ends before its array does
- {type: ReadFromJson, config: {path: in.json}}
--- # an encoding can be named
# file in.txt "é"
# prints {"line":"Г©"}
- {type: ReadFromText, config: {path: in.txt, encoding: cp1251}}
- {type: LogForTesting}
