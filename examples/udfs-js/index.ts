// The functions of the clicks job.

import { combineFn, map, t } from "cofferdam";

const Click = t.struct({ ts: t.int64, user: t.string, url: t.string, bytes: t.int64 });
const Parsed = t.struct({ ts: t.int64, user: t.string, section: t.string, bytes: t.int64 });

class BadUrl extends Error {}

export const parse_click = map(
  { doc: "Takes the site section from a click's URL.", input: Click, output: Parsed },
  ({ ts, user, url, bytes }) => {
    if (!url.startsWith("/")) throw new BadUrl(`the URL does not start with a slash: ${url}`);
    const end = url.indexOf("/", 1);
    return { ts, user, section: url.slice(1, end < 0 ? url.length : end), bytes };
  },
);

export const count_distinct = combineFn(
  { doc: "Counts the distinct strings, exactly.", input: t.string, output: t.int64 },
  {
    createAccumulator: () => new Set<string>(),
    addInput: (seen, value) => seen.add(value),
    mergeAccumulators: (sets) => new Set(sets.flatMap((seen) => [...seen])),
    extractOutput: (seen) => seen.size,
  },
);
