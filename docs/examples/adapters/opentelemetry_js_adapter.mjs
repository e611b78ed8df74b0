// OpenTelemetry JS's BatchSpanProcessor. A request is a span, and the exporter is in memory.

import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";

const SUCCESS = 0;
const FAILED = 1;

export const declaration = { results: false };

export default function adapter({ maxBatchSize, maxWaitMs, emit }) {
  const exporter = {
    export(spans, done) {
      emit(spans.map((span) => span.name)).then(
        () => done({ code: SUCCESS }),
        (error) => done({ code: FAILED, error }),
      );
    },
    async shutdown() {},
  };
  const processor = new BatchSpanProcessor({
    exporter,
    maxExportBatchSize: maxBatchSize,
    scheduledDelayMillis: maxWaitMs,
    maxQueueSize: 1_000_000, // A full queue drops spans, by design.
  });
  const provider = new TracerProvider({ spanProcessors: [processor] });
  const tracer = provider.getTracer("gate");
  return { submit: (id) => tracer.startSpan(id).end(), close: () => provider.shutdown() };
}
