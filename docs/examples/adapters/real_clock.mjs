// Shows on the real clock what docs/published-batchers.md says of the JavaScript packages.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import batshit from "./batshit_adapter.mjs";
import batshitIndexed from "./batshit_indexed_adapter.mjs";
import dataloader from "./dataloader_adapter.mjs";
import opentelemetry from "./opentelemetry_js_adapter.mjs";

const WAIT_MS = 200;

/** Batches hold two. The log has each batch as it begins and ends; one with "bad" in it fails. */
function build(adapter, handlerMs = 0) {
  const log = [];
  async function emit(ids) {
    log.push(`${ids} begins`);
    await sleep(handlerMs);
    log.push(`${ids} ends`);
    if (ids.includes("bad")) throw new Error("the handler fails");
    return ids.map((id) => `result of ${id}`);
  }
  return { log, ...adapter({ maxBatchSize: 2, maxWaitMs: WAIT_MS, emit }) };
}

const claims = {
  async "dataloader: a full batch waits for the timer"() {
    const { submit } = build(dataloader);
    const began = performance.now();
    await Promise.all(["a", "b"].map(submit));
    assert.ok(performance.now() - began > WAIT_MS / 2);
  },

  async "batshit: a repeated ID is fetched once"() {
    const { submit, log } = build(batshit);
    await Promise.all(["a", "a"].map(submit));
    assert.deepEqual(log, ["a begins", "a ends"]);
  },

  async "batshit, indexed: callers after the first batch get undefined"() {
    const { submit } = build(batshitIndexed);
    assert.deepEqual([await submit("a"), await submit("b")], ["result of a", undefined]);
  },

  async "OpenTelemetry: a span that ends after shutdown() is dropped"() {
    const { submit, close, log } = build(opentelemetry);
    await close();
    submit("a");
    await sleep(2 * WAIT_MS);
    assert.deepEqual(log, []);
  },

  async "OpenTelemetry: a span behind an export starts its wait when that ends"() {
    const { submit, log } = build(opentelemetry, 2 * WAIT_MS);
    ["a", "b", "c"].forEach(submit);
    while (!log.includes("a,b ends")) await sleep(10);
    assert.deepEqual(log, ["a,b begins", "a,b ends"]);
  },

  async "OpenTelemetry: shutdown() resolves during an export"() {
    const { submit, close, log } = build(opentelemetry, WAIT_MS);
    ["a", "b"].forEach(submit);
    await close();
    assert.deepEqual(log, ["a,b begins"]);
  },

  async "OpenTelemetry: exports overlap after one has failed"() {
    const { submit, log } = build(opentelemetry, WAIT_MS);
    ["bad", "b", "c", "d"].forEach(submit);
    while (!log.includes("c,d begins")) await sleep(10);
    ["e", "f"].forEach(submit);
    assert.deepEqual(log.slice(-2), ["c,d begins", "e,f begins"]);
  },
};

for (const [claim, show] of Object.entries(claims)) {
  await show();
  console.log(claim);
}
