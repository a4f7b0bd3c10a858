# The tests that cargo does not run.

test_python_sdk() {
  local sdk=guest-sdk/python inline=$target/test-guests/inline-python.wasm
  PYTHONPATH=$sdk:$sdk/inline python3 -m unittest discover --quiet --start-directory $sdk/tests
  guest python $sdk/inline "$inline"
  "$cofferdam" run $sdk/tests/standard_library.yaml --var inline="$inline"
}

test_js_sdk() {
  node_tools
  COFFERDAM=$cofferdam node guest-sdk/js/tests/run.js
}

# Natively, since WebAssembly would let a stray pointer pass.
test_c_sdk() {
  local sdk=guest-sdk/c
  cc -g -fsanitize=address,undefined -fno-sanitize-recover=all -I$sdk/include $sdk/src/*.c $sdk/tests/*.c \
    -lm -o "$target/c-sdk-tests"
  "$target/c-sdk-tests"
}

test_go_sdk() {
  go -C guest-sdk/go test ./...
  go -C examples/udfs-go test
}

# Each SDK's own tests, then the conformance suite and the clicks job, in the languages of `built`.
test_sdks() {
  local language component components=() python
  for language in "${built[@]}"; do
    if [ "$language" = rust ]; then
      component=$target/test-guests/conformance.wasm
      guest rust host/tests/guests/conformance "$component"
    else
      "test_${language}_sdk"
      component=$target/test-guests/conformance-$language.wasm
      guest "$language" "host/tests/conformance/$language" "$component"
    fi
    components+=("$language=$component")
  done
  has python || return 0
  python=$(python_tools host/tests/conformance/requirements.txt)/bin/python
  "$python" host/tests/conformance/suite.py "$cofferdam" "${components[@]}"
  python=$(python_tools bench/requirements.txt)/bin/python
  "$python" bench/run.py languages --rows 10000 --runs 1 --binary "$cofferdam" --build "$target" \
    --languages "${built[*]}"
}

# The arguments go to unittest.
test_interop() {
  local python weed=
  has python || return 0
  if has s3; then weed=$seaweedfs/bin/weed; fi
  python=$(python_tools host/tests/interop/requirements.txt)/bin/python
  COFFERDAM=$cofferdam WEED=$weed "$python" -m unittest discover --start-directory host/tests/interop "$@"
}

# The arguments go to unittest.
test_streams() {
  local tools
  has python || return 0
  tools=$(python_tools host/tests/streams/requirements.txt)/bin
  COFFERDAM=$cofferdam TEST_GUESTS=$target/test-guests PATH=$tools:$PATH \
    "$tools/python" -m unittest discover --start-directory host/tests/streams "$@"
}

# The arguments go to unittest.
test_server() {
  local tools weed=
  has python || return 0
  if has s3; then weed=$seaweedfs/bin/weed; fi
  # Without it, the console's tests skip themselves.
  has chromium || true
  tools=$(python_tools host/tests/server/requirements.txt)/bin
  COFFERDAM=$cofferdam TEST_GUESTS=$target/test-guests WEED=$weed PATH=$tools:$PATH \
    "$tools/python" -m unittest discover --start-directory host/tests/server "$@"
}

# The arguments go to unittest.
test_bigquery() {
  has python && has bigquery || return 0
  COFFERDAM=$cofferdam TEST_GUESTS=$target/test-guests PYTHONPATH=host/tests/streams:host/tests/server \
    "$bigquery_emulator/bin/python" -m unittest discover --start-directory host/tests/bigquery "$@"
}

# The arguments go to unittest. With SHORT set, only a selection runs.
test_spark() {
  local tools weed=
  has python && has java || return 0
  if has s3; then weed=$seaweedfs/bin/weed; fi
  tools=$(python_tools host/tests/spark/requirements.txt)/bin
  COFFERDAM=$cofferdam TEST_GUESTS=$target/test-guests WEED=$weed PYTHONPATH=host/tests/streams:host/tests/interop \
    "$tools/python" -m unittest discover --start-directory host/tests/spark "$@"
  if [ -z "${SHORT:-}" ] && [ $# = 0 ]; then
    SPARK_TOOLS=$tools test_bigquery -k OnSpark
    SPARK_TOOLS=$tools test_streams -k OnSpark
  fi
}

test_against_beam() {
  local python
  has python || return 0
  python=$(python_tools host/tests/beam/requirements.txt)/bin/python
  "$python" host/tests/beam/differential.py "$cofferdam"
  "$python" host/tests/beam/transcripts.py "$cofferdam" "$target/test-guests/fixtures.wasm"
}
