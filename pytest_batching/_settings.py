"""The options of a run, checked once."""

import math
from dataclasses import dataclass
from pathlib import Path

import pytest

from batching_conformance._engine.sampling import Traffic
from batching_conformance._reports.files import check_destination
from batching_conformance._reports.verdict import RunInfo


@dataclass(frozen=True)
class Settings:
    run: RunInfo
    timeout: float
    in_process: bool
    traffic: Traffic
    reports: list[Path]


def read_settings(config: pytest.Config) -> Settings:
    option, folder = config.option, config.invocation_params.dir
    timeout = 10.0 if option.batching_timeout is None else option.batching_timeout
    if not 0 < timeout < math.inf:
        raise pytest.UsageError(f"--batching-timeout={timeout:g}: give a number of seconds above 0")
    return Settings(
        RunInfo(option.batching_effort or "gate", option.batching_seed or 0),
        timeout,
        bool(option.batching_in_process or config.getoption("usepdb", False)),
        () if option.batching_trace is None else _read_traffic(folder, option.batching_trace),
        [_destination(folder, file) for file in option.batching_report or ()],
    )


def _destination(folder: Path, file: str) -> Path:
    path = folder / Path(file).expanduser()
    try:
        check_destination(path)
    except ValueError as error:
        raise pytest.UsageError(f"--batching-report={file}: {error}") from None
    return path


def _read_traffic(folder: Path, file: str) -> Traffic:
    from batching_reference import TraceError, read_trace

    try:
        trace = read_trace(folder / Path(file).expanduser())
    except TraceError as error:
        hint = " (that is an option of batching-sim, whose --requests-csv writes a plain trace)"
        raise pytest.UsageError(
            f"--batching-trace: {error}{hint * (' --' in str(error))}"
        ) from None
    # Simulators are judged on arrivals of 0 or more.
    origin = min(0, min(trace.arrival_times))
    arrivals = (at - origin for at in trace.arrival_times)
    return sorted(zip(arrivals, trace.num_tokens, strict=True), key=lambda request: request[0])
