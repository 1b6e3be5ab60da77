// The text of a script: its imports, its last expression, and its lines in an exception.

import { inspect } from "console";

const IMPORT = /^[ \t]*import\s+(?:([\w$]+)\s*,?\s*)?(?:\*\s*as\s+([\w$]+)\s*|(\{[^}]*\})\s*)?from\s*(["'][^"'\n]+["']);?/;
const PASSED_OVER = /^(?:\s+|\/\/.*|\/\*[^]*?\*\/)/;
const MAX_FRAMES = 8;
const MAX_MESSAGE = 2000;
const MAX_TRIES = 500;
const AsyncFunction = (async () => {}).constructor;

/** The script with `require` for each `import` at its start, on the same lines. A later one could stand in a string. */
export function withoutImports(code) {
  const [start, whole, namespace, named, module] = IMPORT.exec(code) ?? PASSED_OVER.exec(code) ?? [];
  if (!start) return code;
  const names = [whole, namespace, named?.replace(/\s+as\s+/g, ": ").replaceAll("\n", " ")].filter(Boolean);
  const lines = "\n".repeat(start.split("\n").length - 1);
  const rewritten = module ? names.map((name) => `const ${name} = require(${module});`).join(" ") + lines : start;
  return rewritten + withoutImports(code.slice(start.length));
}

function compiles(body) {
  try {
    return Boolean(new AsyncFunction(withoutImports(body)));
  } catch {
    return false;
  }
}

/** The statements before the last, and the last if it is an expression that `start` matches. The compiler is the judge. */
function splitAtLast(code, start) {
  const ends = [0, ...Array.from(code.matchAll(/[;}\n]/g), ({ index }) => index + 1)];
  for (const end of ends.slice(-MAX_TRIES).reverse()) {
    const [before, last] = [code.slice(0, end), code.slice(end).replace(/[;\s]+$/, "")];
    // Only after a semicolon does such a sign begin a statement.
    const mayGoOn = /^\s*[-+*/([`]/.test(last) && /[^;\s]\s*$/.test(before);
    const isStatement = /^\s*(?:async\s+)?(?:function|class)\b/.test(last);
    if (!start.test(last) || mayGoOn || isStatement || !compiles(`return (${last}\n)`)) continue;
    const isInComment = compiles(`${before}@`);
    if (!isInComment && compiles(before)) return [before, last];
  }
}

/** A script that ends in `{ a, b }` means an object, and not a block. */
export function withObjectAtEnd(code) {
  const [before, last] = splitAtLast(code, /^\s*\{\s*[^\s}]/) ?? [];
  return last ? `${before};(${last}\n)` : code;
}

/** For a script with a `return`, which only a function can have. */
export function asFunctionCall(code) {
  const [before, last] = splitAtLast(code, /\S/) ?? [];
  return `(async () => {${last ? `${before};return (${last}\n)` : code}\n})()`;
}

export function describe(thrown, code) {
  if (!(thrown instanceof Error)) return `Uncaught ${inspect(thrown)}`.slice(0, MAX_MESSAGE).toWellFormed();
  const lines = code.split("\n");
  const numbers = new Set(Array.from(String(thrown.stack).matchAll(/\bscript:(\d+)/g), ([, number]) => Number(number)));
  const own = [...numbers].filter((number) => number <= lines.length).slice(0, MAX_FRAMES);
  const frames = own.map((number) => `\n  at line ${number}: ${lines[number - 1].trim().slice(0, 200)}`);
  return (String(thrown).slice(0, MAX_MESSAGE) + frames.join("")).toWellFormed();
}
