"""Writing a diagnosed failure down for its reader."""

import shlex
from dataclasses import dataclass
from typing import Generic

from batching_conformance._engine.contract import Case, Contract
from batching_conformance._engine.outcome import Finding
from batching_conformance._engine.reproducer import write_test
from batching_conformance._engine.subject import Subject
from batching_conformance._engine.witness import Witness
from batching_conformance._runners.program import split_command
from batching_conformance._runners.wire import Wire
from batching_conformance._text import count

_LONGEST_PIPED_LINE = 2000


@dataclass(frozen=True)
class FindingWriter(Generic[Case]):
    subject: Subject
    contract: Contract[Case]
    timeout: float

    def __call__(self, rule_id: str, witness: Witness[Case]) -> Finding:
        rule = self.contract.rule(rule_id)
        assert rule is not None
        explanation, timeline = self.contract.explain(witness.found)
        return Finding(
            rule=rule_id,
            sentence=rule.sentence,
            explanation=explanation,
            timeline="\n".join(timeline),
            details="\n".join(filter(None, self._details(witness))),
            reproducer=write_test(self.subject, self.contract, rule_id, witness, self.timeout),
            cases=[self.contract.to_json(case) for case in (*witness.earlier, witness.found.case)],
            repeats=witness.repeats,
            symptom=witness.found.mismatch.rule,
        )

    def _details(self, witness: Witness[Case]) -> list[str]:
        abort = witness.found.mismatch.abort
        details = [abort.details if abort else ""]
        if witness.earlier:
            earlier = count(len(witness.earlier), "earlier case")
            details.append(f"It passes alone, and fails after {earlier} in the same process.")
        if witness.repeats > 1:
            details.append(
                "It does not fail every time: look for randomness, threads or shared state."
            )
        if self.subject.wire is not None:
            details += self._pipe(self.subject.wire, witness)
        return details

    def _pipe(self, wire: Wire[Case], witness: Witness[Case]) -> list[str]:
        messages = [wire.message(case) for case in (*witness.earlier, witness.found.case)]
        if sum(map(len, messages)) > _LONGEST_PIPED_LINE:
            return ["The message is too long to show here; the test below sends it."]
        command = shlex.join(split_command(self.subject.target))
        # printf, because some shells' echo would undo the backslashes in JSON.
        return [
            "Pipe this into the program:",
            f"  printf '%s\\n' {shlex.join(messages)} | {command}",
            "The reply should be:",
            f"  {wire.right_reply(witness.found.case)}",
        ]
