"""Runs of a timed batcher that are written down and not played, for tests of the judge."""

from batching_conformance._contracts.timed.fields import from_arguments
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.render import timeline
from batching_conformance._contracts.timed.run import CallerOutcome, Emission, Run
from batching_conformance._declaration import Declaration


def recorded(size, arrivals, batches, design, **arguments):
    """The wait is 10 ms, and each caller gets its result as its batch leaves."""
    limits = {"max_batch_size": size, "max_wait_ms": 10, "arrivals": arrivals}
    scenario = from_arguments(limits | arguments)._replace(design=Declaration(**design))
    emissions, outcomes = [], {}
    for batch in batches.split():
        ids, at = batch.split("@")
        members = tuple(ord(letter) - ord("a") for letter in ids)
        emissions.append(Emission(float(at), members, until=float(at)))
        for n in members:
            outcomes[n] = CallerOutcome("own result", float(at), sent_at=arrivals[n])
    return scenario, Run(emissions, [outcomes[n] for n in sorted(outcomes)], left_at=100_000)


def kinds_in(*trace, **arguments):
    return [mismatch.kind for mismatch in judge(*recorded(*trace, **arguments))]


def timeline_of(*trace, **arguments):
    return [" ".join(line.split()) for line in timeline(*recorded(*trace, **arguments))]
