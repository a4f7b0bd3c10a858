import type { Locator } from "../runtime/stack.js";

/** A source map, cut down to what a stack needs. */
export interface Places {
  /** The bundle's file name. */
  bundle: string;
  files: string[];
  /**
   * The bundle's lines, joined by `;`. Each has its runs, joined by `,`. A run is `column file line`, with a position
   * in `files`, or only `column` if it is the SDK's code. It is text so that it takes little memory.
   */
  runs: string;
}

export function bundleLocator({ bundle, files, runs }: Places): Locator {
  let lines: string[] | undefined;
  return (file, line, column) => {
    if (!file.endsWith(bundle)) return undefined;
    lines ??= runs.split(";");
    const candidates = lines[line - 1]?.split(",") ?? [];
    const run = candidates.findLast((run) => parseInt(run) < column) ?? candidates[0];
    const [, source, sourceLine] = run?.split(" ") ?? [];
    return source && `${files[Number(source)]}:${sourceLine}`;
  };
}
