import { Batcher } from "./batcher.mjs";

export default function adapter({ maxBatchSize, maxWaitMs, emit }) {
  const batcher = new Batcher({ size: maxBatchSize, waitMs: maxWaitMs, handler: emit });
  return {
    submit: (id) => batcher.add(id),
    close: () => batcher.close(),
  };
}
