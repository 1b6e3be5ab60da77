// `console`. A value is shown much as Node shows it, but on one line and whole.

import { print } from "native";

const quoted = (text) => `'${JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll("'", "\\'")}'`;
const within = (open, items, close) => (items.length ? `${open} ${items.join(", ")} ${close}` : open + close);

export function inspect(value, above = []) {
  if (typeof value === "string") return above.length ? quoted(value) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function: ${value.name || "(anonymous)"}]`;
  if (value === null || typeof value !== "object") return Object.is(value, -0) ? "-0" : String(value);
  if (above.includes(value)) return "[Circular]";
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof Error || value instanceof RegExp) return String(value);
  const inner = (item) => inspect(item, [...above, value]);
  const kind = value.constructor?.name;
  if (Array.isArray(value)) return within("[", Array.from(value, inner), "]");
  if (value instanceof Map) return within(`Map(${value.size}) {`, [...value].map((pair) => pair.map(inner).join(" => ")), "}");
  if (value instanceof Set) return within(`Set(${value.size}) {`, [...value].map(inner), "}");
  if (ArrayBuffer.isView(value)) return within(`${kind}(${value.length}) [`, Array.from(value, inner), "]");
  if (value instanceof Promise) return "Promise { <not awaited> }";
  if (kind === "URL" || kind === "URLSearchParams") return `${kind} { ${quoted(String(value))} }`;
  const field = ([key, item]) => `${/^[A-Za-z_$][\w$]*$/.test(key) ? key : quoted(key)}: ${inner(item)}`;
  return within(kind && kind !== "Object" ? `${kind} {` : "{", Object.entries(value).map(field), "}");
}

const FORMATS = { d: Number, i: parseInt, f: parseFloat, j: JSON.stringify, c: () => "" };

function format(values) {
  if (typeof values[0] === "string" && values.length > 1) {
    const fill = (mark, letter) => {
      if (letter === "%") return "%";
      return values.length > 1 ? inspect((FORMATS[letter] ?? ((value) => value))(values.splice(1, 1)[0])) : mark;
    };
    values[0] = values[0].replace(/%([sdifjoOc%])/g, fill);
  }
  return `${values.map((value) => inspect(value)).join(" ")}\n`.toWellFormed();
}

const log = (...values) => print(false, format(values));
const error = (...values) => print(true, format(values));

export const console = {
  log,
  info: log,
  debug: log,
  dir: (value) => log(value),
  table: (rows) => (Array.isArray(rows) ? rows.forEach((row) => log(row)) : log(rows)),
  error,
  warn: error,
  assert: (holds, ...values) => (holds ? undefined : error("Assertion failed", ...values)),
};
