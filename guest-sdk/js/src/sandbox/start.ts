// Prepares the engine. It runs before any code of the user's or of a package.

import { setLocator } from "../runtime/stack.js";
// It must take its global before that is removed.
import "../wire/native.js";
import { ADDITIONS, install } from "./globals.js";
import { bundleLocator } from "./places.js";

install(ADDITIONS);
// The SDK's own frames count toward this limit too.
Error.stackTraceLimit = 32;
setLocator(bundleLocator(COFFERDAM_PLACES));

export function addGlobals(members: object): void {
  install([[globalThis, members]]);
}
