// `TextEncoder` and `TextDecoder`.

import { decode, encode } from "native";

export class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return encode(String(text).toWellFormed());
  }
}

export class TextDecoder {
  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    Object.assign(this, { encoding: decode(new Uint8Array(), String(label), false)[0], fatal, ignoreBOM });
  }

  decode(data = new Uint8Array(), options = {}) {
    if (options.stream) throw new TypeError("TextDecoder cannot stream here; decode all of the data at once");
    if (!ArrayBuffer.isView(data) && !(data instanceof ArrayBuffer)) throw new TypeError("the data must be bytes");
    const bytes = data instanceof ArrayBuffer ? new Uint8Array(data) : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    const [, text] = decode(bytes, this.encoding, Boolean(this.fatal));
    return !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}
