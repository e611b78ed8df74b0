/** Sends items to `handler` once `size` of them wait, or the oldest has waited `waitMs`. */
export class Batcher {
  #options;
  #queue = [];
  #timer;
  #isClosed = false;

  constructor(options) {
    this.#options = options;
  }

  add(item) {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new Error("the batcher is closed");
      this.#queue.push({ item, resolve, reject });
      if (this.#queue.length >= this.#options.size) this.#flush();
      else if (this.#queue.length === 1) this.#startTimer();
    });
  }

  async close() {
    this.#isClosed = true;
    if (this.#queue.length) await this.#flush();
  }

  #startTimer() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#flush(), this.#options.waitMs);
  }

  async #flush() {
    clearTimeout(this.#timer);
    const batch = this.#queue.splice(0);
    try {
      const results = await this.#options.handler(batch.map(({ item }) => item));
      if (results.length !== batch.length) throw new Error("each item needs one result");
      batch.forEach(({ resolve }, place) => resolve(results[place]));
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }
}
