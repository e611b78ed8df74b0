"""The options of a run, checked once."""

import math
import os
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import pytest

from batching_conformance._api import (
    EFFORTS,
    Arrival,
    RunSettings,
    check_destination,
    discard_report,
)


class Settings(NamedTuple):
    """How the gates run, which reports to write, and which one is replayed."""

    run: RunSettings
    reports: list[Path]
    replayed: Path | None


def read_settings(config: pytest.Config) -> Settings:
    option, folder = config.option, config.invocation_params.dir
    run = RunSettings(
        effort=_read_effort(option.batching_effort),
        seed=_read_seed(option.batching_seed),
        timeout=_read_timeout(option.batching_timeout),
        tolerance_ms=_read_tolerance(config),
        in_process=bool(option.batching_in_process or config.getoption("usepdb", False)),
        traffic=_read_traffic(folder, option.batching_trace),
    )
    reports = [_destination(folder, file) for file in option.batching_report or ()]
    return Settings(run, reports, _replayed(folder, option))


def discard_old_reports(folder: Path, options: Namespace) -> None:
    """If this run ends early, an earlier verdict must not pass for its own."""
    for file in options.batching_report or ():
        path = path_in(folder, file)
        if not is_same_file(path, _replayed(folder, options)):
            discard_report(path)


def is_same_file(path: Path, other: Path | None) -> bool:
    return other is not None and os.path.realpath(path) == os.path.realpath(other)


def path_in(folder: Path, file: str) -> Path:
    return folder / os.path.expanduser(file)


def _replayed(folder: Path, options: Namespace) -> Path | None:
    return path_in(folder, options.batching_replay) if options.batching_replay else None


def _read_effort(text: str | None) -> str:
    if text is not None and text not in EFFORTS:
        raise pytest.UsageError(f"--batching-effort={text}: choose from {', '.join(EFFORTS)}")
    return text or RunSettings.effort


def _read_seed(text: str | None) -> int:
    try:
        return RunSettings.seed if text is None else int(text)
    except ValueError:
        raise pytest.UsageError(f"--batching-seed={text}: give a whole number") from None


def _read_timeout(text: str | None) -> float:
    seconds = RunSettings.timeout if text is None else _number(text)
    if not 0 < seconds < math.inf:
        raise pytest.UsageError(f"--batching-timeout={text}: give a number of seconds above 0")
    return seconds


def _read_tolerance(config: pytest.Config) -> float | None:
    text, origin = config.option.batching_tolerance, "--batching-tolerance="
    if text is None:
        text, origin = config.getini("batching_tolerance"), "batching_tolerance = "
        if not text:
            return None
    if not 0 <= _number(text) < math.inf:
        raise pytest.UsageError(f"{origin}{text}: give a number of milliseconds, 0 or more")
    return _number(text)


def _number(text: str) -> float:
    """NaN for anything else, since that is outside every range."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _destination(folder: Path, file: str) -> Path:
    try:
        check_destination(path_in(folder, file))
    except ValueError as error:
        raise pytest.UsageError(f"--batching-report={file}: {error}") from None
    return path_in(folder, file)


def _read_traffic(folder: Path, file: str | None) -> list[Arrival]:
    if file is None:
        return []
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
    prompts = trace.prompt_tokens or [1] * len(seconds)
    return sorted(map(Arrival, seconds, trace.num_tokens, prompts), key=lambda one: one.seconds)
