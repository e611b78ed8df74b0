// A careful batcher, with a method for each decision that the other batchers change.

export class Careful {
  queue = [];
  timer;
  isClosed = false;
  running = new Set();

  constructor(options) {
    Object.assign(this, options);
  }

  submit(id, { weight, key, signal }) {
    if (this.isClosed) return this.afterClose();
    return new Promise((resolve, reject) => {
      const request = { id, weight, key, resolve, reject, at: this.now() };
      signal.addEventListener("abort", () => this.cancel(request));
      this.add(request);
    });
  }

  now() {
    return performance.now();
  }

  afterClose() {
    throw new Error("closed");
  }

  add(request) {
    if (!this.fits(request)) this.flush();
    this.queue.push(request);
    if (this.isFull()) this.onFull();
    else this.startTimer();
  }

  fits() {
    return true;
  }

  isFull() {
    return this.queue.length >= this.maxBatchSize;
  }

  onFull() {
    this.flush();
  }

  startTimer() {
    this.timer ??= setTimeout(() => this.flush(), this.maxWaitMs);
  }

  stopTimer() {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  cancel(request) {
    this.queue = this.queue.filter((other) => other !== request);
    if (!this.queue.length) this.stopTimer();
    request.reject(new Error("aborted"));
  }

  flush() {
    this.stopTimer();
    while (this.queue.length) this.send(this.queue.splice(0, this.maxBatchSize));
  }

  send(batch) {
    const call = this.handle(batch).finally(() => this.running.delete(call));
    this.running.add(call);
  }

  async handle(batch) {
    try {
      const results = await this.emit(batch.map((request) => request.id));
      if (results.length !== batch.length) return this.miscounted(batch, results);
      return this.answer(batch, results);
    } catch (error) {
      return this.fail(batch, error);
    }
  }

  answer(batch, results) {
    batch.forEach((request, place) => request.resolve(results[place]));
  }

  miscounted(batch) {
    throw new Error(`not ${batch.length} results`);
  }

  fail(batch, error) {
    for (const request of batch) request.reject(error);
  }

  async close() {
    this.isClosed = true;
    this.flush();
    await Promise.all(this.running);
  }
}

/** A batch is cut before a request that is too heavy for it, or has another key. */
export class Sorting extends Careful {
  weigh(requests) {
    return requests.reduce((sum, request) => sum + request.weight, 0);
  }

  fits(request) {
    const isAlike = this.queue.every((other) => other.key === request.key);
    return isAlike && this.weigh([...this.queue, request]) <= this.maxBatchWeight;
  }
}

/** It sends on a tick. */
export class Ticking extends Careful {
  ticker = setInterval(() => this.flush(), this.maxWaitMs);

  startTimer() {}

  close() {
    clearInterval(this.ticker);
    return super.close();
  }
}

/** An adapter. Unless it declares otherwise, its callers can cancel. */
export function adapterOf(Batcher, declaration = {}) {
  const adapter = (options) => new Batcher(options);
  return Object.assign(adapter, { declaration: { cancels: true, ...declaration } });
}
