"""The least contract that has every feature of a real one, and a runner without a process."""

from itertools import product
from typing import NamedTuple

from batching_conformance._core.abort import Abort
from batching_conformance._core.contract import Contract
from batching_conformance._core.executor import Executor
from batching_conformance._core.gate import Expectations, Gate
from batching_conformance._core.moves import deletions
from batching_conformance._core.results import Finding
from batching_conformance._core.rules import Aspect, Check, Rule, Situation
from batching_conformance._core.runner import Driver
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.subject import Subject
from batching_conformance._core.workers import Workers


class Mismatch(NamedTuple):
    kind: str
    abort: Abort | None = None

    @property
    def ends_case(self):
        return self.kind != "order"


def echo(case):
    return list(case)


def judge(case, observed):
    if isinstance(observed, Abort):
        yield Mismatch("aborted", observed)
    elif observed != echo(case):
        yield Mismatch("order" if sorted(observed) == sorted(case) else "contents")


def rule(name, part, *cases, **options):
    return Rule(name, lambda sampler: cases, sentence=name, parts=[part], **options)


NEGATIVE = Situation("a negative number", lambda n: n < 0)
CONTRACT = Contract(
    rules=[
        rule("echo", Aspect("contents", lambda m: m.kind == "contents"), (1,), (1, 2),
             can_be_accepted=False),
        rule("order", Aspect("order", lambda m: m.kind == "order"), (2, 1, 3)),
        rule("zero", Situation("a zero", lambda n: n == 0), (0,), (1, 0)),
        rule("negative", NEGATIVE, (-1,), (0, -1, 2)),
        rule("very-negative", Situation("below -99", lambda n: n < -99, [NEGATIVE]), (-100, 1)),
        rule("huge", Situation("above 99", lambda n: n > 99), (1, 100), is_optional=True),
    ],
    searches=[Check("exhaustive", lambda sampler: product((-1, 0, 1, 2), repeat=3),
                    claim=lambda sampler: "all triples")],
    events=iter,
    drop_events=lambda case, is_unwanted: tuple(n for n in case if not is_unwanted(n)) or None,
    driver=Driver(play=None),
    judge=judge,
    work=len,
    unit="number",
    simplify=lambda found: deletions(found.case),
    complexity=len,
    explain=None,
    script=None,
    to_json=list,
    from_json=tuple,
)  # fmt: skip


class FakeRunner:
    """Calls a function on each case. ``played`` has the cases since the last reset."""

    sees_steps = True
    parameters = ()

    def __init__(self, implementation):
        self._implementation = implementation
        self._sent = []
        self.played = []
        self.chunks = 0

    def start(self):
        pass

    def send(self, cases):
        assert not self._sent, "a reply is still due"
        self._sent = cases
        self.chunks += 1

    def receive(self, patience):
        results = []
        for case in self._sent:
            self.played.append(case)
            results.append(self._implementation(case))
            if isinstance(results[-1], Abort) and results[-1].is_fatal:
                self.reset()
                break
        self._sent = []
        return results

    def reset(self):
        self._sent, self.played = [], []

    close = reset


def write(fault):
    cases = [*fault.reproduction.earlier, fault.reproduction.found.case]
    return Finding(fault.rule, "", "", "", "", "", cases, fault.reproduction.repeats)


def open_gate(runner, accepted=(), required=(), saved=None, contract=CONTRACT):
    expectations = Expectations(dict.fromkeys(accepted, "a reason"), required, saved)
    executor = Executor(contract, runner, timeout=1)
    gate = Gate(
        Subject("scheduler", "toy", "toy"),
        Workers(lambda tick: executor, str),
        Sampler("gate", 0),
        expectations,
        write,
    )
    gate.open()
    return gate


def outcomes_of(implementation, **expectations):
    gate = open_gate(FakeRunner(implementation), **expectations)
    return {name: gate.run(name) for name in gate.check_ids}
