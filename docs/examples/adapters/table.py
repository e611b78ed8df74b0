"""Gate the published batchers, and write their table into docs/asyncio.md.

With --check, fail if the table there is out of date.
"""

import json
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "asyncio.md"
PACKAGES = ("aiomisc", "streamz", "async-batcher", "batched")
SEARCHES = ("exhaustive", "differential")


def gate(package, accepted):
    adapter = HERE / f"{package.replace('-', '_')}_adapter.py"
    options = [f"--batching-async={adapter}:adapter", "--batching-report=report.json"]
    options += [f"--batching-xfail={rule}" for rule in accepted]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True)
        return json.loads(Path(folder, "report.json").read_text())["implementations"][0]


def column(package):
    """One difference can hide another, so accept those found until the rest holds."""
    accepted = []
    while (report := gate(package, accepted))["verdict"] == "fails":
        if set(report["broken_rules"]) <= set(accepted):
            sys.exit(f"{package}: {report['errors']}")
        accepted += report["broken_rules"]
    cells = {rule: "holds" for rule in report["checks"] if rule not in SEARCHES}
    return (
        cells
        | dict.fromkeys(accepted, "**differs**")
        | dict.fromkeys(report["not_applicable"], "n/a")
    )


def main():
    columns = {f"{package} {version(package)}": column(package) for package in PACKAGES}
    rules = next(iter(columns.values()))
    rows = [["Rule", *columns], ["---"] * (len(columns) + 1)]
    rows += [[f"`{rule}`", *(cells[rule] for cells in columns.values())] for rule in rules]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    old = PAGE.read_text(encoding="utf-8")
    new = re.sub(r"(?<=<!-- table -->\n).*?(?=<!-- end -->)", table, old, flags=re.DOTALL)
    print(table)
    if "--check" not in sys.argv:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit(f"{PAGE.name} is out of date; run this without --check")


if __name__ == "__main__":
    main()
