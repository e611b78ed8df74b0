"""What the table and the plot say in words."""

from collections.abc import Iterable, Iterator

from batching_reference._sim.cli.findings import Findings
from batching_reference._sim.planning.configuration import BLOCK_TOKENS, MAX_RATE, Configuration
from batching_reference._sim.planning.fit import Fit
from batching_reference._sim.planning.forecast import Forecast
from batching_reference._sim.planning.search import MIN_SEARCHED_RATE
from batching_reference._sim.planning.traffic import Traffic
from batching_reference._sim.traces.errors import quote
from batching_reference._sim.traces.model import Trace

_UNIX_TIME_IN_2001 = 1e9
_UNIT_NAMES = {
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
    "date": "dates",
}
# A fit whose error is a larger share than this of the recorded mean has missed something.
_POOR_FIT = 0.1
# So many times lighter or heavier than the recording, a run says that its costs are a guess.
_FAR_LOAD = 3


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def describe_requests(name: str, trace: Trace) -> str:
    """Return what the file turned out to be."""
    return f"{name}: {count(len(trace.num_tokens), 'request')}, {trace.format} format."


def describe_columns(trace: Trace, configuration: Configuration) -> Iterator[str]:
    """Yield how the file was understood."""
    if trace.failed_rows:
        mark = "" if trace.format in ("AIPerf", "GuideLLM") else " (0 tokens)"
        yield f"Left out {count(len(trace.failed_rows), 'failed request')}{mark}."
    times = quote(trace.time_column)
    if trace.client_wait_column:
        times += f" minus {quote(trace.client_wait_column)}"
    origin = "0" if trace.origin == "zero" else "the first"
    yield f"Arrivals: {times}, {_UNIT_NAMES[trace.time_unit]}, counted from {origin}."
    tokens = f"Output tokens: {quote(trace.tokens_column)}."
    if configuration.models_engine and trace.prompt_column:
        tokens += f" Prompt tokens: {quote(trace.prompt_column)}."
    yield tokens
    if min(trace.arrival_times) >= _UNIX_TIME_IN_2001:
        yield "These look like Unix times: see --origin first, and --time-unit."


def describe_server(configuration: Configuration) -> Iterator[str]:
    """Yield the settings that all runs share."""
    terms = [f"{configuration.time_per_token:g} s"]
    if configuration.prefill_time_per_token:
        terms.append(f"{configuration.prefill_time_per_token:g} s a prompt token")
    if configuration.context_time_per_token:
        terms.append(f"{configuration.context_time_per_token:g} s a context token")
    step = f"A step takes {' + '.join(terms)}."
    if configuration.max_wait_ms is not None:
        step += f" A static batch waits up to {configuration.max_wait_ms:g} ms to fill."
    yield step
    limits = []
    if configuration.max_step_tokens:
        limits.append(f"A step computes up to {count(configuration.max_step_tokens, 'token')}.")
    if configuration.kv_tokens:
        tokens = configuration.kv_tokens - configuration.kv_tokens % BLOCK_TOKENS
        limits.append(f"A replica's KV cache holds {tokens} tokens.")
    if limits:
        yield " ".join(limits)


def describe_omissions(configuration: Configuration) -> str:
    """Return what makes the figures too good, if anything."""
    if not configuration.models_engine:
        return "Prompts and memory were left out, so real times can be far longer: see --fit."
    omitted = {
        "prompt time": configuration.prefill_time_per_token,
        "context time": configuration.context_time_per_token,
        "a limit on memory": configuration.kv_tokens,
    }
    names = [name for name, value in omitted.items() if value is None]
    return f"Left out: {', '.join(names)}." if names else ""


def describe_answer(findings: Findings) -> str:
    """Return the result of the search, if there was one."""
    if findings.searched is None:
        return ""
    targets = " and ".join(f"{name} <= {limit:g} s" for name, limit in findings.targets.items())
    value = getattr(findings.runs[0].configuration, findings.searched)
    if findings.searched == "rate":
        if findings.found_nothing:
            return f"No rate down to {MIN_SEARCHED_RATE:g} meets {targets}."
        if value == MAX_RATE:
            return f"Even a rate of {value:.0f} meets {targets}: the trace is too short to tell."
        return f"The highest rate that meets {targets} is {value:g}{_pace(findings)}."
    what = "max batch size" if findings.searched == "max_batch_size" else "number of replicas"
    if findings.found_nothing:
        return f"No {what} meets {targets}. Beyond {value}, nothing changes."
    return f"The smallest {what} that meets {targets} is {value}."


def _pace(findings: Findings) -> str:
    times = findings.trace.arrival_times
    seconds = (max(times) - min(times)) / findings.runs[0].configuration.rate
    return f" ({(len(times) - 1) / seconds:.4g} requests a second)" if seconds else ""


def traffic_warnings(traffic: Traffic, configuration: Configuration) -> Iterator[str]:
    """Yield what makes the engine model's traffic lighter than the real one."""
    if configuration.models_engine and traffic.trace.prompt_tokens is None:
        yield (
            "the trace has no prompt lengths, so each prompt was taken as 1 token; "
            "name their column with --prompt-column"
        )
    if traffic.never_fit:
        yield f"left out {count(traffic.never_fit, 'request')} that can never fit the KV cache"


def fit_warnings(fit: Fit, *, guessed_replicas: bool) -> Iterator[str]:
    """Yield the reasons to doubt a fit."""
    if guessed_replicas:
        yield (
            f"the recording was taken to come from {count(fit.configuration.replicas, 'replica')}; "
            "say how many it came from with --fit-replicas"
        )
    if fit.latency.rms_error > _POOR_FIT * fit.latency.recorded_mean:
        yield (
            "the fit is poor; check that --max-batch-size, --max-step-tokens and --kv-tokens are "
            "those of the recorded server"
        )
    elif abs(fit.ttft.simulated_mean - fit.ttft.recorded_mean) > _POOR_FIT * fit.ttft.recorded_mean:
        yield (
            f"the fit gives a mean TTFT of {fit.ttft.simulated_mean:.3g} s where the recording has "
            f"{fit.ttft.recorded_mean:.3g} s, so do not plan with its TTFT; the model has no "
            "delay outside the steps, such as a network's"
        )


def load_warnings(fit: Fit, runs: Iterable[Forecast]) -> Iterator[str]:
    """Yield a warning if a run's load is far from the one that the costs were fitted at."""
    for size in filter(None, (run.mean_batch_size for run in runs)):
        if not fit.mean_batch_size / _FAR_LOAD <= size <= fit.mean_batch_size * _FAR_LOAD:
            yield (
                f"the mean batch size is {size:.1f} here and was {fit.mean_batch_size:.1f} in the "
                "recording, so the step costs may be far off; record a run nearer this load"
            )
            return
