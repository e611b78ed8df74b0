"""Check the table in docs/published-batchers.md against the gate.

It gates each package whose version in the table is installed, and compares the design and the
verdict with its row.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "published-batchers.md"
ROW = re.compile(
    r"^\| \[(?P<release>\S+ \S+)\]\(examples/adapters/(?P<name>\w+)_adapter\.(?:py|mjs)\)[^|]*"
    r"\| (?P<design>[^|]*) \| (?P<verdict>[^|]*) \|",
    re.MULTILINE,
)


class Row(NamedTuple):
    release: str
    name: str
    design: str
    verdict: str

    @property
    def broken_rules(self):
        return set(re.findall(r"`(.+?)`", self.verdict))


def read_rows():
    return [Row(**match.groupdict()) for match in ROW.finditer(PAGE.read_text("utf-8"))]


def gate(name, *options, **variables):
    """Gate an adapter in a process of its own, and return its entry in the JSON report."""
    adapter = HERE / f"{name}_adapter.py"
    if not adapter.exists():
        flag = f"--batching-node={adapter.with_suffix('.mjs')}"
    elif "@asynccontextmanager" in adapter.read_text("utf-8"):
        flag = f"--batching-async={adapter}:adapter"
    else:
        flag = f"--batching-threaded={adapter}:adapter"
    command = [sys.executable, "-m", "pytest", "-p", "pytest_batching.plugin", "--batching-only"]
    command += [flag, "--batching-report=report.json", *options]
    # Some of these packages bring pytest plugins of their own.
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if run.returncode not in (0, 1):
            sys.exit(f"{name}: pytest could not run the gate\n{run.stdout}{run.stderr}")
        [report] = json.loads(Path(folder, "report.json").read_text("utf-8"))["implementations"]
    if report["errors"]:
        sys.exit("\n".join([f"{name}: the gate came to no verdict", *report["errors"]]))
    return report


def design_of(report):
    declared = report.get("declared") or {}
    words = [declared.get("timer", "oldest")]
    if declared.get("tolerance_ms", 0) >= 1:
        words[0] += f" ± {declared['tolerance_ms']:g} ms"
    if declared.get("full_batch_waits"):
        words.append("full batch waits")
    if declared.get("weights"):
        words.append("budget")
    if declared.get("keys"):
        words.append("keys")
    return ", ".join(words)


def check(row, effort):
    """Print what the gate says, as the table would, and return whether the table agrees."""
    report = gate(row.name, f"--batching-effort={effort}")
    design, broken_rules = design_of(report), report["broken_rules"]
    verdict = ", ".join(f"`{rule}`" for rule in broken_rules) or "conforms"
    print(f"{row.name}: | {design} | {verdict} |", flush=True)
    return design == row.design and set(broken_rules) == row.broken_rules


def installed_releases():
    for one in distributions():
        yield f"{one.name.replace('_', '-')} {one.version}"
    modules = PAGE.parents[1] / "node_modules"
    for file in [*modules.glob("*/package.json"), *modules.glob("@*/*/package.json")]:
        yield "{name} {version}".format_map(json.loads(file.read_bytes()))


def main():
    installed = set(installed_releases())
    rows = {row.name: row for row in read_rows() if row.release in installed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapters", nargs="*", help=f"by default, all of: {', '.join(rows)}")
    parser.add_argument("--effort", default="gate", help="as --batching-effort")
    arguments = parser.parse_args()
    names = arguments.adapters or list(rows)
    if not names or not rows.keys() >= set(names):
        parser.error(f"the table's packages that are installed are: {', '.join(rows) or 'none'}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = {name: pool.submit(check, rows[name], arguments.effort) for name in names}
    stale = [name for name, agrees in checks.items() if not agrees.result()]
    if stale:
        sys.exit(f"{PAGE.name} says something else of: {', '.join(stale)}")


if __name__ == "__main__":
    main()
