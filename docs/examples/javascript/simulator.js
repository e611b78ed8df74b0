"use strict";

/** Simulates continuous batching, one decode step at a time. */
function simulate(requests, maxBatchSize, timePerToken) {
  // The sort is stable, so ties keep their input order.
  const arrivals = requests.toSorted((a, b) => a.arrival_time - b.arrival_time);
  const leavingAfter = new Map(); // step number -> the running requests that it completes
  const totals = { requests: arrivals.length, tokens: 0, latency: 0, queueTime: 0 };
  let clock = 0;
  let admitted = 0;
  let running = 0;

  for (let step = 0; running > 0 || admitted < arrivals.length; step++) {
    if (running === 0) clock = Math.max(clock, arrivals[admitted].arrival_time);
    while (running < maxBatchSize && arrivals[admitted]?.arrival_time <= clock) {
      const request = arrivals[admitted++];
      // Even with nothing to generate, a request leaves only when a step ends.
      const lastStep = step + Math.max(request.num_tokens, 1) - 1;
      if (!leavingAfter.has(lastStep)) leavingAfter.set(lastStep, []);
      leavingAfter.get(lastStep).push(request);
      totals.queueTime += clock - request.arrival_time;
      running++;
    }
    clock += timePerToken;
    for (const request of leavingAfter.get(step) ?? []) {
      totals.latency += clock - request.arrival_time;
      totals.tokens += request.num_tokens;
      running--;
    }
    leavingAfter.delete(step);
  }
  return summarize(totals, clock || 1);
}

function summarize({ requests, tokens, latency, queueTime }, totalTime) {
  return {
    completed: requests,
    total_tokens_generated: tokens,
    total_time: round(totalTime),
    throughput_tps: round(tokens / totalTime),
    avg_latency: requests && round(latency / requests),
    avg_queue_time: requests && round(queueTime / requests),
  };
}

function round(value) {
  // JSON.stringify would turn an infinity into null.
  if (!Number.isFinite(value)) throw new RangeError("a result is too large for a float");
  // Not Math.round(value * 1e4) / 1e4, whose product is itself rounded.
  return Number(value.toFixed(4));
}

module.exports = { simulate };
