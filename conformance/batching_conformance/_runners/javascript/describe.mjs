// The user's values and errors as text for a reply.

import path from "node:path";
import process from "node:process";
import { inspect } from "node:util";

const OWN_FOLDER = new URL(".", import.meta.url).href;
const MOST_CAUSES = 5;
const MOST_PLACES = 3;

/** An error comes with its causes, by which the kit knows one that began in the handler. */
export function describe(value, depth = 0) {
  if (!(value instanceof Error)) {
    return inspect(value, { depth: 1, breakLength: Infinity, maxArrayLength: 5 });
  }
  const cause = value.cause ?? value.errors?.[0];
  const text = `${value.name}: ${value.message}`;
  if (cause === undefined || depth === MOST_CAUSES) return text;
  return `${text} (from ${describe(cause, depth + 1)})`;
}

/** The innermost lines of an error's stack that are in the user's code. */
export function placesOf(error) {
  return String(error?.stack ?? "")
    .split("\n")
    .filter((line) => /^\s+at .*:\d+/.test(line) && !line.includes(OWN_FOLDER))
    .filter((line) => !/[( ]node:|fake-timers/.test(line))
    .slice(0, MOST_PLACES)
    .map((line) => line.trim().replace("file://", "").replace(process.cwd() + path.sep, ""));
}
