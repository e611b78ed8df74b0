"""The known formats, and how a file's column names tell which one it has."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from batching_reference._sim.traces.errors import Problem, quote, quote_all
from batching_reference._sim.traces.model import Options, TimeUnit

# What a column can hold. `first_token` and `last_token` are on the clock of `time`, while `ttft`
# and `latency` count from it. `client_wait` is how long before `time` the request arose.
Role = Literal[
    "time", "tokens", "prompt", "first_token", "last_token", "ttft", "latency",
    "client_wait", "error", "phase",
]  # fmt: skip


class Format(NamedTuple):
    """The names of a format's two required columns, and what else is known about it."""

    name: str
    time: str
    tokens: str
    unit: TimeUnit | None
    # A third column, which tells it from a format with like names.
    mark: str = ""
    # Whether one of its two columns is recognised without the other.
    mixes: bool = True
    zero_is_failure: bool = False

    def is_in(self, present: set[str]) -> bool:
        return {_key(name) for name in (self.time, self.tokens, self.mark) if name} <= present


PLAIN = Format("plain", "arrival_time", "num_tokens", "s")
MOONCAKE = Format("Mooncake", "timestamp", "output_length", "ms")
VLLM = Format("vLLM bench", "start_times", "output_lens", "s", zero_is_failure=True)
AIPERF = Format(
    "AIPerf", "metadata.request_start_ns", "metrics.output_sequence_length.value", "ns", mixes=False
)
GUIDELLM = Format("GuideLLM", "request_start_time", "output_tokens", "s", "benchmark_phase", False)
SIM_CSV = Format("LLMServingSim sim.csv", "arrival", "output", "ns", "queuing_delay", mixes=False)
# The first format whose columns are all there wins.
_FORMATS = [
    PLAIN,
    Format("Azure", "TIMESTAMP", "GeneratedTokens", None),
    Format("Vidur", "arrived_at", "num_decode_tokens", "s"),
    Format("BurstGPT", "Timestamp", "Response tokens", "s", zero_is_failure=True),
    Format("Qwen-Bailian", "timestamp", "output_length", "s", mark="chat_id"),
    MOONCAKE,
    Format("LLMServingSim", "queued_ts", "output_toks", "s"),
    VLLM,
    AIPERF,
    GUIDELLM,
    Format("Splitwise-sim", "arrival_timestamp", "token_size", "s", mixes=False),
    SIM_CSV,
]

# The columns that a file may have besides, whatever its format. The first that is there is read.
_DETAILS: dict[Role, list[str]] = {
    "prompt": [
        *("prompt_tokens", "ContextTokens", "num_prefill_tokens", "Request tokens", "input_length"),
        *("input_toks", "input_lens", "metrics.input_sequence_length.value", "prompt_size"),
        "input_tokens",
    ],
    "first_token": ["first_token_time", "first_token_ts"],
    "last_token": ["last_token_time", "last_token_ts"],
    "ttft": ["ttft", "ttfts", "time_to_first_token", "metrics.time_to_first_token.value"],
    "latency": ["latency", "latencies", "request_latency", "metrics.request_latency.value"],
}
# AIPerf leaves out the keys that a request has no value for, so one row does not show them all.
AIPERF_COLUMNS = [
    "error",
    AIPERF.tokens,
    *(name for names in _DETAILS.values() for name in names if name.startswith("metrics.")),
]
# How long a load generator held a request back, by the column of the time when it sent it.
_CLIENT_WAITS = {VLLM.time: "queue_times", GUIDELLM.time: "request_dispatch_delay"}

_UNIT_WORDS: dict[TimeUnit, list[str]] = {
    "s": ["s", "sec", "secs", "seconds"],
    "ms": ["ms", "msec", "millis", "milliseconds"],
    "us": ["us", "\N{GREEK SMALL LETTER MU}s", "usec", "micros", "microseconds"],
    "ns": ["ns", "nsec", "nanos", "nanoseconds"],
}
_UNIT_OF_WORD = {word: unit for unit, words in _UNIT_WORDS.items() for word in words}


class Layout(NamedTuple):
    """A file's format, and the columns to read, as the file spells them."""

    format: Format
    names: dict[Role, str]
    # The units that the names give, or the types of Parquet.
    units: dict[Role, TimeUnit | None]
    has_hash_ids: bool


