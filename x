#!/usr/bin/env bash
# The task runner. Each task sets up what it needs.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")"

usage() {
  cat <<'TEXT'
usage: ./x TASK [ARGS...]

  demo              build, run the clicks example, and show its visits and dead letters
  test              run cargo's tests, the SDKs' and a smoke test of each outside system
  test --all        run every test
  test NAME         run the tests whose names contain NAME, in any language
  test PATH         run a file of YAML cases, or a file or folder of Python tests
  lint [LANG...]    check formatting, lints and types
  guests [LANG...]  build the release binary, and the example components into examples/dist/
  package           make a wheel and a tarball in the target folder's dist/; needs micromamba
  bench [NAME]      run all benchmarks, or one; needs Python 3.11 or later
  flink             run a Flink cluster of two TaskManagers on this machine, until Ctrl-C
  fuzz TARGET [SECONDS]
                    fuzz `wire` or `yaml`, for 600 seconds by default
  tool NAME...      install tools of the tests, and print where each is
  component LANG PROJECT
                    build a function project for the tests, and print where its component is
  editor            bundle the console's editor from its pinned npm packages
  python-native     compile the Python SDK's native module; needs clang and micromamba
  lock [ARGS...]    pin the Python packages that pyproject.toml lists; ARGS go to `uv pip compile`

LANG is rust, python, js, c or go, or for lint also java, and the default is all. A language whose
tools are missing is skipped, unless CI is set. COFFERDAM names a binary to use in place of a new build.
TEXT
}

target=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
export CARGO_TARGET_DIR=$target

task=${1:-help}
shift || true
# Only what users run or what is measured is worth the time of an optimised build.
case $task in
  guests | bench) profile=release ;;
  *) profile=debug ;;
esac
cofferdam=${COFFERDAM:-$target/$profile/cofferdam}

source tasks/steps.sh
source tasks/tools.sh
source tasks/build.sh
source tasks/test.sh
source tasks/lint.sh
source tasks/fuzz.sh
source tasks/editor.sh
source tasks/python_native.sh
source tasks/package.sh

demo() {
  [ -n "${COFFERDAM:-}" ] || cargo build --locked -p cofferdam --no-default-features --features files
  rust_guest examples/udfs examples/dist/udfs.wasm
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
  local python embed_python peers=()
  example_guests "${languages[@]}"
  test_guests
  rust_guest bench/functions "$target/bench-functions.wasm"
  python=$(python_tools bench/requirements.txt)/bin/python
  # The other engines are large, so each is installed only for the benchmark that runs it.
  case ${1:-} in
    engines | -* | '')
      RUSTC_WORKSPACE_WRAPPER=$PWD/bench/native/rustc-wrapper \
        cargo build --locked --release --workspace --bin cofferdam-native --features cofferdam-native/link
      if has flink; then peers+=(--flink "$(python_tools bench/peers/flink/requirements.txt)"); fi
      ;;&
    kafka | flink | -* | '')
      if has flink && install_jars bench/peers/flink/kafka/pom.xml "$target/jars/flink"; then
        peers+=(--flink "$(python_tools bench/peers/flink/requirements.txt)")
      fi
      ;;&
    inline | -* | '') peers+=(--beam-python "$(python_tools host/tests/beam/requirements.txt)/bin/python") ;;&
    spark | -* | '') peers+=(--spark-python "$(python_tools host/tests/requirements.txt)/bin/python") ;;&
    embed | -* | '')
      embed_python=$(python_tools bench/peers/embed/requirements.txt)/bin/python
      package
      uv pip install --python "$embed_python" --reinstall --no-deps "$target"/dist/*.whl
      has_rust_target wasm32-unknown-unknown || rustup target add wasm32-unknown-unknown
      CARGO_TARGET_DIR=$target/embed-peers cargo build --locked --release --target wasm32-unknown-unknown --examples \
        --manifest-path bench/peers/embed/guests/Cargo.toml
      peers+=(--embed-python "$embed_python")
      ;;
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

case $task in
  demo) demo ;;
  test) run_tests "$@" ;;
  lint)
    languages+=(java)
    pick_languages "$@"
    for language in "${languages[@]}"; do
      if has "$language"; then step "the linters of $language" "lint_$language"; fi
    done
    finish
    ;;
  guests)
    pick_languages "$@"
    example_guests "${languages[@]}"
    ;;
  package) package ;;
  bench) bench "$@" ;;
  flink)
    has flink || exit 1
    exec python3 host/tests/support/flink_cluster.py "$(flink_home)"
    ;;
  fuzz) fuzz "${1:?name a target: wire or yaml}" "${2:-600}" ;;
  tool) for name in "${@:?name a tool}"; do tool "$name"; done ;;
  component) component "${1:?name a language}" "${2:?name a project}" ;;
  editor) bundle_editor "$PWD/host/crates/server/src/console/vendor" ;;
  python-native) build_python_native ;;
  lock) lock "$@" ;;
  help | -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
