import { host, type Level } from "../runtime/host.js";
import { userStack } from "../runtime/stack.js";
import { show } from "../values/show.js";

function plain(value: unknown): string {
  if (value instanceof Error) return `${value}\n${userStack(value)}`.trimEnd();
  return typeof value === "string" ? value : show(value);
}

export function format(...values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(plain).join(" ");
  const filled = first.replace(/%[sdifoOj%]/g, (mark) => {
    if (mark === "%%") return "%";
    if (rest.length === 0) return mark;
    const value = rest.shift();
    if (typeof value === "bigint" || !"dif".includes(mark[1]!)) return mark === "%s" ? plain(value) : show(value);
    return String(mark === "%i" ? Math.trunc(Number(value)) : Number(value));
  });
  return [filled, ...rest.map(plain)].join(" ");
}

function logger(level: Level): (...values: unknown[]) => void {
  return (...values) => host?.services.log(level, format(...values).toWellFormed());
}

export const console = {
  debug: logger("debug"),
  trace: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  dir: logger("info"),
  table: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
  assert(condition: unknown, ...values: unknown[]): void {
    if (!condition) console.error("Assertion failed", ...values);
  },
};
