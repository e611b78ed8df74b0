"""A few runs before the checks, to learn which rules apply to a batcher."""

from batching_conformance._abort import Abort, Unusable
from batching_conformance._async.generate import arriving
from batching_conformance._async.judge import THREADS, is_late_somewhere
from batching_conformance._async.scenario import Run, Scenario
from batching_conformance._engine.contract import Lab, Scope

_NOBODY = "submit answers nobody"
_SHAPE = """\
An adapter has this shape, and may raise Unsupported only for a size of 1 or a wait of 0:
    @contextlib.asynccontextmanager
    async def adapter(max_batch_size, max_wait_ms, emit):
        ...  # build the batcher, with a handler that returns await emit(items)
        yield batcher.submit"""
# One batch leaves by size, and one by time.
BOTH_WAYS = Scenario(2, 10, arriving([0, 1, 20]))


def survey(lab: Lab[Scenario]) -> Scope:
    run = lab.observe(BOTH_WAYS)
    if isinstance(run, Abort):
        return Scope()  # the checks will report it
    if keeps_time_on_a_thread(BOTH_WAYS, run):
        raise Unusable(THREADS)
    if run.abort is not None and not run.leaving and not run.emissions:
        lines = f"the adapter {run.abort.what}", run.abort.where, _SHAPE
        raise Unusable("\n".join(filter(None, lines)))
    edges = {
        "a size of 1": Scenario(1, 10, arriving([0])),
        "a wait of 0": Scenario(2, 0, arriving([0])),
    }
    notes = tuple(
        f"the adapter does not support {edge}, so that was not checked"
        for edge, scenario in edges.items()
        if isinstance(at_edge := lab.observe(scenario), Run) and at_edge.refused
    )
    if answers_nobody(run):
        return Scope({"own-result": _NOBODY, "cancellation": _NOBODY}, notes)
    return Scope(notes=notes)


def answers_nobody(run: Run) -> bool:
    kinds = {fate.kind for fate in run.fates}
    return "no result" in kinds and kinds.isdisjoint({"own result", "wrong result"})


def keeps_time_on_a_thread(scenario: Scenario, run: Run) -> bool:
    """A thread that only sets a flag never touches the loop, but its batches come late or never."""
    emitted = sum(len(emission.members) for emission in run.emissions)
    is_behind = emitted < len(scenario.requests) or is_late_somewhere(scenario, run)
    return run.driven_by_thread or (run.has_threads and is_behind)
