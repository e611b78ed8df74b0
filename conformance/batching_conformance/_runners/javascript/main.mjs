// The driver behind --batching-node: `node main.mjs adapter.mjs` speaks the protocol's `batcher`
// contract for a user's adapter. It only plays scenarios. The kit makes them, and judges them.

import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import process from "node:process";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

import { Clock } from "./clock.mjs";
import { describe, placesOf } from "./describe.mjs";
import { Stage } from "./stage.mjs";

const FAKE_TIMERS = "@sinonjs/fake-timers";

/** Keeps stdout for replies, whose descriptor it returns. What else is printed goes to stderr. */
function takeStdout() {
  Object.defineProperty(process, "stdout", { value: process.stderr });
  let replies;
  try {
    replies = fs.openSync("/dev/stdout", "a");
    fs.closeSync(fs.openSync("/dev/stderr", "a"));
  } catch {
    return 1; // as on Windows
  }
  // Loggers and child processes write to descriptor 1 itself. The next file takes that number.
  fs.closeSync(1);
  fs.openSync("/dev/stderr", "a");
  return replies;
}

/** From the user's project: beside the adapter, or else in the current folder. */
function requireFakeTimers(file) {
  const require = createRequire(file);
  try {
    return require(require.resolve(FAKE_TIMERS, { paths: [path.dirname(file), process.cwd()] }));
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
    throw `${FAKE_TIMERS} is not installed in your project.
    npm install --save-dev ${FAKE_TIMERS}`;
  }
}

/** What is wrong with the user's setup is thrown as a string, which is shown as it is. */
async function load(file) {
  // The clock comes first, since a module may keep the timer functions that it finds.
  const clock = new Clock(requireFakeTimers(file));
  const imported = await clock.finish(import(pathToFileURL(file)), "importing it");
  const isCommonJs = fs.realpathSync(file) in createRequire(file).cache;
  // A compiler turns `export default` into a property of `module.exports`.
  const exported = imported.default?.__esModule ? imported.default : imported;
  const adapter = exported.default;
  if (typeof adapter !== "function") {
    const right = isCommonJs ? "module.exports = adapter" : "export default function adapter";
    const names = Object.keys(isCommonJs ? Object(imported.default) : imported);
    const exports = names.join(", ") || "nothing";
    throw `its default export is no function (it exports ${exports}); write ${right}`;
  }
  const hello = {
    protocol: 1,
    contracts: ["batcher"],
    declaration: exported.declaration ?? adapter.declaration ?? {},
    wall_clock: true,
    language: isCommonJs ? "commonjs" : "javascript",
  };
  return { clock, adapter, hello };
}

/** Node.js keeps the place of a syntax error in an ES module to itself, unless it dies of it. */
function dieOf(error) {
  process.removeAllListeners("uncaughtException").removeAllListeners("unhandledRejection");
  return new Promise(() => Promise.reject(error));
}

/** The same scenario draws the same numbers, so a fault that depends on them shows again. */
function seedRandom(text) {
  let state = 1;
  for (let n = 0; n < text.length; n++) state = (state * 31 + text.charCodeAt(n)) % 2147483646;
  state += 1;
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
}

function explain(error, hint = "") {
  if (typeof error === "string") return error;
  return [describe(error) + hint, ...placesOf(error)].join("\n");
}

async function replyTo(message, { clock, adapter }) {
  try {
    return await new Stage(message, clock).play(adapter);
  } catch (error) {
    const mayRefuse = message.max_batch_size === 1 || message.max_wait_ms === 0;
    const hint = mayRefuse ? " (to refuse these limits, throw new Unsupported())" : "";
    return { error: explain(error, hint) };
  }
}

const replies = takeStdout();
const send = (reply) => fs.writeFileSync(replies, `${JSON.stringify(reply)}\n`);
const exit = process.exit.bind(process);
process.exit = (status) => {
  fs.writeSync(2, `${["process.exit() was called", ...placesOf(new Error())].join("\n")}\n`);
  exit(status);
};

let loaded;
try {
  loaded = await load(path.resolve(process.argv[2]));
} catch (error) {
  if (error instanceof SyntaxError) await dieOf(error);
  send({ error: explain(error) });
  exit(1);
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  if (message.type === "hello") {
    send(loaded.hello);
    continue;
  }
  seedRandom(line);
  // The clock has to see when the event loop has run out of real work.
  process.stdin.unref?.();
  send(await replyTo(message, loaded));
  process.stdin.ref?.();
}
exit(0);
