// Fake time for the whole process. It moves only when nothing is left to do in the present instant.

import { createHook } from "node:async_hooks";
import process from "node:process";

import { installFakeTimers } from "./timers.mjs";

const real = { setImmediate, clearImmediate, setTimeout, clearTimeout };

// After this many turns of the event loop in one instant, the batcher is taken to be polling.
const MOST_TURNS = 100;
const TURNS_PER_REQUEST = 4;
const TURNS_PER_POLL = 3;
// After this many timers with nothing to show for them, time passes in leaps.
const MOST_IDLE_TIMERS = 2000;
const MOST_TIMERS_TO_START = 100_000;
const REAL_PATIENCE_MS = 2000;
// Node.js names its own kinds of asynchronous work in capitals. Printing is nothing to wait for.
const REAL_WORK = /^(?!WRITEWRAP$)[A-Z0-9_]+$/;

export class Clock {
  /** The first exception or rejection that nobody caught, with its kind and its time. */
  uncaught;
  /** A kind of real work that was begun, and did not end, so that time had to move on beside it. */
  unfinishedWork;

  #fake;
  // How to stop what the present scenario has started. What a module starts by itself is not here.
  #stoppers = [];
  #isModulesTurn = true;
  #isOwnImmediate = false;
  #hasImmediate = false;
  #hasZeroTimeout = false;
  #turnsLeft = MOST_TURNS;
  #realWork;
  #isLoopHeldOpen = false;
  #idleTimers = 0;
  #idleSince = 0;

