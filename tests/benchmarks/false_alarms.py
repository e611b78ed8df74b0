"""Run the gate on every valid implementation in the corpus, seed after seed.

    python tests/benchmarks/false_alarms.py [FIRST_SEED] [SEEDS] [PYTEST OPTIONS]

The exhaustive check is left out, since no seed changes it.
"""

import json
import sys
import tempfile
from pathlib import Path

from detection import KINDS, members, pytest_in


def main(first="1", seeds="20", *options):
    valid = [member for member in members(faulty=False) if not member.misjudged]
    flags = [f"{KINDS[member.contract].flag}={member.target}" for member in valid]
    alarms = 0
    for seed in range(int(first), int(first) + int(seeds)):
        with tempfile.TemporaryDirectory() as folder:
            settings = "-k", "not exhaustive", f"--batching-seed={seed}", "--batching-report=r.json"
            pytest_in(folder, *flags, *settings, *options)
            report = json.loads(Path(folder, "r.json").read_text())["implementations"]
        failed = [one for one in report if one["verdict"] == "fails"]
        print(f"seed {seed}: {len(failed)} false alarms on {len(report)}", flush=True)
        for one in failed:
            print(f"  {one['name']}: {one['broken_rules'] or one['errors']}", flush=True)
        alarms += len(failed)
    return bool(alarms)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
