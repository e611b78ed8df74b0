// Playing one `batcher` message on an adapter. The manual's page on other languages has the format.

import { describe, placesOf } from "./describe.mjs";

/** An adapter throws this to refuse a size of 1 or a wait of 0. */
class Unsupported extends Error {
  name = "Unsupported";
}

/** `submit` throws this, or rejects with it, to shed load. */
class Rejected extends Error {
  name = "Rejected";
}

const NEVER = new Promise(() => {});

export class Stage {
  #message;
  #clock;
  #batcher;
  #origin;
  #reply = { batches: [], answers: [], closing: null };
  #isOver = false;
  #failures;
  #calls = 0;
  // For each caller who still waits, its AbortController.
  #waiting = new Map();
  // The callers that got a result, less the IDs that the handler has served.
  #owed = 0;
  // A batcher that is stuck in a loop can emit without end, and the first batches tell the story.
  #idsLeft;

  constructor(message, clock) {
    this.#message = message;
    this.#clock = clock;
    this.#failures = new Map(message.failures.map((failure) => [failure.call, failure]));
    this.#idsLeft = 1000 + 50 * (message.events.length + message.failures.length);
  }

  /** Gives the reply. It throws if the adapter gives no batcher. */
  async play(adapter) {
    await this.#clock.beginScenario();
    try {
      await this.#build(adapter);
      await this.#playEvents();
      await this.#settle();
      if (!this.#reply.closing && this.#batcher.close) {
        this.#close();
        await this.#settle();
      }
      return this.#withWhatTheClockSaw();
    } catch (error) {
      if (error instanceof Unsupported) return { unsupported: error.message };
      throw error;
    } finally {
      this.#isOver = true;
      this.#clock.endScenario();
    }
  }

  async #build(adapter) {
    const build = async () =>
      adapter({
        maxBatchSize: this.#message.max_batch_size,
        maxWaitMs: this.#message.max_wait_ms,
        maxBatchWeight: this.#message.max_batch_weight,
        emit: (ids) => this.#emit(ids),
        Unsupported,
        Rejected,
      });
    this.#batcher = await this.#clock.finish(build(), "the adapter");
    if (typeof this.#batcher?.submit !== "function") {
      const returned = describe(this.#batcher);
      throw `the adapter returned ${returned}, and not an object such as { submit(id) {} }`;
    }
    if (typeof (this.#batcher.close ?? (() => {})) !== "function") {
      throw `the adapter's close is ${describe(this.#batcher.close)}, and not a function`;
    }
    this.#origin = this.#clock.now();
  }

  #now() {
    return this.#origin === undefined ? 0 : this.#clock.now() - this.#origin;
  }

  /** All timers are set first, so that events go before the batcher's timers of their instant. */
  async #playEvents() {
    const instants = new Map();
    for (const event of this.#message.events) {
      if (!instants.has(event.at)) instants.set(event.at, []);
      instants.get(event.at).push(event);
    }
    let reached = -1;
    for (const at of instants.keys()) this.#clock.after(at, () => (reached = at));
    for (const [at, events] of instants) {
      await this.#runUntil(() => reached >= at, at);
      for (const event of events) {
        if (this.#message.lag_turns) await this.#lag(this.#message.lag_turns);
        this.#act(event);
      }
    }
  }

