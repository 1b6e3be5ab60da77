// What depends on a locale. There is none here, so each of these is either right in English or throws.

export function toLocaleString() {
  throw new TypeError("there are no locales here; use toFixed() or toISOString(), or format it yourself");
}

export { toLocaleString as toLocaleDateString, toLocaleString as toLocaleTimeString };

// The order of ASCII in Unicode's default collation, which looks at letter case only where all else is equal.
const ORDER = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const RANKS = Object.fromEntries([...ORDER].map((mark, rank) => [mark, rank]));

export function localeCompare(other, locale, options) {
  const texts = [String(this), String(other)];
  if (options !== undefined || !/^(undefined|en(-\w+)?)$/.test(locale) || /[^\t\n\r -~]/.test(texts.join(""))) {
    throw new TypeError("localeCompare takes only ASCII and no options here; compare with < and >");
  }
  const [first, second] = texts.map((text) => text.toLowerCase());
  for (let index = 0; index < Math.min(first.length, second.length); index++) {
    if (first[index] !== second[index]) return Math.sign(RANKS[first[index]] - RANKS[second[index]]);
  }
  // A small letter comes before its capital, whose code is the lower.
  return Math.sign(first.length - second.length) || (texts[0] < texts[1]) - (texts[0] > texts[1]);
}
