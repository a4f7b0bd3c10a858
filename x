#!/usr/bin/env bash
# The task runner. Each task sets up what it needs.
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<'TEXT'
usage: ./x TASK [ARGS...]

  demo           build, run the clicks example, and show its visits and dead letters
  test [FILTER]  run all tests, or those whose names contain FILTER
  lint           check formatting, and lint all code
  bench [NAME]   run all benchmarks, or one; needs Python 3.11 or later
  guests         build the example components into examples/dist/
  fuzz TARGET [SECONDS]
                 fuzz `wire` or `yaml`, for 600 seconds by default
TEXT
}

target=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
export CARGO_TARGET_DIR=$target
cofferdam=$target/release/cofferdam

# Every task builds the same packages in the same profile, so wasmtime is compiled once.
host() {
  cargo build --locked --release --workspace --bins
}

# Guests may need another Rust than the host's, so they build in a folder of their own.
guest() {
  CARGO_TARGET_DIR=$target/guests CARGO_PROFILE_RELEASE_LTO=true CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 \
    "$cofferdam" build "$1" -o "$2"
}

guests() {
  host
  guest examples/udfs examples/dist/udfs.wasm
}

test_guests() {
  guests
  for project in host/tests/guests/*/; do
    guest "$project" "$target/test-guests/$(basename "$project").wasm"
  done
}

# Prints the folder of a Python environment that has the packages of one requirements file.
python_tools() {
  local requirements=$1 folder
  set -e
  folder=$target/python/$(echo "$requirements" | tr '/.' '--')
  if ! cmp -s "$requirements" "$folder/installed.txt"; then
    python3 -m venv "$folder" >&2
    "$folder/bin/pip" install --quiet --requirement "$requirements" >&2
    "$folder/bin/python" -m compileall -q "$folder/lib" >/dev/null || true
    cp "$requirements" "$folder/installed.txt"
  fi
  echo "$folder"
}

# These tests need Python, for Beam itself.
against_beam() {
  if [ -z "${CI:-}" ] && ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "SKIPPED: the comparison with Apache Beam needs Python 3.11 or later, with its venv module" >&2
    return
  fi
  local tools
  tools=$(python_tools host/tests/beam/requirements.txt)
  "$tools/bin/python" host/tests/beam/differential.py "$cofferdam"
  "$tools/bin/python" host/tests/beam/transcripts.py "$cofferdam" "$target/test-guests/fixtures.wasm"
}

demo() {
  guests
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

# Clippy for the code that only a Wasm build compiles, with the Rust that `cofferdam build` settled on.
lint_guests() {
  local spare
  if ! [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]; then
    spare=("${COFFERDAM_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cofferdam}"/rust-*/bin)
    PATH=${spare[0]}:$PATH
  fi
  CARGO_TARGET_DIR=$target/guests cargo clippy --locked --release --target wasm32-unknown-unknown \
    --workspace --exclude cofferdam --exclude cofferdam-sdk-macros -- --deny warnings
}

lint() {
  cargo fmt --all --check
  rustfmt --check --edition 2024 guest-sdk/rust/template/lib.rs fuzz/*.rs
  cargo clippy --locked --release --workspace --all-targets -- --deny warnings
  guests
  (lint_guests)
  local tools
  tools=$(python_tools .ci/requirements.txt)/bin
  "$tools/ruff" check --no-cache .
  "$tools/ruff" format --no-cache --check --quiet .
  "$tools/mypy" --cache-dir "$target/mypy"
  "$tools/shellcheck" x .ci/run
}

fuzz() {
  local name=$1 seconds=$2 corpus=$target/fuzz/corpus/$1 machine flags
  machine=$(rustc --print host-tuple)
  mkdir -p "$corpus"
  if [ "$name" = yaml ]; then
    # Each test case that needs no file is a seed, in the wrapping that the tests give it.
    awk -v corpus="$corpus" '
      /^--- / { close(seed); seed = corpus "/seed-" ++count; first = 1; next }
      /^#/ { next }
      first { first = 0; print (/^- / ? "pipeline:\n type: chain\n transforms:" : "pipeline:") > seed }
      { print " " $0 > seed }' host/tests/cases/*.yaml
  fi
  cp Cargo.lock fuzz/Cargo.lock
  # cargo-fuzz passes these too. The targets have no unsafe code, so no sanitizer and no nightly Rust is needed.
  flags="--cfg fuzzing -Cpasses=sancov-module -Cdebug-assertions -Cllvm-args=-sanitizer-coverage-level=4"
  flags+=" -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table"
  flags+=" -Cllvm-args=-sanitizer-coverage-trace-compares"
  RUSTFLAGS=$flags CARGO_TARGET_DIR=$target/fuzz cargo build --release --manifest-path fuzz/Cargo.toml --target "$machine"
  "$target/fuzz/$machine/release/$name" "$corpus" -max_total_time="$seconds" -timeout=20 -artifact_prefix="$target/fuzz/"
}

task=${1:-help}
shift || true
case $task in
  demo | guests | lint) "$task" ;;
  test)
    test_guests
    cargo test --locked --release --workspace --no-fail-fast -- "$@"
    [ $# -gt 0 ] || against_beam
    ;;
  bench)
    test_guests
    "$(python_tools bench/requirements.txt)/bin/python" bench/run.py --build "$target" "$@"
    ;;
  fuzz) fuzz "${1:?name a target: wire or yaml}" "${2:-600}" ;;
  help | -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