  constructor(FakeTimers) {
    this.#fake = installFakeTimers(FakeTimers, (...timer) => this.#startTimer(...timer));
    process.on("uncaughtException", (error) => this.#noteUncaught("exception", error));
    process.on("unhandledRejection", (error) => this.#noteUncaught("rejection", error));
    createHook({ init: (id, type, trigger, resource) => this.#noteWork(type, resource) }).enable();
  }

  now() {
    return Math.round(this.#fake.monotonic());
  }

  /** Sets a timer of the driver's own. Returns a function that clears it. */
  after(ms, action) {
    const timer = this.#fake.setTimeout(action, ms);
    const stop = () => this.#fake.clear(timer);
    this.#stoppers.push(stop);
    return stop;
  }

  stepWallClock(ms) {
    this.#fake.setSystemTime(Date.now() + ms);
  }

  /** Something has happened, so the batcher is neither polling nor idle. */
  noteProgress(pendingRequests) {
    this.#turnsLeft = MOST_TURNS + TURNS_PER_REQUEST * pendingRequests;
    this.#idleTimers = 0;
    this.#idleSince = this.now();
  }

  /** Time never goes back, and a ticker that a module shares meets each scenario in one phase. */
  async beginScenario() {
    this.#isModulesTurn = true;
    this.#fake.jump(2000 - (this.now() % 1000));
    await this.#turn();
    this.#isModulesTurn = false;
    this.uncaught = this.unfinishedWork = this.#realWork = undefined;
    this.noteProgress(0);
  }

  endScenario() {
    for (const stop of this.#stoppers.splice(0)) stop();
  }

  /** Waits for a module or a batcher to start, which may take real time and fake time. */
  async finish(promise, what) {
    let isDone = false;
    const ended = Promise.allSettled([promise]).then(() => (isDone = true));
    await this.#turn();
    for (let timers = 0; !isDone; timers++) {
      const isIdle = await this.#untilIdle(ended);
      if (isDone) break;
      if ((isIdle && !this.#fake.countTimers()) || timers === MOST_TIMERS_TO_START) {
        throw `${what} never finished: it awaits a promise that nothing settles`;
      }
      this.#fake.next();
    }
    if (this.uncaught && this.#isModulesTurn) throw this.uncaught.error;
    return promise;
  }

  /**
   * Fires timers until `isDone()`, for which the caller has set one at `end` or before.
   *
   * An hour of a ticker's idling would take seconds, so time leaps once nothing has happened for
   * `calmMs`, up to as long before the end. `onLeap` is told first.
   */
  async runUntil(isDone, { end, calmMs, onLeap }) {
    for (;;) {
      const isPolling = await this.#finishTurns();
      if (isDone()) return;
      const idleMs = this.now() - this.#idleSince;
      const leapMs = Math.min(Math.ceil(idleMs / 10), end - calmMs - this.now());
      if (++this.#idleTimers > MOST_IDLE_TIMERS && idleMs > calmMs && leapMs > 0) {
        onLeap();
        this.#fake.jump(leapMs);
      } else if (isPolling) {
        this.#turnsLeft = TURNS_PER_POLL;
        this.#fireTimerWithin(1);
      } else {
        this.#fireNextTimer();
      }
    }
  }

  /** Lets this instant's timers fire, and returns before the immediates that the last one set. */
  async afterDueTimers() {
    for (let timers = 0, hasFired = true; hasFired && timers < MOST_TURNS; timers++) {
      const turn = this.#turn();
      hasFired = this.#fireTimerWithin(0);
      if (hasFired) await turn;
    }
  }

  /** Runs promises, immediates and real work to their end. True if the immediates have none. */
  async #finishTurns() {
    for (;;) {
      await this.#turn();
      if (this.#realWork && !this.#hasImmediate) await this.#finishRealWork();
      const hasImmediate = this.#hasImmediate;
      this.#hasImmediate = false;
      if (!hasImmediate || --this.#turnsLeft <= 0) {
        this.#isModulesTurn = false;
        return hasImmediate;
      }
    }
  }

  /** A timeout of 0 counts as a turn. Any real wait shows that the batcher is not polling. */
  #fireNextTimer() {
    const before = this.now();
    const hadZeroTimeout = this.#hasZeroTimeout;
    this.#hasZeroTimeout = false;
    this.#fake.next();
    if (hadZeroTimeout) this.#turnsLeft -= 1;
    else if (this.now() > before) this.#turnsLeft = Math.max(this.#turnsLeft, MOST_TURNS);
  }

  /** Reading a file or compressing takes no fake time. An open socket can't be waited for. */
  async #finishRealWork() {
    this.#isLoopHeldOpen ||= !(await this.#untilIdle());
    if (this.#isLoopHeldOpen) this.unfinishedWork = this.#realWork;
  }

  /** True if the event loop ran out of work, and false if `other` or our patience ended first. */
  #untilIdle(other) {
    return new Promise((resolve) => {
      const end = (isIdle) => {
        real.clearTimeout(timer);
        process.off("beforeExit", onIdle);
        resolve(isIdle);
      };
      // The immediate keeps the process alive.
      const onIdle = () => this.#turn().then(() => end(true));
      const timer = real.setTimeout(end, REAL_PATIENCE_MS, false).unref();
      process.on("beforeExit", onIdle);
      other?.then(() => end(false));
    });
  }

  #turn() {
    return new Promise((resolve) => {
      this.#isOwnImmediate = true;
      real.setImmediate(resolve);
      this.#isOwnImmediate = false;
    });
  }

  /** True if a timer was due that soon. If none was, the time has passed all the same. */
  #fireTimerWithin(ms) {
    let isNoneDue = false;
    const marker = this.#fake.setTimeout(() => (isNoneDue = true), ms);
    this.#fake.next();
    this.#fake.clear(marker);
    return !isNoneDue;
  }

  /** Every timer of the user's code starts here. */
  #startTimer(start, callback, ms) {
    const isModules = this.#isModulesTurn;
    const fire = (...args) => {
      this.#isModulesTurn = isModules;
      try {
        callback.apply(timer, args);
      } catch (error) {
        this.#noteUncaught("exception", error);
      }
    };
    this.#hasZeroTimeout ||= ms === 0;
    // A timeout of 0 only yields, unless a chain of them would keep time from ever moving.
    const timer = start(fire, ms === 0 && this.#turnsLeft <= 0 ? 1 : ms);
    if (!isModules) this.#stoppers.push(() => this.#fake.clear(timer));
    return timer;
  }

  #noteWork(type, resource) {
    if (type === "PROMISE" || this.#isOwnImmediate) return;
    if (type === "Immediate") {
      this.#hasImmediate = true;
      if (!this.#isModulesTurn) this.#stoppers.push(() => real.clearImmediate(resource));
    } else if (REAL_WORK.test(type)) {
      this.#realWork = type;
    }
  }

  #noteUncaught(kind, error) {
    this.uncaught ??= { kind, error, at: this.now() };
  }
}
