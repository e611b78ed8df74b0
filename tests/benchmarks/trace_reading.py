"""Time the whole ``batching-sim`` command on large CSV files, and weigh its memory.

    python tests/benchmarks/trace_reading.py [ROWS]

The yardstick is a bare ``csv.reader`` pass over the same file. Times are CPU time, the best of
interleaved rounds. It needs ``os.wait4``, so it does not run on Windows.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

ROUNDS = 5
REQUESTS_PER_SECOND = 5.5
COMMAND = [sys.executable, "-c", "from batching_reference._sim.cli import main; exit(main())"]
OPTIONS = ["--max-batch-size", "64", "--time-per-token", "0.025", "--json"]


def traffic(rows: int) -> Iterator[tuple[float, int]]:
    generator, now = random.Random(0), 0.0
    for _ in range(rows):
        now += generator.expovariate(REQUESTS_PER_SECOND)
        yield now, 1 + int(generator.expovariate(1 / 210))


def plain(rows: int) -> Iterator[str]:
    yield "arrival_time,num_tokens\n"
    yield from (f"{arrival:.6f},{tokens}\n" for arrival, tokens in traffic(rows))


def unsorted(rows: int) -> Iterator[str]:
    generator, span = random.Random(1), rows / REQUESTS_PER_SECOND
    yield "arrival_time,num_tokens\n"
    yield from (f"{generator.uniform(0, span):.6f},{tokens}\n" for _, tokens in traffic(rows))


def overloaded(rows: int) -> Iterator[str]:
    """Short rows make the yardstick fast, and every request has to wait for a slot."""
    yield "arrival_time,num_tokens\n"
    yield from (f"{arrival / 100:.2f},{tokens}\n" for arrival, tokens in traffic(rows))


def decimal_commas(rows: int) -> Iterator[str]:
    return (line.replace(",", ";").replace(".", ",") for line in plain(rows))


def azure(rows: int) -> Iterator[str]:
    yield "TIMESTAMP,ContextTokens,GeneratedTokens\r\n"
    for arrival, tokens in traffic(rows):
        moment = datetime(2024, 1, 31) + timedelta(seconds=arrival)
        yield f"{moment.isoformat(' ', 'microseconds')}0,{tokens * 5},{tokens}\r\n"


def bare_pass(path: Path) -> float:
    started = time.process_time()
    with path.open(newline="") as file:
        for _ in csv.reader(file):
            pass
    return time.process_time() - started


def whole_command(path: Path) -> tuple[float, float]:
    """Return CPU seconds and peak megabytes."""
    process = subprocess.Popen([*COMMAND, path, *OPTIONS], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"batching-sim failed on {path.name}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def measure(folder: str, shape: Callable[[int], Iterator[str]], rows: int) -> None:
    path = Path(folder, "trace.csv")
    with path.open("w", newline="") as file:
        file.writelines(shape(rows))
    rounds = [(bare_pass(path), *whole_command(path)) for _ in range(ROUNDS)]
    bare, command, megabytes = map(min, zip(*rounds, strict=True))
    print(
        f"{shape.__name__:<15}{rows:>10,}{bare:>11.2f} s{command:>8.2f} s"
        f"{command / bare:>7.1f}{megabytes:>7.0f} MB"
    )


def main(rows: int) -> None:
    print(f"{'file':<15}{'rows':>10}{'csv.reader':>13}{'command':>10}{'ratio':>7}{'memory':>10}")
    with tempfile.TemporaryDirectory() as folder:
        measure(folder, plain, 100)
        measure(folder, plain, rows // 4)
        for shape in (plain, overloaded, unsorted, decimal_commas, azure):
            measure(folder, shape, rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
