"""Check that a declaration hides no fault: for each timer, sabotaged copies of a package are red.

Each copy has one edit. It is gated through the package's own adapter, with the rules that the
package itself breaks as known failures.
"""

import os
import shutil
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from table import gate, read_rows

SITE_PACKAGES = Path(sysconfig.get_path("purelib"))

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


def is_caught(row, sabotage):
    file, (old, new) = Path(FILES[row.name]), EDITS[row.name][sabotage]
    source = (SITE_PACKAGES / file).read_text("utf-8")
    if source.count(old) != 1:
        sys.exit(f"{file} does not have {old!r} just once")
    known_failures = [f"--batching-xfail={rule}" for rule in row.broken_rules]
    with tempfile.TemporaryDirectory() as folder:
        package = file.parts[0]
        shutil.copytree(SITE_PACKAGES / package, Path(folder, package))
        Path(folder, file).write_text(source.replace(old, new), "utf-8")
        report = gate(row.name, "--batching-effort=quick", *known_failures, PYTHONPATH=folder)
    new_faults = [rule for rule in report["broken_rules"] if rule not in row.broken_rules]
    print(f"{row.name} ({row.design}), {sabotage}: {', '.join(new_faults) or 'MISSED'}", flush=True)
    return bool(new_faults)


def main():
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = {row.name: row for row in read_rows()}
        checks = [
            pool.submit(is_caught, rows[name], sabotage)
            for name in EDITS
            for sabotage in EDITS[name]
        ]
    if not all(check.result() for check in checks):
        sys.exit("the gate missed a sabotaged copy")


if __name__ == "__main__":
    main()
