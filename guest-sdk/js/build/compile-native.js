// Compiles `native/*.c` to `native/native.wat`: npm run native. The result is kept in the repository, so that
// building a function needs no C compiler. This needs clang 19 and its linker; CLANG names another.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import binaryen from "binaryen";
import { NATIVE, NATIVE_TEXT, nativeHeading, nativeSources } from "./link.js";

const FLAGS = `--target=wasm32-wasi -std=c23 -O2 -flto -mbulk-memory -mtail-call -mnontrapping-fptoint
  -Wall -Wextra -Werror -ffreestanding -nostdlib -fPIC -fvisibility=hidden -shared
  -Wl,--experimental-pic,--no-entry,--lto-O2`;

const sources = nativeSources().filter((name) => name.endsWith(".c"));
const command = [...FLAGS.split(/\s+/), ...sources, "-o", "-"];
const wasm = execFileSync(process.env.CLANG ?? "clang-19", command, { cwd: NATIVE, stdio: ["ignore", "pipe", 2] });
const module = binaryen.readBinary(wasm);
writeFileSync(NATIVE_TEXT, nativeHeading() + module.emitStackIR().replace(/^ +/gm, ""));
