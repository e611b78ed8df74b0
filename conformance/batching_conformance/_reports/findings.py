"""Writing a diagnosed failure down for its reader."""

import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from batching_conformance._core.confirmation import Reproduction
from batching_conformance._core.diagnosis import Fault
from batching_conformance._core.results import Finding
from batching_conformance._core.subject import Subject
from batching_conformance._core.wire import Wire
from batching_conformance._reports.reproducer import write_command_test, write_test
from batching_conformance._runners.command import split_command
from batching_conformance._text import count, one_line

_LONGEST_PIPED_LINE = 2000


class FindingWriter(NamedTuple):
    """Turns a fault of one implementation into text, a test to paste and cases to save."""

    subject: Subject
    timeout: float
    # Given a rule, the arguments with which pytest checks just that, as this run does.
    arguments_for: Callable[[str], list[str]]

    def write(self, fault: Fault[Any]) -> Finding:
        contract, reproduction = self.subject.contract, fault.reproduction
        rule = contract.rule(fault.rule)
        assert rule is not None
        explanation, timeline = contract.explain(reproduction.found)
        cases = (*reproduction.earlier, reproduction.found.case)
        advice = fault.suggestion.text if fault.suggestion else fault.hint
        command, wire = None, self.subject.wire
        if wire is not None and wire.right_reply is None:
            # Only the kit can judge this reply.
            arguments = self.arguments_for(rule.id)
            command = one_line(shlex.join(["pytest", *arguments]))
            reproducer = write_command_test(rule.id, arguments)
        else:
            reproducer = write_test(self.subject, rule.id, reproduction, self.timeout)
        return Finding(
            rule=rule.id,
            sentence=rule.sentence,
            explanation=explanation,
            timeline="\n".join(timeline),
            details="\n".join(filter(None, [*self._details(reproduction), advice])),
            reproducer=reproducer,
            cases=list(map(contract.to_json, cases)),
            repeats=reproduction.repeats,
            suggested=dict(fault.suggestion.keywords) if fault.suggestion else None,
            command=command,
        )

    def _details(self, reproduction: Reproduction[Any]) -> list[str]:
        abort = reproduction.found.mismatch.abort
        details = [abort.details if abort else ""]
        if reproduction.earlier:
            earlier = count(len(reproduction.earlier), "earlier case")
            details.append(f"It passes alone, and fails after {earlier} in the same process.")
        if reproduction.repeats > 1:
            details.append(
                "It does not fail every time: look for randomness, threads or shared state."
            )
        if self.subject.is_program and self.subject.wire is not None:
            details += self._pipe(self.subject.wire, reproduction)
        return details

    def _pipe(self, wire: Wire[Any], reproduction: Reproduction[Any]) -> list[str]:
        right = wire.right_reply
        messages = list(map(wire.message, (*reproduction.earlier, reproduction.found.case)))
        if sum(map(len, messages)) > _LONGEST_PIPED_LINE:
            return ["The message is too long to show here; the test sends it."] if right else []
        command = one_line(shlex.join(split_command(self.subject.target)))
        # printf, because some shells' echo would undo the backslashes in JSON.
        lines = [
            "Pipe this into the program:",
            f"  printf '%s\\n' {shlex.join(messages)} | {command}",
        ]
        if right is not None:
            lines += ["The reply should be:", f"  {right.text(reproduction.found.case)}"]
        return lines
