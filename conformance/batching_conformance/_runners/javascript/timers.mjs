// Installing @sinonjs/fake-timers, and closing the gaps between it and Node.js.

import { syncBuiltinESMExports } from "node:module";
import process from "node:process";
import promises from "node:timers/promises";
import { promisify } from "node:util";

// Not 0, which some libraries take for "unset".
const EPOCH_MS = Date.UTC(2030, 0, 1);
const LONGEST_DELAY_MS = 2 ** 31 - 1;
// Immediates, ticks and microtasks stay real: faked, they would take time inside a timer.
const FAKED = ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "hrtime"];

/**
 * Returns the controls of the fake clock. The user's timers go through `startTimer`, which gets a
 * function that starts one, the callback, and the delay in whole milliseconds.
 */
export function installFakeTimers(FakeTimers, startTimer) {
  const toFake = "Temporal" in FakeTimers.timers ? [...FAKED, "Temporal"] : FAKED;
  const fake = FakeTimers.install({ now: EPOCH_MS, toFake });
  const { setTimeout, setInterval } = fake;
  const begin = (start, ...timer) => {
    // Or a delay of 0 would take 1 ms inside a timer, and none elsewhere.
    fake.duringTick = false;
    return start(...timer);
  };
  const route = (start, leastMs) => (callback, delay, ...args) => {
    if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
    const ms = delay >= 1 && delay <= LONGEST_DELAY_MS ? Math.trunc(delay) : leastMs;
    return startTimer((fire, after) => begin(start, fire, after, ...args), callback, ms);
  };
  fake.setTimeout = route(setTimeout, 0);
  fake.setInterval = route(setInterval, 1);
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

/** The library would replace all of `performance` by stubs. This is the one of node:perf_hooks too. */
function fakeOtherClocks(monotonic) {
  Object.defineProperties(performance, {
    now: { value: monotonic, writable: true },
    timeOrigin: { value: EPOCH_MS },
  });
  process.uptime = () => monotonic() / 1000;
}

function fakeOtherTimers() {
  const { setTimeout: sleep, setInterval: tick } = promises;
  // When it is aborted, the library throws the signal's reason, and Node.js an AbortError.
  const abortError = (cause) =>
    Object.assign(new Error("The operation was aborted", { cause }), {
      name: "AbortError",
      code: "ABORT_ERR",
    });
  promises.setTimeout = (...args) => sleep(...args).catch((why) => Promise.reject(abortError(why)));
  promises.setInterval = async function* (...args) {
    try {
      yield* tick(...args);
    } catch (why) {
      throw abortError(why);
    }
  };
  promises.scheduler.wait = (ms, options) => promises.setTimeout(ms, undefined, options);
  setTimeout[promisify.custom] = promises.setTimeout;
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    setTimeout(() => controller.abort(reason), ms);
    return controller.signal;
  };
}
