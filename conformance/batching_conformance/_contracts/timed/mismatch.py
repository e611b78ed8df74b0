"""What the judge says about a run, and the words that it shares with the timeline."""

import ast
from collections.abc import Iterable
from typing import Literal, NamedTuple

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._core.abort import Abort
from batching_conformance._syntax import JAVASCRIPT, Language, literal
from batching_conformance._text import bracket, number

Kind = Literal[
    "adapter failed",
    "extra emission",
    "lost",
    "refused",
    "abandoned",
    "unanswered at closing",
    "closing failed",
    "order",
    "too large",
    "one too many",
    "full batch waits",
    "early",
    "late",
    "no batching",
    "stall",
    "empty",
    "wrong answer",
    "no answer",
    "handler cancelled",
    "too heavy",
    "split",
    "mixed keys",
    "overdue in backlog",
    "full in backlog",
    "not merged",
]


class Mismatch(NamedTuple):
    """One thing that went wrong, in a sentence."""

    kind: Kind
    sentence: str
    # The request that it is about, if there is one. Shrinking first drops those after it.
    request: int | None = None
    abort: Abort | None = None
    # For a mistimed batch: whether another came before it, and whether the batcher had a past of
    # any other sort, such as idle time or a cancelled request.
    follows_a_batch: bool = False
    has_a_past: bool = False

    @property
    def ends_case(self) -> bool:
        """Once requests are lost or doubled, little else in the run can be trusted."""
        return self.kind in ("adapter failed", "extra emission", "lost", "refused")


def ms(value: float) -> str:
    return number(round(value, 3) + 0.0)


def name(scenario: Scenario, request: int) -> str:
    return scenario.requests[request].id or '""'


def names(scenario: Scenario, members: Iterable[int | str]) -> str:
    return bracket([name(scenario, one) if isinstance(one, int) else one for one in members])


def result_in_words(source: str, language: Language) -> str:
    """A scenario's ``result``. Node.js's driver gives each kind of nothing in turn."""
    if source == "None" and language in JAVASCRIPT:
        return "null, then undefined"
    return literal(ast.literal_eval(source), language)


def failure_in_words(failure: str) -> str:
    """It completes "the handler ..."."""
    if failure.startswith("raises"):
        return failure.replace("raises", "raised")
    return f"gave {failure} results"
