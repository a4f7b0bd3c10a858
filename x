#!/usr/bin/env bash
# The task runner. Each task sets up what it needs.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")"

usage() {
  cat <<'TEXT'
usage: ./x TASK [ARGS...]

  demo              build, run the clicks example, and show its visits and dead letters
  test [FILTER]     run all tests, or those in Rust whose names contain FILTER
  sdks [LANG...]    run only the SDKs' tests, the conformance suite and the clicks job
  interop [NAME]    run only the tests against pyarrow, fastavro and SeaweedFS, or those with NAME
  streams [NAME]    run only the tests of Kafka, watched folders and crashes, or those with NAME
  server [NAME]     run only the tests of the server and its console, or those with NAME
  bigquery [NAME]   run only the tests against the BigQuery emulator, or those with NAME
  spark [NAME]      run the tests on a Spark cluster, of which `test` runs only a few, or those with NAME
  lint [LANG...]    check formatting, lints and types
  guests [LANG...]  build the example components into examples/dist/
  bench [NAME]      run all benchmarks, or one; needs Python 3.11 or later
  fuzz TARGET [SECONDS]
                    fuzz `wire` or `yaml`, for 600 seconds by default

LANG is rust, python, js, c or go, and the default is all five. A language whose tools are
missing is skipped, unless CI is set. COFFERDAM names a binary to use in place of a new build.
TEXT
}

target=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
export CARGO_TARGET_DIR=$target
cofferdam=${COFFERDAM:-$target/release/cofferdam}

source tasks/tools.sh
source tasks/build.sh
source tasks/test.sh
source tasks/lint.sh
source tasks/fuzz.sh

demo() {
  example_guests rust
  local out=$target/demo
  echo
  echo "\$ cofferdam run examples/clicks/pipeline.yaml"
  "$cofferdam" run examples/clicks/pipeline.yaml --var out="$out"
  printf '\nVisits:\n'
  sort "$out"/visits.json-*
  printf '\nDead letters, without their stacks:\n'
  sed -E 's/"stack":"([^"\\]|\\.)*",//; s/,"transform":.*/}/' "$out"/dead.json-*
  printf '\nThe whole output is in %s\n' "$out"
}

bench() {
  local python peers=()
  example_guests "${languages[@]}"
  test_guests
  rust_guest bench/functions "$target/bench-functions.wasm"
  python=$(python_tools bench/requirements.txt)/bin/python
  # The other engines are large, so each is installed only for the benchmark that runs it.
  case ${1:-} in
    engines | -* | '')
      cargo build --locked --release --workspace --bin cofferdam-native --features cofferdam-native/link
      if has flink; then peers+=(--flink "$(python_tools bench/peers/flink/requirements.txt)"); fi
      ;;&
    inline | -* | '') peers+=(--beam-python "$(python_tools host/tests/beam/requirements.txt)/bin/python") ;;&
    spark | -* | '') peers+=(--spark-python "$(python_tools host/tests/spark/requirements.txt)/bin/python") ;;
  esac
  "$python" bench/run.py --binary "$cofferdam" --build "$target" --languages "${built[*]}" "${peers[@]}" "$@"
}

# Narrows `languages` to the arguments, if there are any.
pick_languages() {
  local language
  for language in "$@"; do
    [[ " ${languages[*]} " = *" $language "* ]] && continue
    echo "error: there is no language \`$language\`; there are: ${languages[*]}" >&2
    exit 2
  done
  [ $# = 0 ] || languages=("$@")
}

task=${1:-help}
shift || true
case $task in
  demo) demo ;;
  test)
    [ $# = 0 ] || languages=(rust)
    example_guests "${languages[@]}"
    test_guests
    cargo test --locked --release --workspace --no-fail-fast -- "$@"
    if [ $# = 0 ]; then
      for suite in sdks interop streams server bigquery spark against_beam; do
        SHORT=1 "test_$suite"
      done
    fi
    ;;
  sdks)
    pick_languages "$@"
    example_guests "${languages[@]}"
    test_sdks
    ;;
  interop)
    host
    test_interop ${1:+-k "$1"}
    ;;
  streams | server | bigquery | spark)
    example_guests rust
    test_guests
    "test_$task" ${1:+-k "$1"}
    ;;
  lint)
    pick_languages "$@"
    for language in "${languages[@]}"; do
      if has "$language"; then "lint_$language"; fi
    done
    ;;
  guests)
    pick_languages "$@"
    example_guests "${languages[@]}"
    ;;
  bench) bench "$@" ;;
  fuzz) fuzz "${1:?name a target: wire or yaml}" "${2:-600}" ;;
  help | -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
