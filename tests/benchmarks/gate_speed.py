"""Time whole gate runs beside the state machine test that a user would write instead.

    python tests/benchmarks/gate_speed.py [ROUNDS]

The rows for Node.js need `npm install`.
The commands take turns, after one round that warms the bytecode. Figures are medians.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
EXAMPLES = TESTS.parent / "docs" / "examples"

STATE_MACHINE = """
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from batching_reference import BatchScheduler, FakeClock

class Machine(RuleBasedStateMachine):
    @initialize(size=st.integers(1, 8), wait=st.integers(0, 50))
    def build(self, size, wait):
        self.clock = FakeClock()
        self.tested, self.model = (BatchScheduler(size, wait, self.clock) for _ in range(2))

    @rule(request_id=st.integers())
    def add(self, request_id):
        assert self.tested.add(request_id) == self.model.add(request_id)

    @rule(ms=st.integers(0, 60))
    def advance(self, ms):
        self.clock.advance(ms)

    @rule()
    def flush_due(self):
        assert self.tested.flush_due() == self.model.flush_due()

    @rule()
    def flush_all(self):
        assert self.tested.flush_all() == self.model.flush_all()

TestMachine = Machine.TestCase
"""

NODE = shlex.join(["node", str(EXAMPLES / "javascript" / "adapter.js")])
# name: (arguments, expected status, what to compare it with)
RUNS = {
    "state machine": (["test_machine.py"], 0, "state machine"),
    "scheduler gate": (["--batching-impl=batching_reference:BatchScheduler"], 0, "state machine"),
    "failing gate": ([f"--batching-impl={EXAMPLES}/scheduler.py:StaleTimer"], 1, "scheduler gate"),
    "Node.js scheduler": (
        [f"--batching-cmd={NODE}", "--deselect=batching-sim::"],
        0,
        "scheduler gate",
    ),
    "step-by-step simulator": (
        ["--batching-sim=batching_conformance._contracts.simulator.model:simulate"],
        0,
        "state machine",
    ),
    "asyncio batcher": (
        [f"--batching-async={EXAMPLES}/adapters/reference_adapter.py:adapter"],
        0,
        "state machine",
    ),
    "with budget and keys": (
        ["--batching-async=corpus.async_batchers.reference:budget_and_keys"],
        0,
        "asyncio batcher",
    ),
    "Node.js batcher": ([f"--batching-node={EXAMPLES}/node/adapter.mjs"], 0, "asyncio batcher"),
    "threaded batcher": (
        ["--batching-threaded=corpus.threaded_batchers.valid_designs:ConditionAndWorker"],
        0,
        "state machine",
    ),
    "engine": (["--batching-engine=batching_reference:ContinuousBatcher"], 0, "state machine"),
}


def measure(folder, arguments, expected_status):
    """Wall time, CPU time of all processes, and the peak memory in MB of the largest."""
    only = [] if arguments[0].endswith(".py") else ["--batching-only"]
    command = [sys.executable, "-m", "pytest", *only, *arguments]
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONDONTWRITEBYTECODE", "CI")
    }
    environment["PYTHONPATH"] = str(TESTS)
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected_status:
        sys.exit(f"{shlex.join(command)} ended with status {process.returncode}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes


def import_share():
    """Importing the plugin, as a share of importing pytest."""
    command = [sys.executable, "-X", "importtime", "-c", "import pytest, pytest_batching.plugin"]
    rows = (
        line.split("|")
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    )
    micros = {name.strip(): total for _, total, name in rows}
    return int(micros["pytest_batching.plugin"]) / int(micros["pytest"])


def main():
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 9
    has_node = shutil.which("node") and (TESTS.parent / "node_modules").exists()
    runs = {name: run for name, run in RUNS.items() if "Node" not in name or has_node}
    samples = {name: [] for name in runs}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_machine.py").write_text(STATE_MACHINE)
        for _ in range(rounds + 1):
            for name, (arguments, status, _) in runs.items():
                samples[name].append(measure(folder, arguments, status))
        thorough = [*RUNS["scheduler gate"][0], "--batching-effort=thorough"]
        seconds, _, megabytes = measure(folder, thorough, 0)
    medians = {
        name: [statistics.median(column) for column in zip(*taken[1:], strict=True)]
        for name, taken in samples.items()
    }
    for name, (_, _, base) in runs.items():
        (wall, cpu, memory), (base_wall, base_cpu, _) = medians[name], medians[base]
        ratios = f"{wall / base_wall:.2f} x the {base}, and {cpu / base_cpu:.2f} x its CPU"
        print(f"{name:24}{wall:5.2f} s {memory:4.0f} MB  {ratios}")
    print(f"{'thorough, once':24}{seconds:5.1f} s {megabytes:4.0f} MB")
    share = statistics.median(import_share() for _ in range(rounds))
    print(f"importing the plugin: {share:.1%} of importing pytest")


if __name__ == "__main__":
    main()
