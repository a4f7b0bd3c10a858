# What `cofferdam schema` tells an editor about each type and key. A test fails until a new one is here.
#
# An entry is a description, or a mapping with that under `about` and any of these:
#   is       `flag`, or the mapping whose keys the value has if it is a mapping
#   items    the same, for each item of a list
#   values   the same, for each value of a mapping
#   one_of   all the words that it can be
#   often    words to offer, where others are allowed too

structure:
  pipeline: {about: "The transforms, as a composite or a chain.", is: pipeline}
  limits: {about: The default limits of every function., is: limits}
  commit_interval: The time between a stream's commits, from 100 ms to 1 h. The default is 5 s.
  options: Beam's pipeline options. Only `project` is used, for BigQuery.
  tests: {about: What `cofferdam test` runs., items: test}
  providers: Beam's providers, which cannot run here. It must be empty.
  name: What other transforms call this one. The default is its type.
  input: "What it reads: `Name`, `Name.output`, a list of those, or a mapping of aliases to those."
  output: "What a composite gives: a name from inside it, or a mapping of output names to those."
  config: The transform's own settings.
  windowing: {about: "The windows to put its input in. On a source, its output.", is: windowing}
  resource_hints: Accepted for Beam's sake, and ignored.
  transforms: {about: The list of transforms., items: transform}
  source: {about: One more transform before the others., is: transform}
  sink: {about: One more transform after the others., is: transform}
  extra_transforms: {about: "Transforms outside the chain, which name their `input`.", items: transform}

