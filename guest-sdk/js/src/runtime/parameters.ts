// Tells from a function's text how many of its arguments it can see. One that cannot see its context needs no times,
// windows or panes, which would cost more to send than a small row.

/** A name, or a pattern that has only names in it. */
const PARAMETER = String.raw`[\w$]+|\{[\w$\s,:]*\}|\[[\w$\s,]*\]`;
const LIST = String.raw`\(((?:\s*(?:${PARAMETER})\s*(?:,|(?=\))))*)\s*\)`;
const HEAD = new RegExp(String.raw`^(?:([\w$]+)\s*=>|${LIST}\s*=>|function\b[\w$\s*]*${LIST})`);
const SEES_MORE = /\b(?:arguments|eval|this|native code)\b/;

/** Infinity, unless the function plainly takes just so many, and has no use for `this`. */
export function argumentsSeen(fn: Function): number {
  const text = Function.prototype.toString.call(fn);
  const head = HEAD.exec(text);
  if (!head || SEES_MORE.test(text)) return Infinity;
  const parameters = head[1] ?? head[2] ?? head[3]!;
  return parameters.match(new RegExp(PARAMETER, "g"))?.length ?? 0;
}
