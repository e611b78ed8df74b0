"""Check that a declaration hides no fault: for each timer, sabotaged copies of a package are red.

Each copy has one edit. Gated through the package's own adapter, it must break the rule in `BREAKS`.
"""

import os
import shutil
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from table import design_of, gate

SITE_PACKAGES = Path(sysconfig.get_path("purelib"))

BREAKS = {
    "timer removed": "no-stall",
    "wait doubled": "never-late",
    "wait added": "full-batch",
    "batching off": "batches-form",
}
# For each adapter, the file to edit. For each edit, the old text and the new.
FILES = {
    "aiomisc": "aiomisc/aggregate.py",
    "async_batcher": "async_batcher/batcher.py",
    "opentelemetry": "opentelemetry/sdk/_shared_internal/__init__.py",
    "pubsub": "google/cloud/pubsub_v1/publisher/client.py",
    "aiodataloader": "aiodataloader/__init__.py",
}
EDITS = {
    "aiomisc": {
        "timer removed": ("first_call_at + self._leeway - self.loop.time()", "None"),
        "wait doubled": ("= leeway_ms / 1000", "= leeway_ms / 500"),
        "batching off": ("self.count == self.max_count", "True"),
    },
    "async_batcher": {
        "timer removed": ("timeout=self.max_queue_time", "timeout=None"),
        "wait doubled": (
            "self.max_queue_time = max_queue_time",
            "self.max_queue_time = 2 * max_queue_time",
        ),
        "batching off": ("while True:", "while False:"),
    },
    "opentelemetry": {
        "timer removed": ("self._schedule_delay or None", "None"),
        "wait doubled": ("schedule_delay_millis / 1e3", "schedule_delay_millis / 500"),
        "batching off": ("_size = max_export_batch_size", "_size = 1"),
    },
    "pubsub": {
        "timer removed": ("if not self._commit_thread and", "if False and"),
        "wait doubled": ("time.sleep(self.batch", "time.sleep(2 * self.batch"),
        "batching off": ("(*batch_settings)", "(*batch_settings)._replace(max_messages=1)"),
    },
    # It has no timer, so it waits for a full batch, and then for a millisecond.
    "aiodataloader": {
        "timer removed": ("len(self._queue) == 1", "len(self._queue) == self.max_batch_size"),
        "wait added": ("loop.call_soon(", "loop.call_later(0.001, "),
        "batching off": ("batch: bool = True", "batch: bool = False"),
    },
}


def is_caught(name, sabotage):
    file, (old, new) = Path(FILES[name]), EDITS[name][sabotage]
    source = (SITE_PACKAGES / file).read_text("utf-8")
    if source.count(old) != 1:
        sys.exit(f"{file} does not have {old!r} just once")
    with tempfile.TemporaryDirectory() as folder:
        package = file.parts[0]
        shutil.copytree(SITE_PACKAGES / package, Path(folder, package))
        Path(folder, file).write_text(source.replace(old, new), "utf-8")
        report = gate(name, "--batching-effort=quick", PYTHONPATH=folder)
    print(f"{name} ({design_of(report)}), {sabotage}: {report['broken_rules']}", flush=True)
    return BREAKS[sabotage] in report["broken_rules"]


def main():
    copies = [(name, sabotage) for name in EDITS for sabotage in EDITS[name]]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = {copy: pool.submit(is_caught, *copy) for copy in copies}
    missed = [copy for copy, check in checks.items() if not check.result()]
    if missed:
        sys.exit(f"the gate missed: {missed}")


if __name__ == "__main__":
    main()
