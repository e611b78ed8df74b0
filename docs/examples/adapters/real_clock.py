"""See on the real clock where a published batcher differs from the rules.

    python docs/examples/adapters/real_clock.py mlserver [RULE]

Each trace runs twice: with nothing patched, slowed 40 times, and then in virtual time. The status
is 1 unless both break the same rules, with the same batches and the same outcome for each caller.
"""

import argparse
import importlib
import sys

from batching_conformance import run_batcher


def trace(size, arrivals, **options):
    return {"max_batch_size": size, "max_wait_ms": 10, "arrivals": arrivals, **options}


GIVES_UP = trace(3, [0, 1], cancel={0: 3})
STOPS = trace(2, [1], leave_at=3)
WAITS_TWICE = trace(3, [1, 5])
BEHIND_A_HANDLER = trace(2, [1, 2, 3], handler_ms=[25, 0], require=["backlog"])
PERIODIC = {
    "full-batch": trace(2, [1, 2]),
    "deadline-reset": trace(2, [0, 15]),
    "backlog": trace(2, [0, 12], handler_ms=[15, 0], require=["backlog"]),
}

TRACES = {
    "aiomisc": {"cancellation": trace(2, [0, 1], cancel={1: 3}, handler_ms=[8])},
    "async_batcher": {"never-late": WAITS_TWICE, "cancellation": GIVES_UP},
    "batched": PERIODIC,
    "opentelemetry": {
        "never-early": trace(2, [5]),
        "after-close": trace(2, [3], leave_at=1),
        "backlog": BEHIND_A_HANDLER,
    },
    "batched_threaded": {"shutdown": STOPS, "fifo": trace(4, [0, 1, 2, 3]), **PERIODIC},
    "service_streamer": {
        "shutdown": trace(1, [1, 2], handler_ms=[8], leave_at=4),
        "never-early": trace(3, [5, 12]),
        "never-late": WAITS_TWICE,
        "handler-error": trace(1, [1, 3], fail={0: "raises"}),
        "result-count": trace(2, [1, 2], fail={0: "too few"}),
    },
    "pubsub": {
        "never-early": trace(3, [0, 1, 2]),
        "handler-error": trace(1, [0, 3], fail={0: "raises"}),
        "result-count": trace(1, [0, 3], fail={0: "too few"}),
    },
    "mlserver": {"cancellation": GIVES_UP},
    "bentoml": {"never-early": trace(2, [0]), "after-close": trace(2, [0, 3], leave_at=1)},
    "litserve": {"shutdown": STOPS, "never-early": trace(2, [5]), "backlog": BEHIND_A_HANDLER},
}

_POLLS = "the delay is a sleep of 1 ms, which is within the real clock's noise"
NOT_ON_THE_REAL_CLOCK = {
    "service_streamer": {
        "full-batch": _POLLS,
        "own-result": "it takes a pre-emption between two lines, which the GIL hides",
    },
    "bentoml": {"full-batch": _POLLS, "backlog": _POLLS},
}


def gist(run):
    rules = {violation.partition(":")[0] for violation in run.violations}
    return rules, [ids for _, ids in run.batches], run.outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("adapter", choices=TRACES)
    parser.add_argument("rule", nargs="?", help="by default, all from which it differs")
    arguments = parser.parse_args()
    traces, hidden = TRACES[arguments.adapter], NOT_ON_THE_REAL_CLOCK.get(arguments.adapter, {})
    rules = [*traces, *hidden]
    if arguments.rule not in (None, *rules):
        parser.error(f"{arguments.adapter} differs only from {', '.join(rules)}")
    adapter = importlib.import_module(f"{arguments.adapter}_adapter").adapter
    unconfirmed = []
    for rule in [arguments.rule] if arguments.rule else rules:
        if rule in hidden:
            print(f"== {rule}: not tried, since {hidden[rule]}\n")
            continue
        real = run_batcher(adapter, **traces[rule], real_time=True)
        virtual = run_batcher(adapter, **traces[rule], isolated=True)
        print(f"== {rule}\n{real}\n", flush=True)
        if not real.violations or gist(real) != gist(virtual):
            print(f"But in virtual time:\n{virtual}\n")
            unconfirmed.append(rule)
    if unconfirmed:
        sys.exit(f"not confirmed: {', '.join(unconfirmed)}")


if __name__ == "__main__":
    main()
