"""OpenTelemetry's `BatchSpanProcessor`, with an exporter that only calls `emit`.

Ending a span answers nobody, so `submit` returns None.
"""

from contextlib import contextmanager

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.trace import SpanContext, TraceFlags

from batching_conformance import declare

SAMPLED = SpanContext(1, 1, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))


@declare(timer="periodic")
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    class Exporter(SpanExporter):
        def export(self, spans):
            emit([span.name for span in spans])
            return SpanExportResult.SUCCESS

    processor = BatchSpanProcessor(
        Exporter(),
        max_export_batch_size=max_batch_size,
        schedule_delay_millis=max_wait_ms,
        max_queue_size=1_000_000,  # A full queue drops spans, by design.
    )

    def submit(item):
        processor.on_end(ReadableSpan(item, SAMPLED, resource=Resource.get_empty()))

    yield submit
    processor.shutdown()
