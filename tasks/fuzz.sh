# Fuzzing with libFuzzer.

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
  RUSTFLAGS=$flags CARGO_TARGET_DIR=$target/fuzz cargo build --release \
    --manifest-path fuzz/Cargo.toml --target "$machine"
  "$target/fuzz/$machine/release/$name" "$corpus" -max_total_time="$seconds" -timeout=20 \
    -artifact_prefix="$target/fuzz/"
}
