// Installing @sinonjs/fake-timers, and closing the gaps between it and Node.js.

import { syncBuiltinESMExports } from "node:module";
import process from "node:process";
import timers from "node:timers";
import promises from "node:timers/promises";
import { promisify } from "node:util";

// Not 0, which some libraries take for "unset".
const EPOCH_MS = Date.UTC(2030, 0, 1);
const LONGEST_DELAY_MS = 2 ** 31 - 1;
// Immediates, ticks and microtasks stay real: faked, they would take time inside a timer.
const FAKED = ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "hrtime"];

/**
 * What `setTimeout` and `setInterval` return. The library's own handle will not do: in 15.5 its
 * `refresh` puts the timers out of order, and it revives one that was cleared.
 */
class Timeout {
  #start;
  #stop;
  #id;
  #isCleared = false;
  #hasRef = true;

  constructor(start, stop) {
    this.#start = start;
    this.#stop = stop;
    this.refresh();
  }

  refresh() {
    this.#stop(this.#id);
    if (!this.#isCleared) this.#id = Number(this.#start());
    return this;
  }

  close() {
    this.#isCleared = true;
    return this.refresh();
  }

  ref() {
    this.#hasRef = true;
    return this;
  }

  unref() {
    this.#hasRef = false;
    return this;
  }

  hasRef() {
    return this.#hasRef;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    return this.#id;
  }
}

/**
 * Returns the controls of the fake clock. The user's timers go through `startTimer`, which gets a
 * function that starts one, the callback, and the delay in whole milliseconds.
 */
export function installFakeTimers(FakeTimers, startTimer) {
  const toFake = "Temporal" in FakeTimers.timers ? [...FAKED, "Temporal"] : FAKED;
  const fake = FakeTimers.install({ now: EPOCH_MS, toFake });
  if (!fake.jump) throw "@sinonjs/fake-timers is too old: the driver needs 10.3 or newer";
  const { setTimeout, setInterval, clearTimeout } = fake;
  clearTimeout(setTimeout(() => {})); // Older versions cannot jump before their first timer.

  function begin(start, ...timer) {
    // Or a delay of 0 would take 1 ms inside a timer, and none elsewhere.
    fake.duringTick = false;
    return start(...timer);
  }

  function route(start, leastMs, callback, delay, ...args) {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    const ms = delay >= 1 && delay <= LONGEST_DELAY_MS ? Math.trunc(delay) : leastMs;
    const startOne = (fire, after) =>
      new Timeout(() => begin(start, fire, after, ...args), clearTimeout);
    return startTimer(startOne, callback, ms);
  }

  fake.setTimeout = (...timer) => route(setTimeout, 0, ...timer);
  fake.setInterval = (...timer) => route(setInterval, 1, ...timer);
  fake.clearTimeout = fake.clearInterval = (timer) => {
    if (timer instanceof Timeout) timer.close();
    else clearTimeout(timer);
  };
  fakeOtherClocks(fake.performance.now);
  fakeOtherTimers();
  syncBuiltinESMExports();
  return {
    monotonic: fake.performance.now,
    setTimeout: (action, ms) => begin(setTimeout, action, ms),
    clear: fake.clearTimeout,
    countTimers: fake.countTimers,
    next: fake.next,
    jump: fake.jump,
    setSystemTime: fake.setSystemTime,
  };
}

/** The library would replace all of `performance` by stubs. node:perf_hooks has this one too. */
function fakeOtherClocks(monotonic) {
  Object.defineProperties(performance, {
    now: { value: monotonic, writable: true },
    timeOrigin: { value: EPOCH_MS },
  });
  process.uptime = () => monotonic() / 1000;
}

function abortError(signal) {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}

function sleep(ms, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, ms);
    function abort() {
      clearTimeout(timer);
      reject(abortError(signal));
    }
    signal?.addEventListener("abort", abort, { once: true });
  });
}

async function* tick(ms, value, { signal } = {}) {
  let ticks = 0;
  let wake = () => {};
  const onTick = () => {
    ticks += 1;
    wake();
  };
  const timer = setInterval(onTick, ms);
  signal?.addEventListener("abort", onTick);
  try {
    for (; ; ticks--) {
      if (!ticks && !signal?.aborted) await new Promise((resolve) => (wake = resolve));
      if (signal?.aborted) throw abortError(signal);
      yield value;
    }
  } finally {
    clearInterval(timer);
    signal?.removeEventListener("abort", onTick);
  }
}

/** The library leaves some of these real, depending on its version, and throws no AbortError. */
function fakeOtherTimers() {
  Object.assign(timers, { setTimeout, clearTimeout, setInterval, clearInterval });
  Object.assign(promises, { setTimeout: sleep, setInterval: tick });
  promises.scheduler.wait = (ms, options) => sleep(ms, undefined, options);
  setTimeout[promisify.custom] = sleep;
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    setTimeout(() => controller.abort(reason), ms);
    return controller.signal;
  };
}
