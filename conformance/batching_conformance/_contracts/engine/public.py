"""Running a workload of the user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from batching_conformance._contracts.engine.case import Run, Workload
from batching_conformance._contracts.engine.design import Design
from batching_conformance._contracts.engine.drivers.python import Session, play
from batching_conformance._contracts.engine.hints import hint
from batching_conformance._contracts.engine.judge import Found, judge
from batching_conformance._contracts.engine.judge.history import Mismatch
from batching_conformance._contracts.engine.limits import why_unfit
from batching_conformance._contracts.engine.probe import PLAINEST
from batching_conformance._contracts.engine.render import slot_history, timeline
from batching_conformance._contracts.engine.rules import RULES
from batching_conformance._contracts.engine.storage import from_json
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.rules import rule_shown_by
from batching_conformance._core.violation import Violation


@dataclass(frozen=True, repr=False)
class EngineRun:
    """What `run_engine` saw. As an assertion's message, it shows what went wrong and when."""

    #: For each request's ID, the tokens that its client got.
    outputs: dict[str, list[int]]
    #: For each step, the positions that were computed of each request, in all its calls.
    steps: list[dict[str, range]]
    #: Each is a rule's id, a colon, and one sentence. It has the id as ``rule``.
    violations: list[Violation]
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
    contract does not ask this engine to serve.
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
    session = Session(adapter, workload, [0])
    # An engine may refuse to be built with limits that do not suit it.
    design = design_of_adapter(adapter) if session.failure else session.design
    if (reason := why_unfit(workload, design)) is not None:
        raise ValueError(reason)
    run = session.play()

    mismatches = list(judge(workload, run))
    violations = [Violation.of(rule_shown_by(one, RULES).id, one.sentence) for one in mismatches]
    lines = timeline(workload, run)
    if mismatches:
        lines += _details(adapter, workload, run, mismatches[-1])
    return EngineRun(_outputs(run), _steps(run), violations, "\n".join(lines))


def design_of_adapter(adapter: Any) -> Design:
    return Session(adapter, PLAINEST, [0]).design


def _outputs(run: Run) -> dict[str, list[int]]:
    outputs: dict[str, list[int]] = {request.id: [] for request in run.requests}
    for step in run.steps:
        for id, token, _ in step.outputs:
            outputs.setdefault(id, []).append(token)
    return outputs


def _steps(run: Run) -> list[dict[str, range]]:
    """Without the idle steps at the end."""
    steps = []
    for step in run.steps:
        computed: dict[str, range] = {}
        for id, start, end in step.rows:
            computed[id] = range(computed[id].start if id in computed else start, end)
        steps.append(computed)
    while steps and not steps[-1]:
        steps.pop()
    return steps


def _details(adapter: Any, workload: Workload, run: Run, mismatch: Mismatch) -> list[str]:
    def trial(case: Workload) -> Found | None:
        other = play(adapter, case, [0])
        return next((Counterexample(case, other, one) for one in judge(case, other)), None)

    where = run.failure.where if run.failure else ""
    advice = hint(Counterexample(workload, run, mismatch), trial)
    return [*slot_history(mismatch), *filter(None, [where, advice])]
