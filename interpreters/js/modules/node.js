// `require`, and the globals of Node that stand for no module of their own.

import { Buffer } from "buffer";
import { TextDecoder, TextEncoder } from "encoding";
import * as calls from "fs";
import { random } from "native";
import { URL, URLSearchParams } from "url";

/** `known`, whose other members say what there is when they are called. */
function only(name, known) {
  const missing = (key) => () => {
    throw new TypeError(`${name}.${key} is not available here; there is ${Object.keys(known).join(", ")}`);
  };
  const isAskedFor = (key) => typeof key === "string" && !["then", "toJSON", "default"].includes(key);
  return new Proxy(known, { get: (_, key) => known[key] ?? (isAskedFor(key) ? missing(key) : undefined) });
}

const synchronous = Object.entries(calls).filter(([name]) => name.endsWith("Sync"));
const asynchronous = synchronous.map(([name, call]) => [name.slice(0, -4), async (...given) => call(...given)]);
const promises = only("fs.promises", Object.fromEntries(asynchronous));
export const fs = only("fs", { ...Object.fromEntries(synchronous), promises });

function normalize(text) {
  const [parts, isAbsolute] = [[], text.startsWith("/")];
  for (const part of text.split("/").filter((part) => part && part !== ".")) {
    if (part !== ".." || (!isAbsolute && [undefined, ".."].includes(parts.at(-1)))) parts.push(part);
    else parts.pop();
  }
  const whole = (isAbsolute ? "/" : "") + parts.join("/") || ".";
  return text.endsWith("/") && whole !== "/" ? `${whole}/` : whole;
}

function basename(text, ending = "") {
  const name = text.replace(/\/+$/, "").split("/").at(-1);
  return ending && name !== ending && name.endsWith(ending) ? name.slice(0, -ending.length) : name;
}

const path = only("path", {
  sep: "/",
  normalize,
  basename,
  join: (...parts) => normalize(parts.filter((part) => part.length).join("/")),
  dirname: (text) => text.replace(/\/?[^/]*\/*$/, "") || (text.startsWith("/") ? "/" : "."),
  extname: (text) => (basename(text) === ".." ? "" : (/.(\.[^.]*)$/.exec(basename(text))?.[1] ?? "")),
  isAbsolute: (text) => text.startsWith("/"),
});

export const crypto = only("crypto", {
  getRandomValues(array) {
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(random(array.byteLength));
    return array;
  },
  randomUUID() {
    const bytes = Buffer.from(random(16));
    [bytes[6], bytes[8]] = [(bytes[6] & 15) | 64, (bytes[8] & 63) | 128];
    return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
});

const MODULES = {
  fs,
  "fs/promises": promises,
  path,
  crypto,
  buffer: { Buffer },
  url: only("url", { URL, URLSearchParams }),
  util: only("util", { TextDecoder, TextEncoder }),
};

export function require(name) {
  const bare = name.replace(/^node:/, "");
  if (Object.hasOwn(MODULES, bare)) return MODULES[bare];
  const message = `Cannot find module '${name}'. Nothing can be installed here; there is ${Object.keys(MODULES).join(", ")}`;
  throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
}

export function fetch() {
  throw new TypeError("a script has no network; use a tool, which tools.search('http') may find");
}
