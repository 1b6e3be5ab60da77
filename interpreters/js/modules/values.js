// Values as JSON, with nothing lost in silence.

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
// It is random, so that no text can pass for a marked number.
const MARK = `integer${Math.random()}:`;

/** An integer that a number cannot hold becomes a BigInt. */
export function parse(text) {
  if (!/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
  const isLong = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const marked = text.replace(TOKENS, (token) => (isLong(token) ? `"${MARK}${token}"` : token));
  const isMarked = (value) => typeof value === "string" && value.startsWith(MARK);
  return JSON.parse(marked, (_, value) => (isMarked(value) ? BigInt(value.slice(MARK.length)) : value));
}

/** `JSON.stringify` would make `{}` or `null` of these, which `textOf` is given. */
function write(whole, textOf) {
  const replace = (_, value) => {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "bigint") return value >= -(2n ** 63n) && value < 2n ** 64n ? MARK + value : textOf(value);
    if (value instanceof Set || ArrayBuffer.isView(value)) return [...value];
    if (value instanceof Map) {
      return [...value.keys()].every((key) => typeof key === "string") ? Object.fromEntries(value) : [...value];
    }
    if (value instanceof Promise) return textOf("a promise that was not awaited");
    const isOpaque = value instanceof Error || value instanceof RegExp || ["function", "symbol"].includes(typeof value);
    return isOpaque || (typeof value === "number" && !Number.isFinite(value)) ? textOf(value) : value;
  };
  const text = JSON.stringify(whole, replace) ?? "null";
  return text.includes(MARK) ? text.replace(new RegExp(`"${MARK}(-?\\d+)"`, "g"), "$1") : text;
}

/** The arguments of a tool. */
export function stringify(given) {
  return write(given, (value) => {
    throw new TypeError(`a tool's arguments are JSON, which has no form for ${String(value)}`);
  });
}

/** The value of a script. What JSON has no form for is given as its text. */
export function asJson(value) {
  return write(value, String);
}
