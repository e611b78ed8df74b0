"""Run the gate on the corpus, and say how much it catches and how well it names the cause.

python tests/benchmarks/detection.py [--contract NAME] [--match TEXT] [--follow-up]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))

from batching_conformance._registry import KINDS  # noqa: E402
from corpus.index import FOLDERS, members  # noqa: E402
from rule_tables import contract_of  # noqa: E402


class Result(NamedTuple):
    status: int
    report: dict
    lines: int
    seconds: float


def pytest_in(folder, *args):
    environment = {**os.environ, "COLUMNS": "80"}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS), os.getenv("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *args]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def gate(member, *args):
    optional = {rule.id for rule in contract_of(member.contract).rules if rule.is_optional}
    args += tuple(f"--batching-require={rule}" for rule in member.breaks if rule in optional)
    with tempfile.TemporaryDirectory() as folder:
        flag, started = KINDS[member.contract].flag, time.perf_counter()
        run = pytest_in(folder, f"{flag}={member.target}", "--batching-report=r.json", *args)
        seconds, file = time.perf_counter() - started, Path(folder, "r.json")
        report = json.loads(file.read_text())["implementations"][0] if file.exists() else {}
    return Result(run.returncode, report, run.stdout.count("\n"), seconds)


def follow_up(member, result):
    """What is left when a user accepts the first finding."""
    failure = result.report["failures"][0]
    accepting = gate(member, f"--batching-xfail={failure['rule']}")
    if accepting.status == 1:
        rest = accepting.report["broken_rules"] or accepting.report["errors"]
        yield f"accepting {failure['rule']} leaves {rest}"


def examine(member, options):
    result = gate(member)
    named, problems = result.report.get("broken_rules", []), []
    if not member.breaks and result.status:
        problems.append(f"FALSE ALARM {named or result.report.get('errors')}")
    elif member.breaks and not result.status:
        problems.append("MISSED")
    elif member.breaks and not set(named[:1]) & set(member.breaks):
        problems.append(f"named {named or result.report.get('errors')}, labelled {member.breaks}")
    if options.follow_up and member.breaks and named:
        problems += follow_up(member, result)
    if result.seconds > options.slow:
        problems.append(f"took {result.seconds:.1f} s")
    for problem in problems:
        print(f"  {member.target}: {problem}", flush=True)
    return member, result, problems


def summarise(contract, examined):
    faulty = [(member, result) for member, result, _ in examined if member.breaks]
    valid = [result for member, result, _ in examined if not member.breaks]
    caught = [(member, result) for member, result in faulty if result.status]
    print(f"{contract}: caught {len(caught)} of {len(faulty)} faulty; ", end="")
    print(f"false alarms on {sum(bool(result.status) for result in valid)} of {len(valid)} valid")
    if valid:
        print(f"  median passing run: {statistics.median(r.seconds for r in valid):.2f} s")
    if not caught:
        return
    named = [(member, result.report.get("broken_rules", [])) for member, result in caught]
    right = sum(bool(set(rules[:1]) & set(member.breaks)) for member, rules in named)
    seconds = [result.seconds for _, result in caught]
    print(f"  right rule first: {right} ({right / len(caught):.0%})")
    single = sum(len(rules) == 1 for _, rules in named)
    print(f"  exactly one rule named: {single} ({single / len(caught):.0%})")
    print(f"  median lines of output: {statistics.median(r.lines for _, r in caught):g}")
    print(f"  failing run: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--contract", choices=FOLDERS, action="append")
    parser.add_argument("--match", nargs="+", default=[""], help="only names with such a text")
    parser.add_argument("--follow-up", action="store_true", help="also accept the first finding")
    parser.add_argument("--slow", type=float, default=30, help="name runs that take longer")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for contract in options.contract or FOLDERS:
        chosen = [m for m in members(contract) if any(text in m.name for text in options.match)]
        with ThreadPoolExecutor(options.jobs) as pool:
            summarise(contract, list(pool.map(lambda member: examine(member, options), chosen)))


if __name__ == "__main__":
    main()
