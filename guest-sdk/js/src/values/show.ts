import { Decimal } from "./decimal.js";

const MOST_ITEMS = 100;
const MOST_DEPTH = 4;

/** A value as text for a person, as `console.log` prints it. */
export function show(value: unknown, depth = 0): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[function ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof Decimal || value instanceof Error || value instanceof RegExp) return String(value);
  if (depth >= MOST_DEPTH) return "…";

  const inner = (item: unknown): string => show(item, depth + 1);
  const className: string = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  const prefix = className === "Object" || className === "Array" ? "" : `${className} `;
  if (value instanceof Map) return `${prefix}{${some(value, ([key, item]) => `${inner(key)} => ${inner(item)}`)}}`;
  if (Array.isArray(value) || value instanceof Set || value instanceof Uint8Array) {
    return `${prefix}[${some(value, inner)}]`;
  }
  return `${prefix}{${some(Object.entries(value), ([key, item]) => `${key}: ${inner(item)}`)}}`;
}

/** The same, short enough for a message. */
export function showBriefly(value: unknown): string {
  const text = show(value, MOST_DEPTH - 2);
  return text.length > 80 ? `${text.slice(0, 79)}…` : text;
}

function some<T>(items: Iterable<T>, showItem: (item: T) => string): string {
  const shown: string[] = [];
  for (const item of items) {
    if (shown.length === MOST_ITEMS) return `${shown.join(", ")}, …`;
    shown.push(showItem(item));
  }
  return shown.join(", ");
}
