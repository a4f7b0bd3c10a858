# What CallHttp and WriteToHttp refuse before any call. Their calls are tested in host/tests/web.

--- # a field cannot be in the host
- {type: Create, config: {elements: [{a: x}]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:{a}/"}}
# exit 2
# says a field can only be in the URL's path or query

--- # a field of the URL must exist
- {type: Create, config: {elements: [{user: x}]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:1/{usr}"}}
# exit 2
# says there is no field `usr`

--- # a field cannot finish an escape
- {type: Create, config: {elements: [{a: 2F}]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:1/%{a}"}}
# exit 2
# says a field cannot finish a `%` escape

--- # a URL needs its scheme
- {type: Create, config: {elements: [1]}}
- {type: WriteToHttp, config: {url: "localhost:1/rows"}}
# exit 2
# says expected a URL that starts with `https://` or `http://`

--- # a header cannot have a line break
- {type: Create, config: {elements: [1]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:1", headers: {X-A: "a\r\nX-B: b"}}}
# exit 2
# says the header `X-A` has a line break

--- # a GET has no batch
- {type: Create, config: {elements: [1]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:1", method: GET, batch: 5}}
# exit 2
# says a GET has no body

--- # a rate must be above zero
- {type: Create, config: {elements: [1]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:1", rate: 0/s}}
# exit 2
# says expected a rate of at least one call a day
# at 0/s

--- # the reply does not take the place of a field
- {type: Create, config: {elements: [{a: 1}]}}
- {type: CallHttp, config: {url: "http://127.0.0.1:1", into: a}}
# exit 2
# says the input already has a field `a`

--- # a row with no URL is a dead letter, with no call
transforms:
  - {type: Create, config: {elements: [{a: ".."}, {a: null}]}}
  - {type: CallHttp, input: Create, config: {url: "http://127.0.0.1:1/{a}", error_handling: {output: bad}}}
  - {type: MapToFields, input: CallHttp.bad, config: {fields: {msg: msg}}}
  - {type: LogForTesting, input: MapToFields}
# prints {"msg":"`a` is \"..\", which would lead to another path"}
# prints {"msg":"the URL needs `a`, which is null"}
