// The common parts of Node's `Buffer`.

import { decode, encode } from "native";

const fromUnits = (units) => Array.from(units, (unit) => String.fromCharCode(unit)).join("");
const toUnits = (Kind, text) => Kind.from({ length: text.length }, (_, index) => text.charCodeAt(index));
const fromBase64 = (text) => toUnits(Uint8Array, atob(text.replaceAll("-", "+").replaceAll("_", "/")));

function fromHex(text) {
  if (!/^([0-9a-f]{2})*$/i.test(text)) throw new TypeError("the text is not hex");
  return Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

// Each has a function that gives the bytes of a text, and one that gives the text of bytes.
const CODINGS = {
  utf8: [(text) => encode(text.toWellFormed()), (bytes) => decode(bytes, "utf-8", false)[1]],
  utf16le: [(text) => new Uint8Array(toUnits(Uint16Array, text).buffer), (bytes) => decode(bytes, "utf-16le", false)[1]],
  latin1: [(text) => toUnits(Uint8Array, text), fromUnits],
  ascii: [(text) => toUnits(Uint8Array, text), (bytes) => fromUnits(Uint8Array.from(bytes, (byte) => byte & 127))],
  hex: [fromHex, (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")],
  base64: [fromBase64, (bytes) => btoa(fromUnits(bytes))],
  base64url: [fromBase64, (bytes) => btoa(fromUnits(bytes)).replace(/[+/=]/g, (mark) => ({ "+": "-", "/": "_" })[mark] ?? "")],
};

function coding(name = "utf8") {
  const plain = String(name).toLowerCase().replace("-", "").replace("binary", "latin1");
  if (!Object.hasOwn(CODINGS, plain)) throw new TypeError(`Unknown encoding: ${name}`);
  return CODINGS[plain];
}

export class Buffer extends Uint8Array {
  static from(data, encoding, length) {
    if (typeof data === "string") return new Buffer(coding(encoding)[0](data));
    if (data instanceof ArrayBuffer) return new Buffer(data, encoding, length);
    if (typeof data?.length !== "number") throw new TypeError("a Buffer is made from a string, an array or bytes");
    return new Buffer(data);
  }

  static alloc(size, fill = 0) {
    return new Buffer(size).fill(fill);
  }

  static isBuffer(value) {
    return value instanceof Buffer;
  }

  static byteLength(data, encoding) {
    return Buffer.from(data, encoding).length;
  }

  static concat(parts, length = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    parts.reduce((start, part) => (whole.set(part, start), start + part.length), 0);
    return whole;
  }

  toString(encoding, start, end) {
    return coding(encoding)[1](this.subarray(start, end));
  }

  slice(start, end) {
    return this.subarray(start, end);
  }

  equals(other) {
    return this.length === other.length && this.every((byte, index) => byte === other[index]);
  }

  toJSON() {
    return { type: "Buffer", data: [...this] };
  }
}

// Node takes a string in these too, which a typed array would silently take for no number.
for (const name of ["fill", "includes", "indexOf", "lastIndexOf"]) {
  Buffer.prototype[name] = function (value, ...rest) {
    if (typeof value !== "number") throw new TypeError(`Buffer's ${name} takes only a number here; use toString() first`);
    return Uint8Array.prototype[name].call(this, value, ...rest);
  };
}
