// Turns an engine's stack into one that has only the user's frames, with the user's own files and lines.

/** Gives `file:line` for a position in the running code, or undefined if that code is not the user's. */
export type Locator = (file: string, line: number, column: number) => string | undefined;

const FRAME = /^\s*at (?:(.*?) \()?(.+?):(\d+):(\d+)\)?$/;
/** The bundler names a module's top level after its file. */
const NAMELESS = /^(<.*>|anonymous|.*\.[cm]?[jt]sx?|)$/;

/** Bad rows tend to fail in the same few places, and translating a stack takes as long as twenty good rows. */
const known = new Map<string, string>();
const MOST_KNOWN = 256;

let locate: Locator = (file, line) => `${file}:${line}`;

export function setLocator(locator: Locator): void {
  locate = locator;
  known.clear();
}

export function userStack(error: Error): string {
  const key = `${error.constructor?.name} ${error.stack}`;
  let stack = known.get(key);
  if (stack === undefined) {
    if (known.size === MOST_KNOWN) known.clear();
    stack = translate(error);
    known.set(key, stack);
  }
  return stack;
}

function translate(error: Error): string {
  const frames: string[] = [];
  // QuickJS starts a stack with the constructors of the error's own classes.
  const constructors = classNames(error);
  let previous = "";
  for (const text of String(error.stack ?? "").split("\n")) {
    const [, name = "", file, line, column] = FRAME.exec(text) ?? [];
    // An async function has two frames: its body, and the wrapper that starts that.
    const isWrapper = previous.includes("startAsyncFunction");
    previous = name;
    if (isWrapper) continue;
    const place = file && locate(file, Number(line), Number(column));
    if (!place || (frames.length === 0 && constructors.includes(name))) continue;
    frames.push(NAMELESS.test(name) ? `at ${place}` : `at ${name} (${place})`);
  }
  return frames.join("\n");
}

function classNames(instance: object): string[] {
  const prototype = Object.getPrototypeOf(instance);
  return prototype ? [prototype.constructor?.name, ...classNames(prototype)].filter(Boolean) : [];
}