def recognise(names: Sequence[str], options: Options, line: int | None = None) -> Layout | None:
    """Return the layout of a file with these columns, if it has one."""
    present = set(map(_key, names))
    found = _known_format(present, options) or _custom_format(present, options)
    if found is None or (options.prompt_column and _key(options.prompt_column) not in present):
        return None
    picked: dict[Role, str] = {
        "time": _spelled_in(names, options.time_column or found.time, options, line),
        "tokens": _spelled_in(names, options.tokens_column or found.tokens, options, line),
    }
    if picked["time"] == picked["tokens"]:
        raise Problem(f"{quote(picked['time'])} cannot hold both the times and the tokens", line)
    for role, usual in _optional_columns(found, present, options).items():
        if spelled := [name for each in usual for name in names if _key(name) == _key(each)]:
            picked[role] = spelled[0]
    if options.prompt_column:
        picked["prompt"] = _spelled_in(names, options.prompt_column, options, line)
    units = {role: _split_unit(name)[1] for role, name in picked.items()}
    for role, name in picked.items():
        if name in AIPERF_COLUMNS:
            units[role] = "ms"
        elif found == SIM_CSV:
            units[role] = units[role] or "ns"
    return Layout(found, picked, units, has_hash_ids=_key("hash_ids") in present)


def unrecognised(names: Sequence[str], options: Options, line: int | None = None) -> Problem:
    """Explain why :func:`recognise` found nothing in ``names``."""
    present, found = set(map(_key, names)), quote_all(names) or "nothing"
    for named in (options.time_column, options.tokens_column, options.prompt_column):
        if named and _key(named) not in present:
            return Problem(f"there is no column {quote(named)}; found {found}", line)
    return Problem(
        f"expected arrival_time and num_tokens, or the columns of a known format, but found "
        f"{found}; name the columns with --time-column and --tokens-column",
        line,
    )


def _optional_columns(found: Format, present: set[str], options: Options) -> dict[Role, list[str]]:
    wanted = dict(_DETAILS) if options.wants_details else {}
    wanted["phase"] = ["metadata.benchmark_phase", "benchmark_phase"]
    if found.time in _CLIENT_WAITS:
        wanted["client_wait"] = [_CLIENT_WAITS[found.time]]
    if AIPERF.is_in(present):
        wanted["error"] = ["error", "error.message"]
    if SIM_CSV.is_in(present) and options.wants_details:
        wanted["prompt"] = ["input"]  # In other files, that is likely to be the prompt's text.
    return wanted


def _known_format(present: set[str], options: Options) -> Format | None:
    times, tokens = _candidates(present, options)
    for known in _FORMATS:
        if _key(known.time) in times and _key(known.tokens) in tokens and known.is_in(present):
            return known
    return None


def _custom_format(present: set[str], options: Options) -> Format | None:
    """Pair two columns of no one format, each named by the user or the only familiar one."""
    times, tokens = _candidates(present, options)
    if len(times) != 1 or len(tokens) != 1:
        return None
    custom = Format("custom", times.pop(), tokens.pop(), None)
    # A familiar time column keeps its meaning, if it is clear which format gave it one.
    alike = [known for known in _familiar(present) if _key(known.time) == custom.time]
    if len(alike) > 1:
        alike = [known for known in alike if known == _known_format(present, Options())]
    if alike:
        return custom._replace(time=alike[0].time, unit=alike[0].unit)
    return custom


def _familiar(present: set[str]) -> list[Format]:
    return [known for known in _FORMATS if known.mixes or known.is_in(present)]


def _candidates(present: set[str], options: Options) -> tuple[set[str], set[str]]:
    """Return which of the columns may hold the times, and which the tokens."""
    familiar = _familiar(present)
    return (
        present & {_key(options.time_column or known.time) for known in familiar},
        present & {_key(options.tokens_column or known.tokens) for known in familiar},
    )


def _spelled_in(names: Sequence[str], column: str, options: Options, line: int | None) -> str:
    matches = [name for name in names if _key(name) == _key(column)]
    # Typing a name exactly is the way to pick one of two that are alike.
    if column in (options.time_column, options.tokens_column, options.prompt_column):
        matches = [name for name in matches if name == column] or matches
    if len(matches) > 1:
        raise Problem(f"duplicate columns: {quote_all(matches)}", line)
    return matches[0]


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """Return what is left of a name without letter case, punctuation and unit."""
    return _split_unit(name)[0]


def _split_unit(name: str) -> tuple[str, TimeUnit | None]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    words = re.findall(r"[^\W_]+", spaced.casefold())
    if len(words) > 1 and words[-1] in _UNIT_OF_WORD:
        return "".join(words[:-1]), _UNIT_OF_WORD[words[-1]]
    return "".join(words) or name, None
