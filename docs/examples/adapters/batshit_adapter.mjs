// batshit. Its fetcher returns records, among which a resolver finds each caller's.

import { create, keyResolver, windowedFiniteBatchScheduler } from "@yornaath/batshit";

export const declaration = { timer: "oldest" };

export default function adapter({ maxBatchSize, maxWaitMs, emit }, resolver = keyResolver("id")) {
  const batcher = create({
    fetcher: async (ids) => (await emit(ids)).map((result, n) => ({ id: ids[n], result })),
    resolver,
    scheduler: windowedFiniteBatchScheduler({ windowMs: maxWaitMs, maxBatchSize }),
  });
  return { submit: async (id) => (await batcher.fetch(id))?.result };
}
