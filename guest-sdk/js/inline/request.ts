import { showBriefly } from "../src/values/show.js";
import type { AbiType } from "../src/wire/type.js";

const CODE_KEYS = ["expression", "callable", "source"] as const;
export const ARGUMENTS = [...CODE_KEYS, "name", "filename", "line", "output_type", "spread", "check_names", "args"];

/** The arguments that the host gives the interpreter. */
export interface Request {
  style: (typeof CODE_KEYS)[number];
  code: string;
  /** For a `source`: what to take from it. */
  name: string;
  /** Where the code's first line stands. */
  filename: string;
  line: number;
  outputType: AbiType | undefined;
  /** The function takes the row's fields in order, and not the row. */
  spread: boolean;
  /** An expression that is only an unknown name is refused, and does not wait to fail each row. */
  checksNames: boolean;
  args: Record<string, unknown>;
}

export function readRequest(given: Record<string, any> = {}): Request {
  const [style, ...others] = CODE_KEYS.filter((key) => given[key] !== undefined && given[key] !== null);
  if (!style || others.length > 0) throw new TypeError("give exactly one of `expression`, `callable` and `source`");
  if ((style === "source") !== (typeof given.name === "string")) throw new TypeError("`source` and `name` go together");
  // YAML reads an expression such as `1` or `true` as a number or a bool.
  if (typeof given[style] === "object")
    throw new TypeError(`\`${style}\` must be text, not ${showBriefly(given[style])}`);
  return {
    style,
    code: String(given[style]),
    name: given.name,
    filename: given.filename ?? "<inline>",
    line: given.line ?? 1,
    outputType: given.output_type ?? undefined,
    spread: given.spread ?? false,
    checksNames: given.check_names ?? false,
    args: given.args ?? {},
  };
}
