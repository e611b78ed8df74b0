"""Running a workload of the user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from batching_conformance._contracts.engine.drivers.python import play
from batching_conformance._contracts.engine.judge import judge
from batching_conformance._contracts.engine.render import timeline
from batching_conformance._contracts.engine.rules import rule_shown_by
from batching_conformance._contracts.engine.storage import from_json


@dataclass(frozen=True, repr=False)
class EngineRun:
    """What `run_engine` saw. As an assertion's message, it shows what went wrong and when."""

    #: For each request's ID, the tokens that its client got.
    outputs: dict[str, list[int]]
    #: For each step, the positions that were computed of each request.
    steps: list[dict[str, range]]
    #: Each is a rule's id, a colon, and one sentence.
    violations: list[str]
    timeline: str

    def __repr__(self) -> str:
        return "\n".join([*self.violations, self.timeline])


def run_engine(
    adapter: Any,
    requests: Iterable[Mapping[str, Any]],
    max_batch_size: int,
    max_step_tokens: int | None = None,
    kv_tokens: int | None = None,
    *,
    leak_check: bool = False,
) -> EngineRun:
    """Build an engine, step it until the requests are done, and judge it by all the rules.

    A request is a dict with ``prompt`` and ``max_tokens``, and perhaps these:

    - ``id``: by default a, b, c and so on.
    - ``add_at``: the step before which it is added. Steps count from 0.
    - ``abort_at``: a list of steps before which it is aborted, if the engine has ``abort``.
    - ``ends_after``: the model gives this many tokens, and then token 0.

    With ``leak_check``, a full batch and the largest request that the cache allows follow. What
    the engine raises is a violation of no-crash. Raises ValueError for a workload that the
    contract does not ask an engine to serve.
    """
    workload = from_json(
        {
            "requests": requests,
            "max_batch_size": max_batch_size,
            "max_step_tokens": max_step_tokens,
            "kv_tokens": kv_tokens,
            "leak_check": leak_check,
        }
    )
    run = play(adapter, workload, [0])
    outputs: dict[str, list[int]] = {request.id: [] for request in run.requests}
    for step in run.steps:
        for id, token, _ in step.outputs:
            outputs.setdefault(id, []).append(token)
    steps = [{id: range(start, end) for id, start, end in step.rows} for step in run.steps]
    while steps and not steps[-1]:
        steps.pop()
    violations = [f"{rule_shown_by(one).id}: {one.sentence}" for one in judge(workload, run)]
    lines = timeline(workload, run)
    if run.failure and run.failure.where:
        lines.append(run.failure.where)
    return EngineRun(outputs, steps, violations, "\n".join(lines))
