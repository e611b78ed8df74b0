// Answers the gate in JSON Lines: pytest --batching-only --batching-cmd="node adapter.js"
"use strict";

const { createInterface } = require("node:readline");
const { BatchScheduler } = require("./scheduler.js");
const { simulate } = require("./simulator.js");

function finite(name, value, minimum = -Infinity) {
  if (!Number.isFinite(value)) throw new TypeError(`${name} must be a finite number`);
  if (value < minimum) throw new RangeError(`${name} must be at least ${minimum}`);
  return value;
}

function whole(name, value, minimum) {
  if (!Number.isInteger(value)) throw new TypeError(`${name} must be an integer`);
  return finite(name, value, minimum);
}

function runScheduler(message) {
  let now = message.start_ms;
  const scheduler = new BatchScheduler(
    whole("max_batch_size", message.max_batch_size, 1),
    finite("max_wait_ms", message.max_wait_ms, 0),
    () => now,
  );
  return message.calls.map(({ at, call, id }) => {
    now = finite("at", at);
    if (call === "add") return scheduler.add(id);
    if (call === "flush_due") return scheduler.flushDue();
    if (call === "flush_all") return scheduler.flushAll();
    throw new Error(`unknown call: ${call}`);
  });
}

function runSimulator(message) {
  // The simulation would never end on some values that these checks refuse.
  for (const request of message.requests) {
    finite("arrival_time", request.arrival_time);
    whole("num_tokens", request.num_tokens, 0);
  }
  return simulate(
    message.requests,
    whole("max_batch_size", message.max_batch_size, 1),
    finite("time_per_token", message.time_per_token, 0),
  );
}

function replyTo(line) {
  try {
    const message = JSON.parse(line);
    if (message.type === "hello") return { protocol: 1, contracts: ["scheduler", "simulator"] };
    if (message.type === "scheduler") return { results: runScheduler(message) };
    if (message.type === "simulator") return { result: runSimulator(message) };
    throw new Error(`unknown message type: ${message.type}`);
  } catch (error) {
    return { error: error.message };
  }
}

createInterface({ input: process.stdin, crlfDelay: Infinity }).on("line", (line) => {
  process.stdout.write(JSON.stringify(replyTo(line)) + "\n");
});
