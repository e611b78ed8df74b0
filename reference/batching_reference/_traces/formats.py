"""The known formats, and how a file's column names tell which one it has."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from batching_reference._traces.errors import Problem, quote, quote_all
from batching_reference._traces.model import Layout, Options, TimeUnit

# The first format whose columns are all there wins. Beside each: the columns that only mark it.
_FORMATS: list[tuple[Layout, list[str]]] = [
    (Layout("plain", "arrival_time", "num_tokens", "s", origin="zero"), []),
    (Layout("Azure", "TIMESTAMP", "GeneratedTokens", None), []),
    (Layout("Vidur", "arrived_at", "num_decode_tokens", "s"), []),
    (Layout("BurstGPT", "Timestamp", "Response tokens", "s", zero_is_failure=True), []),
    (Layout("Qwen-Bailian", "timestamp", "output_length", "s"), ["chat_id"]),
    (Layout("Mooncake", "timestamp", "output_length", "ms"), []),
    (Layout("LLMServingSim", "queued_ts", "output_toks", "s"), []),
    (Layout("vLLM bench", "start_times", "output_lens", "s", zero_is_failure=True), []),
]

_UNIT_WORDS: dict[TimeUnit, list[str]] = {
    "s": ["s", "sec", "secs", "seconds"],
    "ms": ["ms", "msec", "millis", "milliseconds"],
    "us": ["us", "\N{GREEK SMALL LETTER MU}s", "usec", "micros", "microseconds"],
    "ns": ["ns", "nsec", "nanos", "nanoseconds"],
}
_UNIT_OF_WORD = {word: unit for unit, words in _UNIT_WORDS.items() for word in words}


def recognise(names: Sequence[str], options: Options, line: int) -> Layout | None:
    """Return the layout of a file with these columns, under the names as the file spells them."""
    present = set(map(_key, names))
    layout = _known_layout(present, options) or _custom_layout(present, options)
    if layout is None:
        return None
    time_column = _spelled_in(names, layout.time_column, options.time_column, line)
    tokens_column = _spelled_in(names, layout.tokens_column, options.tokens_column, line)
    if time_column == tokens_column:
        raise Problem(f"{quote(time_column)} cannot hold both the times and the tokens", line)
    return layout._replace(
        time_column=time_column,
        tokens_column=tokens_column,
        time_unit=options.time_unit or _unit_in_name(time_column) or layout.time_unit,
        origin=options.origin or layout.origin,
    )


def count_familiar(names: Sequence[str], options: Options) -> int:
    """Return how many of the two columns seem to be among ``names``."""
    present = set(map(_key, names))
    return sum(bool(present & keys) for keys in _wanted_keys(options))


def unrecognised(names: Sequence[str], options: Options, line: int) -> Problem:
    """Explain why :func:`recognise` found nothing in ``names``."""
    present, found = set(map(_key, names)), quote_all(names) or "nothing"
    for named in (options.time_column, options.tokens_column):
        if named and _key(named) not in present:
            return Problem(f"there is no column {quote(named)}; found {found}", line)
    if present & {"outputlens", "requestthroughput"}:
        cause = "this vLLM result lacks start_times or output_lens, which --save-detailed adds"
        return Problem(cause, line)
    return Problem(
        f"expected arrival_time and num_tokens, or the columns of a known format, but found "
        f"{found}; name the columns with --time-column and --tokens-column",
        line,
    )


def _known_layout(present: set[str], options: Options) -> Layout | None:
    time_keys, tokens_keys = _wanted_keys(options)
    for layout, marks in _FORMATS:
        time_key, tokens_key = _key(layout.time_column), _key(layout.tokens_column)
        needed = {time_key, tokens_key, *map(_key, marks)}
        if needed <= present and time_key in time_keys and tokens_key in tokens_keys:
            return layout
    return None


def _custom_layout(present: set[str], options: Options) -> Layout | None:
    """Pair two columns of no one format, each named by the user or the only familiar one."""
    time_keys, tokens_keys = (keys & present for keys in _wanted_keys(options))
    if len(time_keys) != 1 or len(tokens_keys) != 1:
        return None
    custom = Layout("custom", time_keys.pop(), tokens_keys.pop(), None)
    # A familiar time column keeps its meaning, if it is clear which format gave it one.
    alike = [layout for layout, _ in _FORMATS if _key(layout.time_column) == custom.time_column]
    if len(alike) > 1:
        alike = [layout for layout in alike if layout == _known_layout(present, Options())]
    if alike:
        return custom._replace(time_unit=alike[0].time_unit, origin=alike[0].origin)
    return custom


def _wanted_keys(options: Options) -> tuple[set[str], set[str]]:
    return (
        {_key(options.time_column or layout.time_column) for layout, _ in _FORMATS},
        {_key(options.tokens_column or layout.tokens_column) for layout, _ in _FORMATS},
    )


def _spelled_in(names: Sequence[str], column: str, typed: str | None, line: int) -> str:
    matches = [name for name in names if name == typed]
    matches = matches or [name for name in names if _key(name) == _key(column)]
    if len(matches) > 1:
        raise Problem(f"duplicate columns: {quote_all(matches)}", line)
    return matches[0]


def _unit_in_name(name: str) -> TimeUnit | None:
    return _split_unit(name)[1]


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
