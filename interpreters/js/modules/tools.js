// `tools` and `ToolError`.

import { call, search } from "native";
import { parse, stringify } from "values";

export class ToolError extends Error {
  name = "ToolError";

  constructor(tool, { status, reason, message }) {
    super(`${tool}: ${status} (${reason}): ${message}`);
    Object.assign(this, { tool, status, reason });
  }
}

/** The tools that have all of the words, or else those that have any, with the most first. */
function find(words = "") {
  const having = (text) => JSON.parse(search(text));
  const found = having(String(words));
  if (found.length) return found;
  const hits = String(words).split(/\s+/).filter((word) => word.length > 2).flatMap(having);
  return [...Map.groupBy(hits, (tool) => tool.name).values()].sort((a, b) => b.length - a.length).map(([tool]) => tool);
}

const own = {
  ToolError,
  search: find,
  async call(tool, given = {}) {
    if (typeof given !== "object") throw new TypeError(`${tool} takes its arguments in one object`);
    const reply = parse(call(String(tool), stringify(given)));
    if ("output" in reply) return reply.output;
    throw new ToolError(tool, reply);
  },
};

// The name of a tool has a `_`, so `then` and `toJSON` are none.
const isTool = (name) => typeof name === "string" && name.includes("_");

export const tools = new Proxy(own, {
  get: (_, name) => own[name] ?? (isTool(name) ? (given) => own.call(name, given) : undefined),
});
