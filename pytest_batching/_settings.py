"""The options of a run, checked once."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from batching_conformance._api import Arrival, RunSettings, check_destination, discard_report


@dataclass(frozen=True)
class Settings:
    run: RunSettings
    reports: list[Path]


def read_settings(config: pytest.Config) -> Settings:
    option, folder = config.option, config.invocation_params.dir
    timeout = RunSettings.timeout if option.batching_timeout is None else option.batching_timeout
    if not 0 < timeout < math.inf:
        raise pytest.UsageError(f"--batching-timeout={timeout:g}: give a number of seconds above 0")
    run = RunSettings(
        effort=option.batching_effort or RunSettings.effort,
        seed=option.batching_seed or 0,
        timeout=timeout,
        tolerance_ms=_read_tolerance(config),
        in_process=bool(option.batching_in_process or config.getoption("usepdb", False)),
        traffic=()
        if option.batching_trace is None
        else _read_traffic(folder, option.batching_trace),
    )
    return Settings(run, [_destination(folder, file) for file in option.batching_report or ()])


def discard_old_reports(folder: Path, options: Any) -> None:
    """If this run ends early, an earlier verdict must not pass for its own."""
    replayed = options.batching_replay and os.path.realpath(
        path_in(folder, options.batching_replay)
    )
    for file in options.batching_report or ():
        if os.path.realpath(path_in(folder, file)) != replayed:
            discard_report(path_in(folder, file))


def path_in(folder: Path, file: str) -> Path:
    return folder / os.path.expanduser(file)


def _read_tolerance(config: pytest.Config) -> float | None:
    text, origin = config.option.batching_tolerance, "--batching-tolerance="
    if text is None:
        text, origin = config.getini("batching_tolerance"), "batching_tolerance = "
        if text in ("", None):
            return None
    try:
        tolerance_ms = float(text)
    except ValueError:
        tolerance_ms = math.nan
    if not 0 <= tolerance_ms < math.inf:
        raise pytest.UsageError(f"{origin}{text}: give a number of milliseconds, 0 or more")
    return tolerance_ms


def _destination(folder: Path, file: str) -> Path:
    try:
        check_destination(path_in(folder, file))
    except ValueError as error:
        raise pytest.UsageError(f"--batching-report={file}: {error}") from None
    return path_in(folder, file)


def _read_traffic(folder: Path, file: str) -> list[Arrival]:
    from batching_reference import TraceError, read_trace

    try:
        trace = read_trace(path_in(folder, file))
    except TraceError as error:
        message = f"--batching-trace: {error}"
        if " --" in str(error):
            message += (
                " (that is an option of batching-sim, whose --requests-csv writes a plain trace)"
            )
        raise pytest.UsageError(message) from None
    # Simulators are judged on arrivals of 0 or more.
    origin = min(0, min(trace.arrival_times))
    seconds = [at - origin for at in trace.arrival_times]
    prompts = getattr(trace, "prompt_tokens", None) or [1] * len(seconds)
    return sorted(map(Arrival, seconds, trace.num_tokens, prompts), key=lambda one: one.seconds)
