// Timers. They go by a time of their own, so that their order is the same when a script runs again.

import { sleep } from "native";

const timers = new Map();
let [lastId, now] = [0, 0];

function add(callback, delay, given, repeats) {
  if (typeof callback !== "function") throw new TypeError("a timer needs a function");
  const wait = Number(delay) >= 1 ? Number(delay) : 1;
  timers.set(++lastId, { run: () => callback(...given), due: now + wait, again: repeats ? wait : undefined });
  return lastId;
}

export const setTimeout = (callback, delay, ...given) => add(callback, delay, given, false);
export const setInterval = (callback, delay, ...given) => add(callback, delay, given, true);
export const setImmediate = (callback, ...given) => add(callback, 0, given, false);
export const clearTimeout = (id) => void timers.delete(id);
export { clearTimeout as clearInterval, clearTimeout as clearImmediate };

/** Waits for the first timer that is due and runs it. Says whether there was one. */
export function runNext() {
  if (timers.size === 0) return false;
  const [id, timer] = [...timers].reduce((first, other) => (other[1].due < first[1].due ? other : first));
  sleep(timer.due - now);
  now = timer.due;
  timers.delete(id);
  if (timer.again) timers.set(id, { ...timer, due: now + timer.again });
  timer.run();
  return true;
}
