# Formatting, lints and types, for each language.

lint_rust() {
  local spare manifest packages=() wasm=wasm32-wasip2
  cargo fmt --all --check
  rustfmt --check --edition 2024 guest-sdk/rust/template/lib.rs fuzz/*.rs examples/any-language/rust/src/*.rs \
    host/tests/sdks/rust_libraries/{src,examples}/*.rs bench/peers/embed/guests/src/*.rs
  cargo clippy --locked --workspace --all-targets --features cofferdam-native/link -- \
    --deny warnings --cfg cofferdam_unsandboxed
  # The whole workspace turns on features of dependencies that the demo's smaller build must ask for itself.
  cargo clippy --locked --package cofferdam --no-default-features --features files -- --deny warnings
  # Some code is compiled only for Wasm, so it needs the Rust and the target that `cofferdam build` settles on.
  has_rust_target $wasm || example_guests rust
  has_rust_target $wasm || wasm=wasm32-unknown-unknown
  if ! has_rust_target $wasm; then
    spare=("${COFFERDAM_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cofferdam}"/rust-*/bin)
    PATH=${spare[0]}:$PATH
  fi
  for manifest in guest-sdk/rust/Cargo.toml {examples/udfs,bench/functions,host/tests/guests/*}/Cargo.toml; do
    packages+=(--package "$(cargo pkgid --manifest-path "$manifest")")
  done
  CARGO_TARGET_DIR=$target/guests cargo clippy --locked --release --target $wasm "${packages[@]}" -- --deny warnings
}

# Shellcheck comes from pip too.
lint_python() {
  local tools
  tools=$(python_tools host/tests/requirements.txt)/bin
  "$tools/ruff" check --no-cache .
  "$tools/ruff" format --no-cache --check --quiet .
  "$tools/mypy" --cache-dir "$target/mypy"
  "$tools/shellcheck" --external-sources --check-sourced x .ci/run
}

lint_js() {
  node_tools
  npm --prefix guest-sdk/js run --silent lint
  guest-sdk/js/node_modules/.bin/tsc --project host/crates/server/src/console
  guest-sdk/js/node_modules/.bin/prettier --check --log-level warn {examples/udfs-js,host/tests/conformance/js}/*.ts \
    host/crates/server/{src/console,editor} '!**/vendor/codemirror.js'
}

lint_c() {
  local sdk=guest-sdk/c formatter=${wasi_clang[0]%clang*}clang-format${wasi_clang[0]##*clang}
  local sources=("$sdk"/{src,template}/*.c {examples/udfs-c,host/tests/conformance/c}/*.c)
  local flags=(-fsyntax-only -Wall -Wextra -Werror -I"$sdk/include")
  "${wasi_clang[@]}" "${flags[@]}" "${sources[@]}"
  cc "${flags[@]}" $sdk/tests/*.c
  if [ -n "${CI:-}" ] || command -v "$formatter" >/dev/null; then
    "$formatter" --dry-run --Werror --style=file:$sdk/.clang-format "${sources[@]}" $sdk/*/*.h $sdk/tests/*.c \
      guest-sdk/{js,python}/native/*.[ch]
  else
    echo "SKIPPED: the formatting of C. It needs $formatter" >&2
  fi
}

lint_go() {
  local module modules=(guest-sdk/go examples/udfs-go host/tests/conformance/go) differences
  differences=$(gofmt -d "${modules[@]}") || true
  [ -z "$differences" ] || { echo "$differences" >&2 && return 1; }
  for module in "${modules[@]}"; do
    go -C "$module" vet ./...
    GOOS=wasip1 GOARCH=wasm go -C "$module" vet ./...
  done
}

# The shim for Flink. It is compiled as a user's first run compiles it, but with every warning on.
lint_java() {
  local bin=${JAVA_HOME:+$JAVA_HOME/bin/} sources=(host/crates/flink/src/shim/*.java)
  if has flink; then
    "${bin}javac" -J-XX:TieredStopAtLevel=1 -proc:none --release 17 -Xlint:all,-path,-classfile -Xdoclint:all,-missing -Werror \
      -cp "$(flink_home)/lib/*" -d "$target/shim-classes" "${sources[@]}"
  fi
  if has formatter; then
    "${bin}java" -XX:TieredStopAtLevel=1 -jar "$java_formatter"/*.jar --dry-run --set-exit-if-changed "${sources[@]}"
  fi
}
