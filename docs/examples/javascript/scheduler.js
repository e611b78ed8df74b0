"use strict";

/** Groups request IDs into batches. Each method returns a batch, or null if it emits nothing. */
class BatchScheduler {
  #maxBatchSize;
  #maxWaitMs;
  #nowMs;
  #pending = [];
  #deadlineMs = Infinity;

  constructor(maxBatchSize, maxWaitMs, nowMs) {
    this.#maxBatchSize = maxBatchSize;
    this.#maxWaitMs = maxWaitMs;
    this.#nowMs = nowMs;
  }

  add(id) {
    if (this.#pending.length === 0) this.#deadlineMs = this.#nowMs() + this.#maxWaitMs;
    this.#pending.push(id);
    return this.#pending.length >= this.#maxBatchSize ? this.flushAll() : null;
  }

  flushDue() {
    return this.#nowMs() >= this.#deadlineMs ? this.flushAll() : null;
  }

  flushAll() {
    return this.#pending.length > 0 ? this.#pending.splice(0) : null;
  }
}

module.exports = { BatchScheduler };
