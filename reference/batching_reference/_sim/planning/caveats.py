"""What a reader of a forecast should know. The text, the JSON and Python all get it from here."""

from collections.abc import Iterator

from batching_reference._sim.planning.traffic import Outcome, Traffic

# So many times lighter or heavier than the recording, a run says that its costs are a guess.
_FAR_LOAD = 3


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def notes_on(traffic: Traffic, outcome: Outcome) -> Iterator[str]:
    """Yield what the figures leave out, though the input is in order."""
    server = outcome.configuration
    if traffic.period > outcome.slot_seconds / len(traffic):  # Or the trace is a single burst.
        available = server.replicas * server.max_batch_size * traffic.period / server.rate
        if outcome.slot_seconds > 1.005 * available:
            yield (
                f"Max batch size {server.max_batch_size} cannot keep up: a longer trace would "
                "wait longer."
            )
    omitted = {
        "prompt time": server.prefill_time_per_token,
        "context time": server.context_time_per_token,
        "a limit on memory": server.kv_tokens,
    }
    if not server.models_engine:
        yield "Prompts and memory were left out, so real times can be far longer: see --fit."
    elif names := [name for name, value in omitted.items() if value is None]:
        yield f"Left out: {', '.join(names)}."


def warnings_on(traffic: Traffic, outcome: Outcome) -> Iterator[str]:
    """Yield what is amiss with the input, and may make the figures wrong."""
    yield from traffic.trace.warnings
    if outcome.configuration.models_engine and traffic.trace.prompt_tokens is None:
        yield (
            "the trace has no prompt lengths, so each prompt was taken as 1 token; "
            "name their column with --prompt-column"
        )
    if traffic.never_fit:
        yield (
            f"left out {count(traffic.never_fit, 'request')} that can never fit the KV cache, "
            "so no target counts as met"
        )
    size, fitted = outcome.mean_batch_size, outcome.configuration.fitted_batch_size
    if size and fitted and not fitted / _FAR_LOAD <= size <= fitted * _FAR_LOAD:
        yield (
            f"the mean batch size is {size:.1f} here and was {fitted:.1f} in the "
            "recording, so the step costs may be far off; record a run nearer this load"
        )
