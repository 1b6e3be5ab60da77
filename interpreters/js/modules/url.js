// `URL` and `URLSearchParams`.

import { decode, encode, parseUrl } from "native";

const escaped = (text) =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");

function unescaped(text) {
  const bytes = (run) => Uint8Array.from(run.slice(1).split("%"), (pair) => parseInt(pair, 16));
  return text.replaceAll("+", " ").replace(/(%[0-9a-f]{2})+/gi, (run) => decode(bytes(run), "utf-8", false)[1]);
}

const plain = (value) => decode(encode(String(value).toWellFormed()), "utf-8", false)[1];
const parseQuery = (text) =>
  text
    .replace(/^\?/, "")
    .split("&")
    .filter(Boolean)
    .map((pair) => /^([^=]*)=?([^]*)$/.exec(pair).slice(1).map(unescaped));

// By the parameters of a URL, how to read and write its query.
const owners = new WeakMap();

export class URLSearchParams {
  #own;

  constructor(start = "") {
    const listed = () => (Symbol.iterator in start ? [...start] : Object.entries(start));
    this.#own = typeof start === "object" ? listed().map(([name, value]) => [plain(name), plain(value)]) : parseQuery(plain(start));
  }

  get #pairs() {
    return owners.has(this) ? parseQuery(owners.get(this).search) : this.#own;
  }

  set #pairs(pairs) {
    this.#own = pairs;
    if (owners.has(this)) owners.get(this).search = String(new URLSearchParams(pairs));
  }

  #matcher = (name, value) => (pair) => pair[0] === plain(name) && (value === undefined || pair[1] === plain(value));

  get size() {
    return this.#pairs.length;
  }

  getAll(name) {
    return this.#pairs.filter(this.#matcher(name)).map(([, value]) => value);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  has(name, value) {
    return this.#pairs.some(this.#matcher(name, value));
  }

  append(name, value) {
    this.#pairs = [...this.#pairs, [plain(name), plain(value)]];
  }

  delete(name, value) {
    this.#pairs = this.#pairs.filter((pair) => !this.#matcher(name, value)(pair));
  }

  set(name, value) {
    const first = this.#pairs.findIndex(this.#matcher(name));
    this.delete(name);
    this.#pairs = this.#pairs.toSpliced(first < 0 ? Infinity : first, 0, [plain(name), plain(value)]);
  }

  sort() {
    this.#pairs = this.#pairs.toSorted(([first], [second]) => (first > second) - (first < second));
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  keys() {
    return this.#pairs.map(([name]) => name).values();
  }

  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  forEach(visit) {
    this.#pairs.forEach(([name, value]) => visit(value, name, this));
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(escaped).join("=")).join("&");
  }

  toJSON() {
    return this.toString();
  }
}

function parsed(text, base, part = "", value = "") {
  const parts = parseUrl(plain(text), base === undefined ? undefined : plain(base), part, plain(value));
  if (!parts) throw new TypeError(`Invalid URL: ${part ? value : text}`);
  return JSON.parse(parts);
}

export class URL {
  #parts;
  #parameters = new URLSearchParams();

  constructor(text, base) {
    this.#parts = parsed(text, base);
    owners.set(this.#parameters, this);
  }

  static {
    for (const part of Object.keys(parsed("a:"))) {
      Object.defineProperty(this.prototype, part, {
        get() {
          return this.#parts[part];
        },
        set(value) {
          this.#parts = parsed(this.href, undefined, part, value);
        },
      });
    }
  }

  static canParse(text, base) {
    return Boolean(parseUrl(plain(text), base === undefined ? undefined : plain(base), "", ""));
  }

  get searchParams() {
    return this.#parameters;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}
