"""The known formats, and how a file's column names tell which one it has."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from batching_reference._sim.traces.errors import Problem, quote, quote_all
from batching_reference._sim.traces.model import Layout, Options, Origin, Role, TimeUnit


class _Format(NamedTuple):
    name: str
    time: str
    tokens: str
    unit: TimeUnit | None
    # Other columns that have to be there.
    marks: tuple[str, ...] = ()
    origin: Origin = "first"
    zero_is_failure: bool = False
    # Whether one of its two columns is recognised without the other.
    mixes: bool = True

    def is_in(self, present: set[str]) -> bool:
        return {_key(name) for name in (self.time, self.tokens, *self.marks)} <= present


MOONCAKE = _Format("Mooncake", "timestamp", "output_length", "ms")
VLLM = _Format("vLLM bench", "start_times", "output_lens", "s", zero_is_failure=True)
AIPERF = _Format(
    "AIPerf", "metadata.request_start_ns", "metrics.output_sequence_length.value", "ns", mixes=False
)
SIM_CSV = _Format(
    "LLMServingSim sim.csv", "arrival", "output", "ns", ("queuing_delay",), mixes=False
)
# The first format whose columns are all there wins.
_FORMATS = [
    _Format("plain", "arrival_time", "num_tokens", "s", origin="zero"),
    _Format("Azure", "TIMESTAMP", "GeneratedTokens", None),
    _Format("Vidur", "arrived_at", "num_decode_tokens", "s"),
    _Format("BurstGPT", "Timestamp", "Response tokens", "s", zero_is_failure=True),
    _Format("Qwen-Bailian", "timestamp", "output_length", "s", ("chat_id",)),
    MOONCAKE,
    _Format("LLMServingSim", "queued_ts", "output_toks", "s"),
    VLLM,
    AIPERF,
    _Format("GuideLLM", "request_start_time", "output_tokens", "s", ("benchmarks",), mixes=False),
    _Format("Splitwise-sim", "arrival_timestamp", "token_size", "s", mixes=False),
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

_UNIT_WORDS: dict[TimeUnit, list[str]] = {
    "s": ["s", "sec", "secs", "seconds"],
    "ms": ["ms", "msec", "millis", "milliseconds"],
    "us": ["us", "\N{GREEK SMALL LETTER MU}s", "usec", "micros", "microseconds"],
    "ns": ["ns", "nsec", "nanos", "nanoseconds"],
}
_UNIT_OF_WORD = {word: unit for unit, words in _UNIT_WORDS.items() for word in words}


def recognise(names: Sequence[str], options: Options, line: int | None) -> Layout | None:
    """Return the layout of a file with these columns, if it has one."""
    present = set(map(_key, names))
    found = _known_format(present, options) or _custom_format(present, options)
    if found is None or (options.prompt_column and _key(options.prompt_column) not in present):
        return None
    columns: dict[Role, str] = {
        "time": _spelled_in(names, found.time, options.time_column, line),
        "tokens": _spelled_in(names, found.tokens, options.tokens_column, line),
    }
    if columns["time"] == columns["tokens"]:
        raise Problem(f"{quote(columns['time'])} cannot hold both the times and the tokens", line)
    stated_unit = options.time_unit or _split_unit(columns["time"])[1]
    units: dict[Role, TimeUnit | None] = {"time": stated_unit or found.unit}

    wanted = dict(_DETAILS) if options.wants_details else {}
    if _key(found.time) == _key(VLLM.time):
        wanted["client_wait"] = ["queue_times"]
    if SIM_CSV.is_in(present) and options.wants_details:
        wanted["prompt"] = ["input"]  # In other files, that is likely to be the prompt's text.
    if AIPERF.is_in(present):
        wanted["error"] = ["error", "error.message"]
    for role, usual in wanted.items():
        if spelled := [name for each in usual for name in names if _key(name) == _key(each)]:
            columns[role] = spelled[0]
            units[role] = _detail_unit(spelled[0], found)
    if options.prompt_column:
        columns["prompt"] = _spelled_in(names, options.prompt_column, options.prompt_column, line)

    return Layout(
        found.name,
        columns,
        units,
        origin=options.origin or found.origin,
        zero_is_failure=found.zero_is_failure or "error" in columns,
        unit_is_open=not stated_unit and found.unit == MOONCAKE.unit,
        has_hash_ids=_key("hash_ids") in present,
    )


def count_familiar(names: Sequence[str], options: Options) -> int:
    """Return how many of the two columns seem to be among ``names``."""
    return sum(map(bool, _wanted_keys(set(map(_key, names)), options)))


def unrecognised(names: Sequence[str], options: Options, line: int | None) -> Problem:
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


def _detail_unit(name: str, found: _Format) -> TimeUnit | None:
    if name in AIPERF_COLUMNS:
        return "ms"
    return _split_unit(name)[1] or (found.unit if found == SIM_CSV else None)


def _known_format(present: set[str], options: Options) -> _Format | None:
    time_keys, tokens_keys = _wanted_keys(present, options)
    for known in _FORMATS:
        is_wanted = _key(known.time) in time_keys and _key(known.tokens) in tokens_keys
        if is_wanted and known.is_in(present):
            return known
    return None


def _custom_format(present: set[str], options: Options) -> _Format | None:
    """Pair two columns of no one format, each named by the user or the only familiar one."""
    time_keys, tokens_keys = _wanted_keys(present, options)
    if len(time_keys) != 1 or len(tokens_keys) != 1:
        return None
    custom = _Format("custom", time_keys.pop(), tokens_keys.pop(), None)
    # A familiar time column keeps its meaning, if it is clear which format gave it one.
    alike = [known for known in _familiar(present) if _key(known.time) == custom.time]
    if len(alike) > 1:
        alike = [known for known in alike if known == _known_format(present, Options())]
    if alike:
        return custom._replace(unit=alike[0].unit, origin=alike[0].origin)
    return custom


def _familiar(present: set[str]) -> list[_Format]:
    return [known for known in _FORMATS if known.mixes or known.is_in(present)]


def _wanted_keys(present: set[str], options: Options) -> tuple[set[str], set[str]]:
    """Return which of the columns may hold the times, and which the tokens."""
    familiar = _familiar(present)
    return (
        present & {_key(options.time_column or known.time) for known in familiar},
        present & {_key(options.tokens_column or known.tokens) for known in familiar},
    )


def _spelled_in(names: Sequence[str], column: str, typed: str | None, line: int | None) -> str:
    matches = [name for name in names if name == typed]
    matches = matches or [name for name in names if _key(name) == _key(column)]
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
