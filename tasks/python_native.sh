# The Python SDK's native module is kept in the repository compiled, so that its users need no C compiler.

# Only its headers are used. They are of the release that componentize-py has, but for the last number.
python_headers=$target/python-3.14.8

# The same clang gives the same bytes.
build_python_native() {
  local folder=$target/python-native native=guest-sdk/python/native
  has c || exit 1
  install_conda_package "$python_headers" python3.14 || { echo "error: this needs micromamba" >&2 && exit 1; }
  rm -rf "$folder"
  cp --recursive "$python_headers/include/python3.14" "$folder"
  cp $native/wasm32/pyconfig.h "$folder"
  "${wasi_clang[@]}" -O2 -DNDEBUG -Wall -Wextra -Werror -isystem "$folder" -fPIC -fvisibility=hidden -nostdlib -shared \
    -Wl,--no-entry,--experimental-pic,--unresolved-symbols=import-dynamic,--strip-debug \
    $native/*.c -o "$folder/native.wasm"
  PYTHONPATH=guest-sdk/python python3 -B -c \
    'import sys; from cofferdam_build.native_library import save; save(sys.stdin.buffer.read())' <"$folder/native.wasm"
}