test:
  name: The test's name.
  mock_inputs: {about: Rows to stand for a transform's main input., items: test_rows}
  mock_outputs: {about: Rows to stand for a transform's output., items: test_rows}
  expected_inputs: {about: The rows that a transform must get., items: test_rows}
  expected_outputs: {about: The rows that a transform must give., items: test_rows}
  allowed_sources: The types or names of the readers and writers that may really run.

mappings:
  test_rows:
    name: A transform or a composite, or `Name.output`.
    elements: The rows.
  function: &function
    path: The `.wasm` file or its URL, or a script under `language`.
    ref: On a server, an uploaded function in place of `path`.
    name: The function, as `cofferdam inspect` lists it.
    args: "Its arguments. `{secret: NAME}` stands for an environment variable."
    argv: The arguments of a WASI command.
    inputs: "`{its field: our field}`, where the names differ."
    sha256: The component's digest. Any other file is refused.
    signed_by: A public key's file or its PEM text, or a list of those. A component that none has signed is refused.
    storage_options: The settings and credentials for a `path` that is a URL.
    connection: On a server, the connection through which a URL is fetched.
    files: "`{name: path}`: files that it may read."
    deterministic: {about: Makes its results repeatable., is: flag}
    unit: &unit
      about: What a number counts where it becomes a time. The default is `seconds`.
      one_of: [seconds, milliseconds, microseconds, nanoseconds, s, ms, us, ns, spreadsheet, yyyymmdd]
    expression: Inline code that gives a value from the row's fields.
    callable: Inline code that ends in a function or a class.
    output_type: The type of what inline code or a command gives.
  batch:
    rows: The most rows in one call.
    bytes: The most bytes in one call. The default is 1 MiB.
    wait: How long a row waits for others to fill its call. The default is 100 ms.
  cache:
    ttl: How long a reply is kept.
    size: The most memory that the replies take. The default is 64 MiB.
  callback:
    <<: *function
    limits: {about: The callback's own limits., is: limits}
  combine_function:
    <<: *function
    type: {about: "A built-in, or an inline combiner.", often: &builtins [count, sum, mean, min, max, any, all, group, concat, count_distinct, latest, median, quantile]}
    config: An inline combiner's arguments, or a quantile's `q`.
  aggregate:
    value: &value "What to combine: a field, several, or an expression."
    fn: &combiner {about: A built-in or a `combine` function., is: combine_function, often: *builtins}
  aggregate_field:
    field: What to combine.
    fn: *combiner
    dest: The result's name. The default is `field`.
  sort_field:
    field: The field to order by.
    descending: {about: Puts its greatest values first., is: flag}
    nulls_first: {about: Puts its nulls first. They are last by default., is: flag}
  side_input:
    input: "`Name`, `Name.output` or a list of those."
    inputs: "`{its field: our field}`, where the names differ."
    default: A singleton's value in a window that has no row.
    refresh: The interval at which it is read again.
  error_handling:
    output: The name of the dead-letter output. This or `error_handler` is required.
    error_handler: The name of a transform that gets the dead letters.
    main_tag: A second name for the main output. The default is `good`.
    exc_class: The classes or kinds of failure to catch. The default is all.
    partial: {about: Keeps what a row emitted before it returned an error., is: flag}
    threshold: The share of a window's rows that may fail, from 0 to 1.
    threshold_windowing: {about: The windows in which `threshold` counts., is: windowing}
    timeout: Beam's spelling of `limits.timeout`.
    on_failure_callback: {about: A function that is called on each dead letter., is: callback}
    use_subprocess: {about: "Changes nothing, since every function is isolated.", is: flag}
  limits:
    timeout: The time of one call, and so of each row. The default is 10s, or 1s on a stream.
    memory: The memory of one instance. The default is 256MiB.
    output: What one call may return. The default is 64MiB.
    state: The state and timers of one key and window. The default is 256MiB.
    logs: The log text of one function. The default is 1MiB.
    timer_chain: How many timers may set each other with no time passing. The default is 100,000.
    setup_timeout: The time of each of start-up, setup and teardown. The default is 60s.
    restriction_timeout: The time of one restriction of a splittable function. The default is 1h.
    initial_failures: How many rows may fail before any succeeds.
    lost_time: The time that may go to failed calls and repeated setup.
    component_size: The size of the `.wasm` file. The default is 128MiB.
    compile_timeout: The CPU time to compile it. The default is 5m.
    compile_memory: The memory to compile it. The default is 4GiB.
  windowing:
    type: {about: The kind of window., one_of: [global, fixed, sliding, sessions, custom]}
    size: The length of a fixed or sliding window, such as `1h`.
    period: The time between the starts of sliding windows.
    offset: Windows start at this plus a multiple of their size or period.
    gap: The pause that ends a session.
    fn: {about: The function that gives custom windows., is: function}
    trigger: &trigger
      about: When a window fires.
      is: trigger
      often: &triggers
        [Default, Always, AfterWatermark, AfterCount, AfterProcessingTime, Repeatedly, AfterAny, AfterAll, AfterEach, OrFinally]
    accumulation_mode:
      about: Whether a pane has the rows since the last one, or all so far. Required with a trigger.
      one_of: [discarding, accumulating, DISCARDING, ACCUMULATING]
    allowed_lateness: How long after its end a window takes rows. The default is 0.
    timestamp_combiner:
      about: A pane's time. The default is `end_of_window`.
      one_of: [end_of_window, earliest, latest, OUTPUT_AT_EOW, OUTPUT_AT_EARLIEST, OUTPUT_AT_LATEST]
  trigger:
    type: {about: The kind of trigger., one_of: *triggers}
    early: {<<: *trigger, about: "For AfterWatermark, when to fire before the window's end."}
    late: {<<: *trigger, about: "For AfterWatermark, when to fire after the window's end."}
    count: For AfterCount, how many rows.
    delay: For AfterProcessingTime, how long after the first row.
    underlying: {<<: *trigger, about: "For Repeatedly, the trigger to start again."}
    triggers: {about: "For AfterAny, AfterAll and AfterEach, their parts.", items: trigger}
    body_trigger: {<<: *trigger, about: "For OrFinally, the trigger that fires until the end."}
    exit_trigger: {<<: *trigger, about: "For OrFinally, the trigger that ends it."}
  watermark:
    field: The field that holds the event time.
    unit: *unit
    out_of_order: How far a row may lag behind the latest one. The default is 10s.
    idle_timeout: How long a quiet partition holds the watermark. The default is `never`.
  event:
    elements: Rows, written as for Create.
    timestamp: The time of those rows.
    tag: The output that the event is for.
    watermark: Moves the watermark on to this time.
    processing_time: Moves the clock on by this much.
    drain: {about: Drains the job., is: flag}

# The keys of a `config`, for each type that does not describe them itself.
keys:
  language: {about: The language of inline code., one_of: [generic, wasm, python, javascript, java, sql, calcite]}
  dependencies: {about: "The pure-Python packages that inline code may import, as pip names them."}
  side_inputs: {about: "Whole collections that the functions can look into, by name.", values: side_input}
  limits: {about: The limits of this transform's functions., is: limits}
  error_handling: {about: "Makes a dead letter of a row that fails, in place of ending the job.", is: error_handling}
  output_schema: A JSON Schema that the rows of the main output must satisfy.
  late_output: The name of an output for the late rows.
  drop_late: {about: "Drops the late rows, which would otherwise go to a file.", is: flag}
  unit: *unit
  fn: {about: The function., is: function}
  append: {about: Keeps the input's fields., is: flag}
  key: The field or fields to group by.
  value: *value
  outputs: The tags of the function's further outputs.
  allow_unknown_tags: {about: Lets `outputs` differ from the function's own tags., is: flag}
  state_ttl: In a stream, how long a key's state lasts after its last row.
  hot_key_fanout: In how many parts a key's accumulators are first merged.
  # Calls to a service
  concurrency: The most calls at once.
  rate: The most calls in a second, or in another time, such as `600/m`.
  batch: {about: How many rows share a call., is: batch}
  cache: {about: How long a reply is kept for rows that ask the same., is: cache}
  retries: How often a call that fails alone is tried again.
  max_outage: How long an outage may last before the job fails. The default is 15 min, and in a stream no limit.
  # Files
  path: A file, a folder, a glob, a bucket's URL, or `-`.
  storage_options: A bucket's settings and credentials.
  connection: On a server, the connection that its operator has granted.
  schema: The rows' fields and types.
  watch: Goes on reading new files, or stdin, as a stream.
  watermark: {about: "Each row's time, and how far rows may be out of order.", is: watermark}
  filename_column: A field to add, with the name of each row's file.
  na_values: More spellings of no value, for all columns or by column.
  keep_default_na: {about: "`false` leaves only the spellings in `na_values`.", is: flag}
  dayfirst: {about: Whether 03/04/2026 is in April., is: flag}
  encoding: The text's encoding, such as `utf-8` or `cp1251`.
  delimiter: &delimiter The character between cells.
  sep: *delimiter
  quoting: {about: "`none` reads a quote as any other character.", one_of: [minimal, none]}
  escapechar: A character that makes the next one ordinary.
  comment: A character that starts a line to skip.
  skiprows: How many lines are above the header.
  skipfooter: How many rows to leave out at the end.
  skip_blank_lines: {about: "`false` keeps a row of empty cells as nulls.", is: flag}
  decimal: The decimal mark, for all columns or by column.
  orient: {about: Pandas' name for the layout., one_of: [records]}
  lines: {about: Whether each row is on a line of its own., is: flag}
  num_shards: How many files share the rows. The default is 1.
  file_name_suffix: The end of each file's name, such as `.json.gz`.
  partition_by: The fields whose values name the folders of a table, as in Hive.
  windowed_writes: {about: Writes each window to files of its own., is: flag}
  allow_duplicates: {about: Goes on where rows that are already written cannot be ruled out., is: flag}
  guard_formulas: {about: Keeps a spreadsheet from taking a cell for a formula., is: flag}
  # Kafka
  bootstrap_servers: The cluster, as text or a list.
  topic: A topic, or a list of them.
  topic_pattern: A regular expression for the names of topics.
  format: {about: What the records' values are., often: [JSON, AVRO, PROTO, RAW, STRING]}
  file_descriptor_path: For `PROTO`, a file from `protoc --descriptor_set_out`.
  message_name: For `PROTO`, the message. The default is the first.
  confluent_schema_registry_url: The schema registry's address.
  confluent_schema_registry_subject: The subject in the schema registry.
  with_gcp_adc: Beam's sign-in to Google's managed Kafka, which is not supported.
  auto_offset_reset_config: {about: Where a job with no checkpoint starts. The default is `latest`., one_of: [earliest, latest]}
  start_read_time: Starts a job with no checkpoint at the first record from this time on.
  max_read_time_seconds: Reads for so long, and makes the rows bounded.
  metadata: Parts of the record to add as fields, such as `key` or `offset`.
  consumer_config: &client The Kafka client's own settings.
  producer_config_updates: *client
  key_field: The field that is the record's key.
  timestamp_field: The field that holds each row's time.
  topic_field: The field that names the record's topic.
  headers_field: The field that has the record's headers.
  tombstone_field: A bool field. Where it is true, the record has no value.
  exactly_once: {about: Writes in transactions. The default is `true` if the job takes checkpoints., is: flag}
  num_partitions: &ignored Accepted for Beam's sake, and changes nothing.
  redistributed: *ignored
  redistribute_num_keys: *ignored
  redistribute_by_record_key: *ignored
  offset_deduplication: *ignored
  # Iceberg
  catalog_name: Accepted for Beam's sake, and ignored.
  catalog_properties: "The catalog's `type`, `uri`, `warehouse` and credentials."
  config_properties: Hadoop's `fs.s3a.` properties.
  # BigQuery
  table: The table, as `project:dataset.table`.
  project: The project that runs the jobs, and stands in a name that has none.
  dataset: The dataset of a table whose name has none.
  kms_key: The key for a new table, or for a query's result.
  max_retries: How many times a request is sent again.
  query: A `SELECT` in GoogleSQL, in place of `table`.
  row_restriction: A filter in SQL, which BigQuery applies.
  location: Where a query runs, if its tables do not tell.
  method: {about: How rows are written., one_of: [FILE_LOADS, STORAGE_WRITE_API, STREAMING_INSERTS, DEFAULT]}
  use_at_least_once: {about: "With `STORAGE_WRITE_API`, rows appear at once, and a crash may repeat some.", is: flag}
  create_disposition: {about: Whether a missing table is made., often: [CREATE_IF_NEEDED, CREATE_NEVER]}
  write_disposition: {about: What becomes of the table's rows., often: [WRITE_APPEND, WRITE_EMPTY, WRITE_TRUNCATE]}
  additional_bq_parameters: More fields for a new table or a load job, such as `timePartitioning`.
  clustering_fields: The columns by which a new table is clustered.
  ignore_unknown_columns: {about: Drops the fields that the table lacks., is: flag}
  triggering_frequency: In a stream, the least time between loads or commits.
  batch_size: The most rows in a request.
  max_insert_payload_size: The most bytes in an insert.
  max_file_size: The most bytes in a load job.
  num_streams: &streams The most write streams for a table. The default is 4.
  num_storage_api_streams: *streams
  insert_retry_strategy:
    about: Which refused rows of an insert are sent again.
    often: [RETRY_ON_TRANSIENT_ERROR, RETRY_ALWAYS, RETRY_NEVER]
  ignore_insert_ids: {about: Sends no insert ids., is: flag}
  max_tables: The most tables that rows may name. The default is 100.
  schemas: The `schema` of some tables, by name.
  allowed_tables: The tables that rows may name, each of which may end in `*`.
  with_auto_sharding: *ignored
  custom_gcs_temp_location: *ignored

types:
  composite: {about: "A group of transforms, each of which names its `input`."}
  chain: {about: "A group of transforms, each of which reads the one before it."}
  ParDo:
    about: Calls a function on each row, which gives any number of rows.
    keys: &par_do {key: The field or fields for a function that takes a key or has state.}
  Map: {about: "Calls a function on each row, which gives one row.", keys: *par_do}
  FlatMap: {about: "Calls a function on each row, which gives a list of rows.", keys: *par_do}
  MapTuple: {about: A Map that gives the row's fields to its function in order., keys: *par_do}
  FlatMapTuple: {about: A FlatMap that gives the row's fields to its function in order., keys: *par_do}
  MapToFields: &map_to_fields
    about: Works out each field of a new row from an expression.
    keys:
      fields: {about: "`{name: expression}`, or a list of fields.", values: function}
      drop: Under `append`, the input's fields to leave out.
  Select: *map_to_fields
  Filter:
    about: Keeps the rows for which an expression is true.
    keys: {keep: {about: An expression that gives a bool., is: function}}
  Partition:
    about: Sends each row to one of several outputs.
    keys:
      by: {about: An expression or a function that gives an output's name or index., is: function}
      outputs: A list of names, or a number of outputs.
      unknown_output: The output for an unlisted name or a null.
  Explode:
    about: Gives a row for each item of a list.
    keys:
      fields: A field that holds a list, or several.
      cross_product: {about: "With several, whether to give every combination, or to pair items by position.", is: flag}
  ValidateWithSchema: {about: Fails the rows that break a JSON Schema., keys: {schema: The JSON Schema.}}
  StripErrorMetadata: {about: Turns each dead letter back into its row.}
  Combine:
    about: Gives aggregates for each key and window.
    keys:
      group_by: "A field, a list of them, or `{name: expression}`."
      combine: {about: "`{name: {value, fn}}`, or `{field: built-in}`.", values: aggregate}
  CombinePerKey: {about: A Combine with one aggregate., keys: {fn: *combiner}}
  CombineGlobally:
    about: Gives one aggregate for each window.
    keys:
      fn: *combiner
      fanout: In how many parts the accumulators are first merged.
      without_defaults: {about: Gives no row for an empty input., is: flag}
      as_singleton_view: {about: Makes the default a side input's value in each window that has no row., is: flag}
  CombineValues:
    about: Combines the items of a list in each row.
    keys: {fn: *combiner, field: The list. The default is `values`.}
  GroupByKey:
    about: Gives a row for each key and window, with the list `values`.
    keys: {value: What `values` lists. The default is all other fields.}
  GroupBy:
    about: Gives a row for each key and window, with a list of whole rows, or with aggregates.
    keys: {aggregate_field: {about: Aggregates to give in place of `values`., is: aggregate_field, items: aggregate_field}}
  Sort:
    about: Puts each window's rows in order.
    keys:
      by: &sort_by {about: "A field, `{field, descending, nulls_first}`, or a list of those.", is: sort_field, items: sort_field}
      reverse: {about: Puts the greatest first., is: flag}
      rank: &rank The name of a field to add, with each row's place, from 1.
  Limit:
    about: Keeps the first rows of each window.
    keys: {n: How many rows to keep., offset: How many rows to skip before those.}
  Top:
    about: Keeps the greatest rows of each window, or of each key in it.
    keys:
      n: How many rows to keep.
      by: *sort_by
      reverse: {about: Keeps the least rows., is: flag}
      group_by: A field, or a list of them. Each key keeps `n` rows.
      rank: *rank
  Distinct:
    about: Gives each row once in its window.
    keys: {key: "A field, or a list of them. One row is kept for each key."}
  Join:
    about: "Joins two or more inputs on equal fields, in each window, or a stream with tables."
    keys:
      equalities: "A field that all inputs have, `{alias: field}`, or a list of those."
      type: {about: "Whose rows are all kept, matched or not.", often: [inner, left, right, outer]}
      fields: "`{alias: [field]}` or `{alias: {new name: field}}`."
  Sql:
    about: Runs a query on its inputs, in each window.
    keys:
      query: One `SELECT`. Each input's name is a table, and a single input is `PCOLLECTION`.
      functions: Sandboxed functions for the query to call, by name.
  CoGroupByKey: {about: "Gives a row for each key and window, with a list of each input's rows."}
  Flatten: {about: Gives the rows of all its inputs.}
  FlattenWith: {about: A Flatten for a chain., keys: {others: One or more further inputs.}}
  Reshuffle: {about: Deals the rows evenly to all threads., keys: {num_buckets: Into how many parts to deal them.}}
  Repartition:
    about: Sends each partition of the rows to one thread.
    keys:
      type: {about: "One partition, or one for equal keys.", often: [single, keyed]}
      num_partitions: How many there are under `keyed`. The default is 1.
  AssignTimestamps:
    about: Gives each row its event time.
    keys: {timestamp: {about: An expression that gives the time., is: function}}
  WindowInto: {about: Puts rows in windows by their event time., keys: {windowing: {about: The windows., is: windowing}}}
  ExtractWindowingInfo:
    about: Adds fields with each row's time, window or pane.
    keys: {fields: "A list of names such as `window_start`, or `{new name: one of them}`."}
  Create: {about: Gives the rows that are listed., keys: {elements: The rows., reshuffle: *ignored}}
  Impulse: {about: "Gives one row, to start a function that makes its own."}
  TestStream:
    about: Plays a script of rows, watermarks and times, as a stream.
    keys: {events: {about: The script., items: event}}
  LogForTesting:
    about: Prints each row on stdout, and passes it on.
    keys: {prefix: Text to put before each row., level: *ignored}
  AssertEqual: {about: Fails the job unless its input is exactly these rows., keys: {elements: "The rows, in any order."}}
  MatchAll:
    about: Gives a row for each file that a row's pattern matches.
    keys:
      file_pattern: The field that holds the pattern.
      empty_match_treatment: {about: Whether a pattern may match nothing., one_of: [ALLOW, DISALLOW, ALLOW_IF_WILDCARD]}
  ReadFromCsv: {about: Reads CSV files.}
  ReadFromJson: {about: Reads JSON or JSON Lines files.}
  ReadFromText: {about: Reads the lines of text files.}
  ReadFromParquet: {about: Reads Parquet files.}
  ReadFromAvro: {about: Reads Avro files.}
  WriteToCsv: {about: Writes CSV files., keys: &writer {path: "How the files' names start, or `-` for stdout."}}
  WriteToJson: {about: Writes JSON Lines files., keys: *writer}
  WriteToText: {about: Writes a line of text for each row., keys: *writer}
  WriteToParquet:
    about: Writes Parquet files.
    keys: {<<: *writer, codec: {about: The compression., one_of: [snappy, zstd, gzip, lz4, none]}}
  WriteToAvro: {about: Writes Avro files., keys: {<<: *writer, codec: The compression.}}
  ReadFromHttp: {about: "Reads the rows that are posted to its job on a server, as a stream."}
  CallHttp:
    about: Calls a web service for each row, and adds the reply to it.
    keys:
      <<: &request
        url: The URL, with `{field}` for a row's value in its path or query.
        method: {about: "The default is GET, or POST for a sink or with a `body`.", often: [GET, POST, PUT, PATCH, DELETE]}
        query: More parameters of the query, which may be secrets.
        headers: The headers of each call, which may be secrets.
        token: A bearer token.
        username: The user, for basic authentication.
        password: The password, for basic authentication.
        body: The field, or the list of fields, to send. The default is the whole row.
        body_format: {about: How the body is written., one_of: [json, json_lines, raw]}
        timeout: How long one attempt may take. The default is 30 s.
        idempotency_key: The field or fields from which each call's `Idempotency-Key` is made.
      into: The field for the reply. The default is `reply`.
      schema: The type of the reply.
      reply_format: {about: How the reply is read., one_of: [json, text]}
      max_reply: The size of the largest reply. The default is 4 MiB.
      null_on: The statuses, such as 404, that give null and no dead letter.
  WriteToHttp: {about: Sends rows to a web service., keys: *request}
  ReadFromKafka: {about: Reads topics as a stream., keys: {allow_duplicates: *ignored}}
  ReadFromPostgres:
    about: Reads a table or a query from PostgreSQL.
    keys: &reading_database
      <<: &jdbc
        <<: &database
          url: Where the database is, as `jdbc:postgresql://host:5432/database` or `jdbc:mysql://host:3306/database`.
          username: The user to sign in as.
          password: "The user's password, best as `{secret: NAME}`."
          connection_properties: More parameters of the URL, as `name=value;name=value`.
          connection_init_sql: The statements that start each connection.
          table: The table, as `table` or `schema.table`.
          query: A `SELECT`, in place of `table`.
        type: {about: Which database it is. The URL says so too., often: [postgres, mysql]}
        driver_class_name: *ignored
        driver_jars: *ignored
        secret_manager: "Beam's store of passwords, which cannot be used here. Write `password: {secret: NAME}`."
      partition_column: The integer, date or timestamp by whose values the rows are cut into parts.
      num_partitions: Into how many parts the rows are cut, to be read at once.
      fetch_size: *ignored
      disable_auto_commit: *ignored
      output_parallelization: *ignored
  ReadFromMySql: {about: Reads a table or a query from MySQL or MariaDB., keys: *reading_database}
  ReadFromJdbc: {about: "Reads a table or a query from PostgreSQL, MySQL or MariaDB.", keys: *reading_database}
  WriteToPostgres:
    about: Writes rows to a table in PostgreSQL.
    keys: &writing_database
      <<: *jdbc
      query: A statement to run for each row, with a `?` for each field, in place of `table`.
      upsert_on: The fields of a key. A row takes the place of the one that has its key.
      write_disposition: {about: What becomes of the table's rows., often: [WRITE_APPEND, WRITE_TRUNCATE]}
      batch_size: *ignored
      auto_sharding: *ignored
  WriteToMySql: {about: Writes rows to a table in MySQL or MariaDB., keys: *writing_database}
  WriteToJdbc: {about: "Writes rows to a table in PostgreSQL, MySQL or MariaDB.", keys: *writing_database}
  LookupInPostgres:
    about: Adds to each row the one that has its key in a PostgreSQL table.
    keys: &lookup
      <<: *database
      key: The columns to match, if the fields have the same names, or else a mapping of columns to fields.
      fields: The columns to fetch. The default is all.
      into: The field for the row that is found. The default is `match`.
  LookupInMySql: {about: Adds to each row the one that has its key in a MySQL table., keys: *lookup}
  ReadFromPostgresCDC:
    about: Reads a PostgreSQL table, and then each change to it, as a stream.
    keys:
      <<: *database
      slot: The replication slot in which PostgreSQL keeps the changes for this job. It is made if it is missing.
      publication: A publication that has the table. By default one is made, with the slot's name.
      snapshot: {about: Whether the table's rows come first. The default is true., is: flag}
      keep_slot: {about: "Whether the slot outlives a job that has ended for good. By default it does only with `snapshot: false`.", is: flag}
  WriteToKafka: {about: Writes a record for each row.}
  ReadFromBigQuery: {about: Reads a table or a query., keys: {fields: The columns to read.}}
  WriteToBigQuery: {about: "Writes rows to a table, or to a table for each row."}
  ReadFromIceberg:
    about: Reads a snapshot of an Iceberg table.
    keys:
      table: &iceberg_table The table, as `namespace.table`.
      filter: A condition in SQL that compares columns with constants.
      keep: The columns to read.
      drop: The columns to leave out.
      snapshot: A snapshot's id, a tag or a branch.
      as_of: A time, for the snapshot that was current then.
  WriteToIceberg:
    about: Appends rows to an Iceberg table, which is made if need be.
    keys:
      table: *iceberg_table
      keep: The fields to write.
      drop: The fields to leave out.
      only: A struct to write in place of the row.
      schema: A new table's columns and their types.
      mode: {about: How rows are applied., one_of: [append]}
      partition_fields: A new table's partitions, such as `day(ts)` or `bucket(id, 16)`.
      table_properties: A new table's properties.
      snapshot_properties: More properties for each snapshot's summary.
      triggering_frequency_seconds: In a stream, the least time between commits. The default is 60.
      distribution_mode: {about: "Accepted for Beam's sake, and ignored.", one_of: [none, hash]}
      autosharding: {about: "Accepted for Beam's sake, and ignored.", is: flag}
