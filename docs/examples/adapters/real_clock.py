"""Show a published batcher's faults on the real clock, with nothing patched.

    python docs/examples/adapters/real_clock.py mlserver [RULE]

Each trace is slowed 40 times. The status is 1 unless each breaks its rule.
"""

import argparse
import importlib
import sys

from batching_conformance import run_batcher


def trace(size, arrivals, **options):
    return {"max_batch_size": size, "max_wait_ms": 10, "arrivals": arrivals, **options}


GIVES_UP = trace(3, [0, 1], cancel={0: 3})
STOPS = trace(2, [1], leave_at=2)
RAISES = trace(1, [1, 4], fail={0: "raises"})

# For each adapter, a trace for each fault, under the rule that `run_batcher` names.
TRACES = {
    "aiokafka": {"fifo": trace(1, [0, 0, 0], lag_turns=1)},
    "aiomisc": {"cancellation": trace(2, [0, 1], cancel={1: 3}, handler_ms=[8])},
    "async_batcher": {"cancellation": GIVES_UP},
    "batched_threaded": {"shutdown": STOPS, "fifo": trace(4, [0, 1, 2, 3])},
    "bentoml": {"after-close": trace(2, [0, 3], leave_at=1)},
    "infinity": {"shutdown": trace(1, [1, 2], handler_ms=[8], leave_at=4), "handler-error": RAISES},
    "litserve": {"shutdown": STOPS},
    "mlserver": {"cancellation": GIVES_UP},
    "pubsub": {"handler-error": RAISES},
    "pubsub_ordered": {"never-late": trace(2, [0, 1])},
    "ray_budget": {
        "fifo": trace(1, [0, 0, 0]),
        "oversized": trace(
            1, [0, 1, 9], weights=[1, 5, 1], max_batch_weight=4, handler_ms=[5], cancel={1: 3}
        ),
    },
    "sentry": {"size-limit": trace(1, [0, 1, 2], handler_ms=[5])},
    "service_streamer": {
        "never-late": trace(3, [1, 5]),
        "handler-error": RAISES,
        "result-count": trace(1, [1, 4], fail={0: "too few"}),
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("adapter", choices=TRACES)
    parser.add_argument("rule", nargs="?", help="by default, all that it breaks")
    arguments = parser.parse_args()
    traces = TRACES[arguments.adapter]
    if arguments.rule not in (None, *traces):
        parser.error(f"{arguments.adapter} has traces only for {', '.join(traces)}")
    adapter = importlib.import_module(f"{arguments.adapter}_adapter").adapter
    for rule in [arguments.rule] if arguments.rule else traces:
        run = run_batcher(adapter, **traces[rule], real_time=True)
        print(f"{run}\n", flush=True)
        if rule not in [violation.rule for violation in run.violations]:
            sys.exit(f"{rule} was not broken")


if __name__ == "__main__":
    main()