  /** A caller can get in after a timer or an immediate (odd), or between two promises (even). */
  async #lag(turns) {
    if (turns % 2) await this.#clock.afterDueTimers();
    for (let turn = 1; turn <= turns / 2; turn++) {
      await (turns % 2 ? new Promise((resolve) => setImmediate(resolve)) : null);
    }
  }

  #act(event) {
    if (event.event === "submit") this.#submit(event);
    if (event.event === "cancel") this.#cancel(event.request);
    if (event.event === "close" && this.#batcher.close) this.#close();
    if (event.event === "step_clock") this.#clock.stepWallClock(event.by_ms);
    this.#noteProgress();
  }

  async #submit({ request, id, weight, key }) {
    const controller = new AbortController();
    this.#waiting.set(request, controller);
    this.#reply.answers[request] = null;
    let answer;
    try {
      const result = await this.#batcher.submit(id, { weight, key, signal: controller.signal });
      answer = { result: isPlain(result) ? result : describe(result) };
    } catch (error) {
      answer = { error: describe(error), rejected: error instanceof Rejected };
    }
    if (!this.#waiting.delete(request)) return;
    if ("result" in answer) this.#owed += 1;
    this.#reply.answers[request] = { at: this.#now(), ...answer };
    this.#noteProgress();
  }

  #cancel(request) {
    const controller = this.#waiting.get(request);
    this.#waiting.delete(request);
    controller?.abort();
  }

  async #close() {
    const closing = (this.#reply.closing = { at: this.#now(), ended_at: null });
    try {
      await this.#batcher.close();
    } catch (error) {
      closing.error = [describe(error), ...placesOf(error)].join("\n");
    }
    closing.ended_at = this.#now();
  }

  #emit(items) {
    if (typeof items !== "object" || !items?.[Symbol.iterator]) {
      throw new TypeError(`emit takes an array of IDs, not ${describe(items)}`);
    }
    const ids = Array.from(items, (id) => (typeof id === "string" ? id : describe(id)));
    this.#idsLeft -= ids.length;
    if (this.#isOver || this.#idsLeft < 0) return NEVER;
    const call = this.#calls++;
    const failure = this.#failures.get(call);
    if (ids.length || call < 20 + 2 * this.#message.events.length) {
      this.#reply.batches.push({ at: this.#now(), call, ids });
    }
    if (ids.length) this.#noteProgress();
    if (!failure) this.#owed -= ids.length;
    const { handler_ms: durations } = this.#message;
    const ms = durations[call % durations.length];
    return new Promise((resolve, reject) => {
      const end = () => {
        if (failure?.how !== "error") return resolve(this.#results(call, ids.length, failure));
        const error = new (globalThis[failure.name] ?? Error)(failure.message);
        return reject(Object.assign(error, { name: failure.name }));
      };
      if (ms) this.#clock.after(ms, end);
      else end();
    });
  }

  #results(call, count, failure) {
    const length = count + ({ "too few": -1, "too many": 1 }[failure?.how] ?? 0);
    return Array.from({ length }, (_, place) => {
      if (!("result" in this.#message)) return `result ${call}.${place}`;
      // JavaScript has two kinds of nothing.
      return this.#message.result ?? (call % 2 ? undefined : null);
    });
  }

  #isSettled() {
    return this.#waiting.size === 0 && this.#owed <= 0 && this.#reply.closing?.ended_at !== null;
  }

  /** Waits until all is delivered, and a while longer, for what should not come. */
  async #settle() {
    await this.#waitAtMost(this.#message.patience_ms, () => this.#isSettled());
    await this.#waitAtMost(this.#message.quiet_ms, () => false);
  }

  async #waitAtMost(ms, isDone) {
    let isTimeUp = false;
    const stop = this.#clock.after(ms, () => (isTimeUp = true));
    await this.#runUntil(() => isTimeUp || isDone(), this.#now() + ms);
    stop();
  }

  #runUntil(isDone, at) {
    // A request that has waited through the calm is late in any case, so that needs no excuse.
    const onLeap = () => {
      if (this.#isSettled()) this.#reply.jumped_at ??= this.#now();
    };
    const calmMs = 2 * this.#message.quiet_ms;
    return this.#clock.runUntil(isDone, { end: this.#origin + at, calmMs, onLeap });
  }

  #noteProgress() {
    if (!this.#isOver) this.#clock.noteProgress(this.#waiting.size + Math.max(this.#owed, 0));
  }

  #withWhatTheClockSaw() {
    const { uncaught, unfinishedWork } = this.#clock;
    if (uncaught) {
      const what = uncaught.kind === "rejection" ? "unhandled rejection" : "uncaught exception";
      this.#reply.crash = {
        at: Math.max(uncaught.at - this.#origin, 0),
        error: [`${what}: ${describe(uncaught.error)}`, ...placesOf(uncaught.error)].join("\n"),
      };
    }
    return { ...this.#reply, real_io: unfinishedWork };
  }
}

/** Whether JSON keeps it as it is. The handler gives nothing else. */
function isPlain(value) {
  if (Array.isArray(value)) return value.length === 0;
  return value == null || Number.isFinite(value) || ["string", "boolean"].includes(typeof value);
}
