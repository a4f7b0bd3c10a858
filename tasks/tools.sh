# Finds each language's tools, and sets up those that need no root.

languages=(rust python js c go)
declare -A needs=(
  [python]="Python 3.11 or later, with its venv module"
  [js]="Node 20.19, 22.12 or later, with npm"
  [c]="a clang that builds for WASI, such as Debian's clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32"
  [go]="Go 1.26 or later, or micromamba to install it"
  [wasip2]="Rust's target wasm32-wasip2, or rustup to add it"
  [zig]="Python 3.11 or later, to install Zig from PyPI"
  [assemblyscript]="Node 20.19, 22.12 or later, with npm"
  [cpp]="Debian's clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32 libc++-19-dev-wasm32 libc++abi-19-dev-wasm32"
  [kotlin]="Java 17 or later, and npm to install Kotlin's compiler"
  [s3]="micromamba, to install SeaweedFS from conda-forge"
  [oras]="micromamba, to install ORAS from conda-forge"
  [registry]="Debian's docker-registry, or apt-get to download it"
  [bigquery]="micromamba, to install Python 3.13 from conda-forge for the BigQuery emulator"
  [postgres]="PostgreSQL 14 or later, such as Debian's postgresql"
  [mysql]="micromamba, to install MySQL from conda-forge"
  [mariadb]="apt-get, to download Debian's MariaDB"
  [java]="Java 17 or later, for Spark and Kafka"
  [iceberg]="Java 17 or later, and Maven to fetch Iceberg's runtime for Spark"
  [kafka]="a JDK of Java 17 or later, and Maven to fetch Apache Kafka"
  [flink]="a JDK of Java 17 or later, and Python 3.11 or later to install Flink from PyPI"
  [formatter]="a JDK of Java 17 or later, and Maven to fetch google-java-format"
  [chromium]="Chromium, on the PATH or named by CHROMIUM, for the console's tests"
)
declare -A skipped=()

# Succeeds if a language's tools are here. Otherwise its work is skipped, which CI does not allow.
has() {
  [ -z "${skipped[$1]:-}" ] || return 1
  "find_$1" && return
  if [ -n "${CI:-}" ]; then
    echo "error: $1 needs ${needs[$1]}, and nothing is skipped when CI is set" >&2
    exit 1
  fi
  skipped[$1]="SKIPPED: all that is in $1. It needs ${needs[$1]}"
  echo "${skipped[$1]}" >&2
  return 1
}

# Said again at the end, where it cannot scroll away.
trap '[ ${#skipped[@]} = 0 ] || printf "%s\n" "" "${skipped[@]}" >&2' EXIT

find_rust() {
  :
}

find_python() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

find_js() {
  # The versions that can `require` a module are just those that the SDK's tools run on.
  command -v npm >/dev/null && node -e 'process.exit(process.features.require_module ? 0 : 1)' 2>/dev/null
}

# Sets `wasi_clang` to the command that `cofferdam build` would pick.
find_c() {
  local program triple
  for program in ${WASI_SDK_PATH:+"$WASI_SDK_PATH/bin/clang"} ${CC:+"$CC"} clang clang-{30..15}; do
    for triple in wasm32-wasi wasm32-wasip1; do
      wasi_clang=("$program" "--target=$triple" ${WASI_SYSROOT:+"--sysroot=$WASI_SYSROOT"})
      "${wasi_clang[@]}" -mexec-model=reactor -include stdlib.h -x c - -o - </dev/null &>/dev/null && return
    done
  done
  return 1
}

find_go() {
  local spare=$target/go
  [ -z "${GOROOT:-}" ] || PATH=$GOROOT/bin:$PATH
  go -C guest-sdk/go list &>/dev/null && return
  if ! [ -x "$spare/bin/go" ]; then
    command -v micromamba >/dev/null || return
    echo "Installing Go with micromamba, into $spare" >&2
    micromamba create --yes --quiet --channel conda-forge --prefix "$spare" go-nocgo=1.26 >&2 || return
  fi
  unset GOROOT
  PATH=$spare/bin:$PATH
}

has_rust_target() {
  [ -d "$(rustc --print target-libdir --target "$1")" ]
}

find_wasip2() {
  has_rust_target wasm32-wasip2 || rustup target add wasm32-wasip2 >&2
}

zig=$target/compilers/ziglang-0.17.0
assemblyscript=$target/compilers/assemblyscript-0.28.20
kotlin=$target/compilers/kotlin-compiler-2.4.20

find_zig() {
  find_python && install_compiler pip "$zig"
}

find_assemblyscript() {
  find_js && install_compiler npm "$assemblyscript"
}

