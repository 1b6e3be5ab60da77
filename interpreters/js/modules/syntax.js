// The text of a script: its imports, and its lines in an exception.

import { inspect } from "console";

const IMPORT = /^[ \t]*import\s+(?:([\w$]+)\s*,?\s*)?(?:\*\s*as\s+([\w$]+)\s*|(\{[^}]*\})\s*)?from\s*(["'][^"'\n]+["']);?/;
const PASSED_OVER = /^(?:\s+|\/\/.*|\/\*[^]*?\*\/)/;
const MAX_FRAMES = 8;
const MAX_MESSAGE = 2000;

/** The script with `require` for each `import` at its start, on the same lines. A later one could stand in a string. */
export function withoutImports(code) {
  const [start, whole, namespace, named, module] = IMPORT.exec(code) ?? PASSED_OVER.exec(code) ?? [];
  if (!start) return code;
  const names = [whole, namespace, named?.replace(/\s+as\s+/g, ": ").replaceAll("\n", " ")].filter(Boolean);
  const lines = "\n".repeat(start.split("\n").length - 1);
  const rewritten = module ? names.map((name) => `const ${name} = require(${module});`).join(" ") + lines : start;
  return rewritten + withoutImports(code.slice(start.length));
}

export function describe(thrown, code) {
  if (!(thrown instanceof Error)) return `Uncaught ${inspect(thrown)}`.slice(0, MAX_MESSAGE).toWellFormed();
  const lines = code.split("\n");
  const numbers = new Set(Array.from(String(thrown.stack).matchAll(/\bscript:(\d+)/g), ([, number]) => Number(number)));
  const own = [...numbers].filter((number) => number <= lines.length).slice(0, MAX_FRAMES);
  const frames = own.map((number) => `\n  at line ${number}: ${lines[number - 1].trim().slice(0, 200)}`);
  return (String(thrown).slice(0, MAX_MESSAGE) + frames.join("")).toWellFormed();
}
