// dataloader, with the schedule that its README gives for a window of time.

import DataLoader from "dataloader";

export const declaration = { fullBatchWaits: true };

export default function adapter({ maxBatchSize, maxWaitMs, emit }) {
  const loader = new DataLoader(emit, {
    maxBatchSize,
    batchScheduleFn: (dispatch) => setTimeout(dispatch, maxWaitMs),
    cache: false,
  });
  return { submit: (id) => loader.load(id) };
}