find_kotlin() {
  find_java && find_js && install_compiler npm "$kotlin" && chmod +x "$kotlin"/node_modules/kotlin-compiler/bin/*
}

find_cpp() {
  clang++-19 --target=wasm32-wasi -mexec-model=reactor -include string_view -x c++ - -o - </dev/null &>/dev/null
}

# usage: install_compiler pip|npm FOLDER
# The folder is named after the package and its version. A download that fails is an error, and no reason to skip.
install_compiler() {
  local installer=$1 folder=$2 package=${2##*/}
  [ -e "$folder/.whole" ] && return
  echo "Installing $package with $installer, into $folder" >&2
  case $installer in
    pip) uv pip install --python python3 --target "$folder" "${package%-*}==${package##*-}" ;;
    npm) npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund "${package%-*}@${package##*-}" ;;
  esac >&2 || exit
  touch "$folder/.whole"
}

seaweedfs=$target/seaweedfs-4.18

find_s3() {
  install_conda_package "$seaweedfs" weed
}

oras=$target/oras-1.2.3

find_oras() {
  install_conda_package "$oras" oras
}

# usage: install_conda_package FOLDER PROGRAM
# The folder is named after the package and its version.
install_conda_package() {
  local folder=$1 package=${1##*/}
  [ -x "$folder/bin/$2" ] && return
  command -v micromamba >/dev/null || return
  echo "Installing $package with micromamba, into $folder" >&2
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$folder" \
    "${package%-*}=${package##*-}" >&2
}

# usage: unpack_debian_packages FOLDER PACKAGE...
# Installing a server's package would start it, and some listen on every address.
unpack_debian_packages() (
  local folder=$1 file
  shift
  command -v apt-get >/dev/null || exit
  echo "Unpacking Debian's $* into $folder" >&2
  mkdir -p "$folder" && cd "$folder" && apt-get download --quiet "$@" >&2 || exit
  for file in *.deb; do
    dpkg-deb --extract "$file" . || exit
  done
)

find_registry() {
  local folder=$target/docker-registry
  PATH=$PATH:$folder/usr/bin
  command -v docker-registry >/dev/null || unpack_debian_packages "$folder" docker-registry
}

# Debian keeps the server's programs off the PATH.
find_postgres() {
  local folder
  for folder in /usr/lib/postgresql/*/bin; do
    PATH=$folder:$PATH
  done
  command -v postgres >/dev/null
}

mysql=$target/mysql-server-9.6.0

find_mysql() {
  install_conda_package "$mysql" mysqld
}

mariadb=$target/mariadb

find_mariadb() {
  [ -x "$mariadb/usr/sbin/mariadbd" ] || unpack_debian_packages "$mariadb" mariadb-server-core libaio1 libnuma1 liburing2
}

bigquery_emulator=$target/bigquery-emulator

# The emulator needs a newer Python than the tests do.
find_bigquery() {
  if ! [ -x "$bigquery_emulator/bin/python" ]; then
    command -v micromamba >/dev/null || return
    echo "Installing Python with micromamba, into $bigquery_emulator" >&2
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$bigquery_emulator" \
      python=3.13 >&2 || return
  fi
  install_packages host/tests/bigquery/requirements.txt "$bigquery_emulator" || exit
}

find_java() {
  command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java" >/dev/null
}

find_flink() {
  command -v "${JAVA_HOME:+$JAVA_HOME/bin/}javac" >/dev/null && find_python
}

# Prints the folder that FLINK_HOME would name.
flink_home() {
  local folder
  folder=$(python_tools bench/peers/flink/requirements.txt)
  echo "$folder"/lib/python*/site-packages/pyflink
}

java_formatter=$target/jars/formatter

find_formatter() {
  find_java && install_jars host/crates/flink/formatter.pom.xml "$java_formatter"
}

kafka_jars=$target/jars/kafka

# The tests of Kafka's Java client run it from source, which takes a JDK.
find_kafka() {
  command -v "${JAVA_HOME:+$JAVA_HOME/bin/}javac" >/dev/null && install_jars host/tests/support/kafka.pom.xml "$kafka_jars"
}

iceberg_jars=$target/jars/iceberg

find_iceberg() {
  find_java && install_jars host/tests/iceberg/runtime.pom.xml "$iceberg_jars"
}

# usage: install_jars POM FOLDER
# Fails if Maven is needed and missing. A download that fails is an error, and no reason to skip.
install_jars() {
  local pom=$1 folder=$2
  cmp -s "$pom" "$folder/pinned.xml" && return
  command -v mvn >/dev/null || return
  echo "Installing $pom into $folder" >&2
  rm -rf "$folder"
  mvn --batch-mode --quiet --strict-checksums --file "$pom" -Dmaven.repo.local="$target/maven" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$folder" >&2 || exit
  cp "$pom" "$folder/pinned.xml"
}

find_chromium() {
  command -v "${CHROMIUM:-chromium}" >/dev/null
}

uv_version=0.13.15

# It installs Python packages in a fraction of pip's time.
uv() {
  local folder=$target/python/uv-$uv_version
  (
    take_turn uv
    [ -x "$folder/bin/uv" ] && exit
    python3 -m venv "$folder" && "$folder/bin/pip" install --quiet --disable-pip-version-check "uv==$uv_version"
  ) >&2 || return
  "$folder/bin/uv" --quiet "$@"
}

# usage: install_packages REQUIREMENTS FOLDER
install_packages() {
  local requirements=$1 folder=$2
  cmp -s "$requirements" "$folder/pinned.txt" && return
  echo "Installing $requirements into $folder" >&2
  [ -x "$folder/bin/python" ] || uv venv --python python3 --clear "$folder" || return
  uv pip install --python "$folder/bin/python" --requirements "$requirements" || return
  # The tests write no bytecode. Some packages have files that are not meant to compile.
  "$folder/bin/python" -m compileall -q -x '/(tests?|examples)/|_test\.py$' "$folder"/lib/python*/site-packages \
    &>/dev/null || true
  cp "$requirements" "$folder/pinned.txt"
}

# Prints the folder of a Python environment that has the packages of one requirements file.
python_tools() {
  local requirements=$1 folder
  folder=$target/python/$(dirname "$requirements" | tr / -)
  (take_turn "${folder##*/}" && install_packages "$requirements" "$folder") || return
  echo "$folder"
}

lock() {
  local flags=(--universal --no-annotate --custom-compile-command "./x lock" "$@")
  uv pip compile "${flags[@]}" --group tests --python-version 3.11 -o host/tests/requirements.txt
  uv pip compile "${flags[@]}" --group beam --python-version 3.11 -o host/tests/beam/requirements.txt
  uv pip compile "${flags[@]}" --group iceberg-peers --python-version 3.11 -o host/tests/iceberg/requirements.txt
  uv pip compile "${flags[@]}" --group bigquery-emulator --python-version 3.13 -o host/tests/bigquery/requirements.txt
}

# Links the JavaScript SDK to its packages, unless it has some of its own.
node_tools() {
  local sdk=guest-sdk/js folder=$target/npm
  [ -L $sdk/node_modules ] || ! [ -e $sdk/node_modules ] || return 0
  if ! cmp -s $sdk/package-lock.json "$folder/installed.json"; then
    mkdir -p "$folder"
    cp $sdk/package.json $sdk/package-lock.json "$folder"
    (cd "$folder" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
    cp $sdk/package-lock.json "$folder/installed.json"
  fi
  [ "$(readlink $sdk/node_modules)" = "$folder/node_modules" ] || ln -sfn "$folder/node_modules" $sdk/node_modules
}

# Waits for a lock, which the calling shell holds until it ends.
take_turn() {
  local lock
  mkdir -p "$target/locks"
  exec {lock}>"$target/locks/$1"
  flock "$lock"
}

# The exit status of `./x tool` and `./x component` for which a test skips itself.
lacks_tools=3

# Installs one of the tests' tools, if need be, and prints its program, or the folder of its jars.
tool() (
  local name=$1 needed=$1
  case $name in pytest | beam | tpch | iceberg-peers) needed=python ;; esac
  if [ -z "${needs[$needed]:-}" ] || [ "$name" = python ]; then
    echo "error: there is no tool \`$name\`; there are: pytest beam bigquery s3 oras registry kafka flink java chromium js c go" \
      "postgres mysql mariadb wasip2 zig assemblyscript cpp kotlin tpch iceberg iceberg-peers" >&2
    exit 2
  fi
  take_turn "tool-$name"
  has "$needed" || exit "$lacks_tools"
  case $name in
    pytest) folder=$(python_tools host/tests/requirements.txt) && echo "$folder/bin/pytest" ;;
    beam) folder=$(python_tools host/tests/beam/requirements.txt) && echo "$folder/bin/python" ;;
    tpch) folder=$(python_tools bench/peers/tpch/requirements.txt) && echo "$folder/bin/python" ;;
    iceberg-peers) folder=$(python_tools host/tests/iceberg/requirements.txt) && echo "$folder/bin/python" ;;
    iceberg) echo "$iceberg_jars" ;;
    bigquery) echo "$bigquery_emulator/bin/python" ;;
    s3) echo "$seaweedfs/bin/weed" ;;
    oras) echo "$oras/bin/oras" ;;
    registry) command -v docker-registry ;;
    postgres) command -v postgres ;;
    mysql) echo "$mysql/bin/mysqld" ;;
    mariadb) echo "$mariadb/usr/sbin/mariadbd" ;;
    flink) flink_home ;;
    formatter) echo "$java_formatter" ;;
    kafka) echo "$kafka_jars" ;;
    java) command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java" ;;
    chromium) command -v "${CHROMIUM:-chromium}" ;;
    js) node_tools >&2 && command -v node ;;
    c) command -v cc ;;
    go) command -v go ;;
    wasip2) command -v cargo ;;
    zig) echo "$zig/ziglang/zig" ;;
    assemblyscript) echo "$assemblyscript/node_modules/.bin/asc" ;;
    cpp) command -v clang++-19 ;;
    kotlin) echo "$kotlin/node_modules/kotlin-compiler/bin/kotlinc-wasm" ;;
  esac
)
