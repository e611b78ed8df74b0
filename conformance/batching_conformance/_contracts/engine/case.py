"""A case for an engine, and what is seen when it is played."""

from collections.abc import Iterable
from typing import NamedTuple

from batching_conformance._contracts.engine.design import Design
from batching_conformance._core.abort import Abort
from batching_conformance._text import plain_ids

END_TOKEN, LAST_TOKEN = 0, 999
# What an adapter may use in place of a limit that is None.
DEFAULT_KV_TOKENS, DEFAULT_STEP_TOKENS = 2048, 256
# The most tokens in a prompt or an answer. Each step reads the whole context of each row, so the
# cost of a request is the square of its length.
LONGEST = 16_384


class Request(NamedTuple):
    """It is added before step ``add_at``, and aborted before each step in ``abort_at``.

    Steps count from 0. With ``ends_after``, the model gives that many tokens and then token 0.
    """

    id: str
    prompt: tuple[int, ...]
    max_tokens: int
    add_at: int = 0
    abort_at: tuple[int, ...] = ()
    ends_after: int | None = None

    @property
    def size(self) -> int:
        return len(self.prompt) + self.max_tokens

    def delayed(self, steps: int) -> "Request":
        if not steps:
            return self
        abort_at = tuple(step + steps for step in self.abort_at)
        return self._replace(add_at=self.add_at + steps, abort_at=abort_at)


class Workload(NamedTuple):
    """Requests in order of arrival. With ``leak_check``, more follow once these are done."""

    requests: tuple[Request, ...]
    max_batch_size: int
    max_step_tokens: int | None = None
    kv_tokens: int | None = None
    leak_check: bool = False


# These are plain tuples, since a gate makes tens of thousands of them.
# A request's ID, the first position that is computed, and the one after the last.
Row = tuple[str, int, int]
# A request's ID, a token, and whether it is marked finished.
Output = tuple[str, int, bool]


class Misread(NamedTuple):
    """What was wrong with a row's tokens, or with the context that it read."""

    id: str
    sentence: str
    # How the slot came to hold what it did, as lines for the timeline.
    history: tuple[str, ...] = ()


class Step(NamedTuple):
    """What the model and the clients saw of one ``step``, and of the calls just before it."""

    # The rows of each call of the model that had any.
    calls: list[list[Row]]
    outputs: list[Output]
    # How many different KV slots have been written so far.
    slots_used: int
    # How many slots were copied, by the number of calls before that and by the direction: "load"
    # is to the device, "store" is from it, and "copy" is any other.
    copies: dict[tuple[int, str], int]

    @property
    def rows(self) -> list[Row]:
        if len(self.calls) == 1:
            return self.calls[0]
        return [row for call in self.calls for row in call]


class Run(NamedTuple):
    """What an engine did with a workload."""

    design: Design
    # As they were played: with the leak check's, and with no aborts if the engine has none.
    requests: tuple[Request, ...]
    steps: list[Step]
    # The first misread of each request, with its step.
    misreads: list[tuple[int, Misread]]
    can_abort: bool
    has_slots: bool
    has_state: bool
    # The step from which no request got any further, if the run was given up for that.
    stalled_at: int | None
    # The call that raised, or that broke the interface. It belongs to the last step.
    failure: Abort | None
    # The leak check's requests on a new engine. They are played only if they went badly here.
    on_new_engine: "Run | None" = None


def work(workload: Workload) -> int:
    return sum(request.size for request in workload.requests)


def with_plain_ids(requests: Iterable[Request]) -> tuple[Request, ...]:
    named = zip(requests, plain_ids(), strict=False)
    return tuple(Request(name, *request[1:]) for request, name in named)
