// Batchers with one fault each. An export's name is the rule that it breaks, and then the fault.

import { setImmediate as nextTurn } from "node:timers/promises";

import { Careful, Sorting, Ticking, adapterOf } from "./parts.mjs";

/** A careful batcher, with some of its methods replaced. */
function flawed(methods, Base = Careful, declaration = {}) {
  const Batcher = class extends Base {};
  Object.assign(Batcher.prototype, methods);
  Object.setPrototypeOf(methods, Base.prototype); // for `super`
  return adapterOf(Batcher, declaration);
}

const SORTS = { weights: "sum", keys: true };

export const exactly_once__clears_the_queue_a_turn_after_its_timer = flawed({
  startTimer() {
    this.timer ??= setTimeout(async () => {
      const batch = [...this.queue];
      this.isSending = true;
      this.send(batch);
      await nextTurn();
      this.queue = [];
      this.isSending = this.timer = undefined;
    }, this.maxWaitMs);
  },
  flush() {
    if (!this.isSending) super.flush();
  },
});

export const exactly_once__throws_in_its_timer = flawed({
  startTimer() {
    this.timer ??= setTimeout(() => {
      this.flush();
      this.metrics.count += 1;
    }, this.maxWaitMs);
  },
});

export const shutdown__forgets_the_queue = flawed({
  async close() {
    this.isClosed = true;
    this.stopTimer();
  },
});

export const shutdown__never_ends = flawed({
  close() {
    super.close();
    return new Promise(() => {});
  },
});

export const fifo__reverses = flawed({
  send(batch) {
    super.send(batch.reverse());
  },
});

export const size_limit__takes_one_more = flawed({
  isFull() {
    return this.queue.length > this.maxBatchSize;
  },
  flush() {
    this.stopTimer();
    if (this.queue.length) this.send(this.queue.splice(0));
  },
});

export const full_batch__waits = flawed({ isFull: () => false });

export const never_early__ticks = adapterOf(Ticking);

export const never_late__debounces = flawed({
  startTimer() {
    this.stopTimer();
    super.startTimer();
  },
});

export const never_late__waits_1_ms_more = flawed({
  startTimer() {
    this.timer ??= setTimeout(() => this.flush(), this.maxWaitMs + 1);
  },
});

export const deadline_reset__keeps_the_timer_of_a_full_batch = flawed({
  onFull() {
    this.send(this.queue.splice(0));
  },
});

export const batches_form__sends_each_alone = flawed({ isFull: () => true }, Careful, {
  timer: "adaptive",
});

export const no_empty_batch__emits_on_each_tick = flawed(
  {
    flush() {
      if (!this.queue.length) this.emit([]).catch(() => {});
      super.flush();
    },
  },
  Ticking,
  { timer: "periodic" },
);

export const own_result__reverses_the_results = flawed({
  answer(batch, results) {
    super.answer(batch, results.reverse());
  },
});

export const own_result__forgets_to_return = flawed({
  async submit(id, request) {
    await super.submit(id, request);
  },
});

export const own_result__takes_0_for_missing = flawed({
  answer(batch, results) {
    super.answer(batch, results.map((result) => (result === 0 ? false : result)));
  },
});

export const own_result__takes_undefined_for_not_ready = flawed({
  answer(batch, results) {
    batch.forEach((request, n) => results[n] !== undefined && request.resolve(results[n]));
  },
});

export const no_dedupe__finds_results_by_id = flawed({
  answer(batch, results) {
    const byId = new Map(batch.map((request, place) => [request.id, results[place]]));
    for (const request of batch) request.resolve(byId.get(request.id));
  },
});

export const opaque_ids__filters_falsy_ids = flawed({
  add(request) {
    if (request.id) super.add(request);
  },
});

export const no_hidden_limits__stops_after_1000_batches = flawed({
  send(batch) {
    this.batches = (this.batches ?? 0) + 1;
    if (this.batches <= 1000) super.send(batch);
  },
});

export const cancellation__removes_the_first = flawed({
  cancel(request) {
    if (this.queue.includes(request)) super.cancel(this.queue[0]);
  },
});

export const cancellation__removes_by_id = flawed({
  cancel(request) {
    this.queue = this.queue.filter((other) => other.id !== request.id);
    super.cancel(request);
  },
});

export const handler_error__hangs = flawed({
  fail(batch, error) {
    if (error.message.startsWith("not ")) super.fail(batch, error);
  },
});

export const handler_error__leaves_a_rejection_unhandled = flawed({
  fail(batch, error) {
    super.fail(batch, error);
    if (!error.message.startsWith("not ")) Promise.reject(error);
  },
});

export const result_count__answers_by_result = flawed({
  miscounted(batch, results) {
    results.forEach((result, place) => batch[place]?.resolve(result));
  },
});

export const after_close__hangs = flawed({ afterClose: () => new Promise(() => {}) });

export const weight_limit__excludes_the_limit = flawed(
  {
    weigh(requests) {
      return super.weigh(requests) + 1;
    },
  },
  Sorting,
  SORTS,
);

export const oversized__hangs = flawed(
  {
    add(request) {
      if (request.weight <= this.maxBatchWeight) super.add(request);
    },
  },
  Sorting,
  SORTS,
);

export const one_key__ignores_keys = flawed({}, Careful, { keys: true });

export const steady_clock__goes_by_date = flawed({
  now: () => Date.now(),
  startTimer() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), this.queue[0].at + this.maxWaitMs - this.now());
  },
});
