"""What the parts of the judge share: the kinds of mismatch, and the life of each request."""

import math
from dataclasses import dataclass
from typing import Literal

from batching_conformance._contracts.engine.case import Request, Run
from batching_conformance._contracts.engine.model.language import Language
from batching_conformance._core.abort import Abort

Kind = Literal[
    "fatal",
    "failed call",
    "too many requests",
    "two rows",
    "too many tokens",
    "too many slots",
    "wrong context",
    "wrong output",
    "after abort",
    "after the end",
    "cache leak",
    "place leak",
    "plain stall",
    "stall after an end",
    "stall under pressure",
    "overtaken",
    "left out",
    "place not refilled",
    "left standing",
    "too many started",
    "recomputed",
]

# After one of these the engine and the kit no longer agree on where the requests stand.
_ENDS_CASE: set[Kind] = {
    "fatal",
    "failed call",
    "two rows",
    "wrong context",
    "wrong output",
    "after abort",
    "plain stall",
}
NEVER = math.inf


@dataclass(frozen=True)
class Mismatch:
    """What went wrong, and in which step. ``id`` is the request that it concerns most."""

    kind: Kind
    step: int
    sentence: str
    id: str = ""
    abort: Abort | None = None
    # For a wrong context, the lines that say what happened to the slot.
    history: tuple[str, ...] = ()

    @property
    def ends_case(self) -> bool:
        return self.kind in _ENDS_CASE


@dataclass(slots=True)
class Life:
    """The steps in which things happened to one request, each `NEVER` if it did not."""

    request: Request
    answer: list[int]
    # Once this many positions are computed, the model has given the last token of the answer.
    positions: int
    # The first step that comes after its abort.
    aborted_at: float
    first_row_at: float = NEVER
    last_row_at: float = NEVER
    # When the model gave its last token. With lag, the client hears of it a step later.
    completed_at: float = NEVER
    # When its client got a token that was marked finished.
    finished_at: float = NEVER
    # When it first had a row after its last token, other than the one that lag allows.
    overran_at: float = NEVER

    @property
    def over_at(self) -> float:
        """The first step in which it has no need to run."""
        return min(self.completed_at + 1, self.finished_at + 1, self.aborted_at)


def lives_in(run: Run) -> dict[str, Life]:
    """By ID, in order of arrival."""
    language = Language(run.requests)
    lives = {}
    for request in run.requests:
        answer = language.answer(request)
        positions = len(request.prompt) + len(answer) - 1
        lives[request.id] = Life(request, answer, positions, min(request.abort_at, default=NEVER))
    # With lag, the next step is launched before a request is known to be done.
    rows_to_spare = dict.fromkeys(lives, run.design.lag)
    for now, (calls, outputs, _, _) in enumerate(run.steps):
        for call in calls:
            for id, _, end in call:
                life = lives[id]
                life.last_row_at = now
                if now < life.first_row_at:
                    life.first_row_at = now
                if now < life.completed_at:
                    if end >= life.positions:
                        life.completed_at = now
                elif end <= life.positions and life.finished_at == NEVER:
                    pass  # The engine threw that token away, and no-recompute has more to say.
                elif rows_to_spare[id] and now <= life.completed_at + 1:
                    rows_to_spare[id] -= 1
                else:
                    life.overran_at = min(life.overran_at, now)
        for id, _, finished in outputs:
            if finished and id in lives:
                lives[id].finished_at = min(lives[id].finished_at, now)
    return lives
