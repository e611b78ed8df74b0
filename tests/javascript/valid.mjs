// Batchers that keep what they declare. Each export is an adapter.

import { once } from "node:events";
import { stat } from "node:fs/promises";
import { performance as importedPerformance } from "node:perf_hooks";
import * as timers from "node:timers";
import * as promises from "node:timers/promises";
import { promisify } from "node:util";
import { gzip } from "node:zlib";

import { Careful, Sorting, Ticking, adapterOf } from "./parts.mjs";

export const careful = adapterOf(Careful);
export const sorting = adapterOf(Sorting, { weights: "sum", keys: true });
export const ticking = adapterOf(Ticking, { timer: "periodic" });

export const padded = adapterOf(
  class extends Sorting {
    weigh = (requests) => requests.length * Math.max(...requests.map((one) => one.weight));
  },
  { weights: "padded" },
);

export const debouncing = adapterOf(
  class extends Careful {
    startTimer() {
      if (this.timer) this.timer.refresh();
      else super.startTimer();
    }
  },
  { timer: "idle" },
);

export const hasty = adapterOf(
  class extends Careful {
    startTimer() {
      this.timer ??= setTimeout(() => this.flush(), Math.random() * this.maxWaitMs);
    }
  },
  { timer: "adaptive" },
);

export const timerless = adapterOf(
  class extends Careful {
    startTimer() {
      setImmediate(() => this.flush());
    }
  },
  { timer: "none" },
);

export const patient = adapterOf(
  class extends Careful {
    isFull = () => false;
  },
  { fullBatchWaits: true },
);

/** It looks at each clock every millisecond, so all of them must move together. */
export const polling = adapterOf(
  class extends Ticking {
    constructor(options) {
      super({ ...options, maxWaitMs: 1 });
      this.waitMs = options.maxWaitMs;
      this.starts = this.clocks();
      clearInterval(this.ticker);
      this.ticker = timers.setInterval(() => this.poll(), 1);
    }

    clocks() {
      const seconds = process.uptime();
      const ms = [importedPerformance.now(), Number(process.hrtime.bigint()) / 1e6, seconds * 1e3];
      return ms.map(Math.round);
    }

    now() {
      const elapsed = this.clocks().map((reading, n) => reading - this.starts[n]);
      if (new Set(elapsed).size > 1) throw new Error(`the clocks differ: ${elapsed}`);
      return elapsed[0];
    }

    poll() {
      if (this.queue.length && this.now() - this.queue[0].at >= this.waitMs) this.flush();
    }
  },
  { toleranceMs: 1 },
);

/** Each batch waits in another of Node.js's ways. */
export const sleeping = adapterOf(
  class extends Careful {
    batches = 0;

    async startTimer() {
      if (this.timer) return;
      const { signal } = (this.timer = new AbortController());
      const ways = [
        (ms) => promises.setTimeout(ms, null, { signal }),
        (ms) => promises.scheduler.wait(ms, { signal }),
        (ms) => promisify(setTimeout)(ms),
        (ms) => once(AbortSignal.timeout(ms), "abort"),
        async (ms) => {
          const ticks = promises.setInterval(ms, null, { signal });
          await ticks.next();
          await ticks.return();
        },
      ];
      try {
        await ways[this.batches++ % ways.length](this.maxWaitMs);
      } catch (error) {
        if (error.code !== "ABORT_ERR") throw error;
      }
      if (!signal.aborted) this.flush();
    }

    stopTimer() {
      this.timer?.abort();
      this.timer = undefined;
    }
  },
);

/** While requests wait, it watches the clock in a chain of immediates, or of timeouts of 0. */
export const spinning = adapterOf(
  class extends Careful {
    spins = 0;

    startTimer() {
      if (this.timer) return;
      const timer = (this.timer = { later: this.spins++ % 2 ? setImmediate : setTimeout });
      const due = this.now() + this.maxWaitMs;
      const look = () => {
        if (this.timer !== timer) return;
        if (this.now() >= due) this.flush();
        else timer.later.call(null, look);
      };
      timer.later.call(null, look);
    }

    stopTimer() {
      this.timer = undefined;
    }
  },
);

/** One handler call at a time, each after a timeout of 0 and some immediates. */
export const serial = adapterOf(
  class extends Careful {
    last = null;

    handle(batch) {
      this.last = Promise.resolve(this.last).then(async () => {
        await promises.setTimeout(0);
        for (let turn = 0; turn < 3; turn++) await promises.setImmediate();
        await super.handle(batch);
      });
      return this.last;
    }
  },
);

/** It starts slowly, and its first batch waits for real work on the thread pool. */
export async function compressing(options) {
  await stat(".");
  await promises.setTimeout(250);
  let last = null;
  const emit = async (ids) => {
    await (last ??= promisify(gzip)(ids.join()));
    return options.emit(ids);
  };
  return new Careful({ ...options, emit });
}

/** It answers nobody, tries a failed batch once more, and drops what comes after closing. */
export function exporting({ emit, ...options }) {
  const retrying = (ids) => emit(ids).catch(() => promises.setTimeout(500).then(() => emit(ids)));
  const batcher = new Careful({ ...options, emit: retrying });
  batcher.afterClose = async () => {};
  return {
    submit: (id, request) => void batcher.submit(id, request).catch(() => {}),
    close: () => batcher.close(),
  };
}

/** It refuses the edges and sheds load, and has neither `close` nor `cancels`. */
export function choosy({ Unsupported, Rejected, ...options }) {
  if (options.maxBatchSize === 1 || options.maxWaitMs === 0) throw new Unsupported("too small");
  const batcher = new Careful(options);
  return {
    submit(id, request) {
      if (batcher.running.size > 20) throw new Rejected("busy");
      return batcher.submit(id, request);
    },
  };
}
