"""Gate the published batchers, and write their tables into docs/published-batchers.md.

The servers conflict with the libraries, so each group needs an environment of its own.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from real_clock import NOT_ON_THE_REAL_CLOCK, TRACES

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "published-batchers.md"
SEARCHES = ("exhaustive", "differential", "races")

# For each table, its columns: the adapter's name, its distribution and its kind.
TABLES = {
    "asyncio": [
        ("aiomisc", "aiomisc", "async"),
        ("streamz", "streamz", "async"),
        ("async_batcher", "async-batcher", "async"),
        ("batched", "batched", "async"),
    ],
    "threads": [
        ("opentelemetry", "opentelemetry-sdk", "threaded"),
        ("batched_threaded", "batched", "threaded"),
        ("service_streamer", "service-streamer", "threaded"),
        ("pubsub", "google-cloud-pubsub", "threaded"),
    ],
    "servers": [
        ("mlserver", "mlserver", "async"),
        ("bentoml", "bentoml", "async"),
        ("litserve", "litserve", "threaded"),
    ],
}
GROUPS = {"batchers": ["asyncio", "threads"], "servers": ["servers"]}
# For all the others, the quick effort gives the same column as the default one.
NEED_DEFAULT_EFFORT = {"bentoml", "pubsub", "service_streamer"}


def gate(name, kind, effort):
    command = [
        *(sys.executable, "-m", "pytest", "-p", "pytest_batching.plugin", "--batching-only"),
        f"--batching-{kind}={HERE / name}_adapter.py:adapter",
        f"--batching-effort={effort}",
        "--batching-require=all",
        "--batching-report=report.json",
    ]
    # Some of these packages bring pytest plugins of their own.
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if run.returncode not in (0, 1):
            sys.exit(f"{name}: pytest could not run the gate\n{run.stdout}{run.stderr}")
        [report] = json.loads(Path(folder, "report.json").read_text("utf-8"))["implementations"]
    if report["errors"]:
        sys.exit("\n".join([f"{name}: the gate came to no verdict", *report["errors"]]))
    return report


def cell(report, rule):
    if rule in report["broken_rules"]:
        return "**differs**"
    if rule in report["not_applicable"]:
        return "n/a"
    if report["checks"][rule] == "not run":
        return "blocked"
    # An item also fails for another rule's fault, and then it did not see all of its own cases.
    is_whole = report["checks"][rule] == "passed" and rule not in report["limited_by"]
    return "holds" if is_whole else "holds in part"


def gate_all(columns, is_quick):
    def gate_one(column):
        name, _, kind = column
        return gate(name, kind, "quick" if is_quick and name not in NEED_DEFAULT_EFFORT else "gate")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(gate_one, columns))


def disputes(columns, reports):
    for (name, _, _), report in zip(columns, reports, strict=True):
        listed = {*TRACES.get(name, ()), *NOT_ON_THE_REAL_CLOCK.get(name, ())}
        for rule in sorted(listed.symmetric_difference(report["broken_rules"])):
            yield f"the gate and real_clock.py disagree on whether {name} differs from {rule}"


def table(columns, reports):
    # The report with the most checks has them in the gate's order.
    fullest = max(reports, key=lambda report: len(report["checks"]))
    rules = [
        rule for rule in [*fullest["checks"], *fullest["not_applicable"]] if rule not in SEARCHES
    ]
    rows = [["Rule", *(f"{package} {version(package)}" for _, package, _ in columns)]]
    rows += [["---"] * len(rows[0])]
    rows += [[f"`{rule}`", *(cell(report, rule) for report in reports)] for rule in rules]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS, help="the dependency group that is installed")
    parser.add_argument("--check", action="store_true", help="gate quickly, and write nothing")
    arguments = parser.parse_args()
    problems = []
    for name in GROUPS[arguments.group]:
        reports = gate_all(TABLES[name], is_quick=arguments.check)
        problems += disputes(TABLES[name], reports)
        rows = table(TABLES[name], reports)
        print(rows, flush=True)
        old = PAGE.read_text(encoding="utf-8")
        written = re.search(rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", old)
        if not arguments.check:
            PAGE.write_text(old[: written.start()] + rows + old[written.end() :], encoding="utf-8")
        elif rows != written[0]:
            problems.append(f"the {name} table in {PAGE.name} is stale; run this without --check")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
