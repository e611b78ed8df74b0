"""Playing cases in a program of any language, over the JSON Lines protocol."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from batching_conformance._core.abort import Abort, Unusable, with_output
from batching_conformance._core.replies import NO_LOGS, BadReply, excerpt, parse_reply, quote
from batching_conformance._core.wire import Wire
from batching_conformance._runners.child import MAX_LINE_BYTES, Child, Ended, Overlong, Silent
from batching_conformance._runners.command import split_command, start_hint
from batching_conformance._runners.conditions import Conditions
from batching_conformance._text import describe

PROTOCOL = 1
HELLO = f'{{"type": "hello", "protocol": {PROTOCOL}}}'
_SURPLUS = "sent more lines than it was asked for"


class Program:
    """A `Runner` that starts a command, and sends it each case as a message.

    ``wire`` may be None for a program that is only asked which contracts it speaks.
    """

    sees_steps = False
    parameters: tuple[str, ...] = ()

    def __init__(self, command: str, wire: Wire[Any] | None, conditions: Conditions) -> None:
        self._argv, self._wire, self._conditions = split_command(command), wire, conditions
        self._child: Child | None = None
        self._cases: Sequence[Any] = ()
        self._hello: dict[str, Any] = {}
        self.contracts: list[str] = []

    def start(self) -> None:
        if self._child is not None:
            return
        try:
            self._child = Child(self._argv, self._conditions.folder)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            hint = self._start_hint(error)
            raise Unusable(f"cannot start {self._argv[0]!r}: {reason} ({hint})") from None
        self._child.write(f"{HELLO}\n".encode())
        try:
            reply = self._read(self._conditions.start_timeout)
            if isinstance(reply, Abort):
                reply = reply._replace(output=reply.output or self._stop())
                raise Unusable(f"{self._without_hello(reply)}\n{reply.details}")
            self._hello, self.contracts = reply, _read_hello(reply)
        except BadReply as error:
            raise self._give_up(error, HELLO) from None

    def send(self, cases: Sequence[Any]) -> None:
        self.start()
        assert self._child is not None
        assert self._wire is not None
        self._cases = cases
        self._child.write("\n".join([*map(self._wire.message, cases), ""]).encode())

    def receive(self, patience: Sequence[float]) -> list[Any]:
        assert self._child is not None
        assert self._wire is not None
        observed: list[Any] = []
        try:
            for case, seconds in zip(self._cases, patience, strict=True):
                reply = self._read(seconds)
                if isinstance(reply, Abort):
                    observed.append(reply)
                else:
                    observed.append(self._decode(case, reply, len(patience) - len(observed) - 1))
                if self._child is None:
                    return observed
            if self._child.unread.strip():
                raise BadReply(f"{_SURPLUS}: {excerpt(self._child.unread)}")
        except BadReply as error:
            raise self._give_up(error, self._wire.message(case)) from None
        # Only now, since stderr is read apart from the replies and may lag behind them.
        child = self._child
        return [o._replace(output=child.output) if isinstance(o, Abort) else o for o in observed]

    def reset(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.close()

    def close(self) -> None:
        try:
            if self._child is not None:
                self._child.let_end(0.3)
        finally:
            self.reset()

    def _read(self, patience: float) -> dict[str, Any] | Abort:
        assert self._child is not None
        try:
            reply = parse_reply(self._child.read_line(patience, self._conditions.tick))
        except Overlong:
            raise BadReply(f"sent a reply longer than {MAX_LINE_BYTES >> 20} MiB") from None
        except Ended as ended:
            cut_short = self._child.unread and f" in mid-reply ({excerpt(self._child.unread)})"
            what = f"{ended.abort.what}{cut_short or ''}"
            return ended.abort._replace(what=what, output=self._stop())
        except Silent:
            return Abort(self._silence(patience), kind="hung", output=self._stop())
        if reply.get("error") is not None:
            return self._error(reply["error"])
        return reply

    # These four put a failure into words. A subclass knows more about its program.

    def _start_hint(self, error: Exception) -> str:
        return start_hint(self._argv[0], self._conditions.folder, error)

    def _without_hello(self, abort: Abort) -> str:
        return f"asked hello, the program {abort.what}"

    def _silence(self, patience: float) -> str:
        assert self._child is not None
        hint = "end each reply with a newline" if self._child.unread else "flush stdout"
        if len(self._argv) == 1 and not self.contracts:
            hint += ", and is the whole command in quotes"
        what = f"stayed silent for {patience:.3g} s (does it {hint}? if it is only slow, "
        return f"{what}raise --batching-timeout)"

    def _error(self, error: object) -> Abort:
        return Abort(f"replied with the error {describe(error, 200)}")

    def _decode(self, case: Any, reply: dict[str, Any], still_due: int) -> Any:
        assert self._child is not None
        assert self._wire is not None
        try:
            return self._wire.read(case, reply, self._hello)
        except BadReply as misfit:
            # After one line too many, each reply is to an earlier message and only seems wrong.
            with suppress(Ended, Overlong, Silent):
                for _ in range(still_due + 1):
                    self._child.read_line(0.5, self._conditions.tick)
                raise BadReply(f"{_SURPLUS}, which may be why it {misfit}") from None
            raise

    def _stop(self) -> str:
        """Kill it, and give the end of its stderr. Closing stdin could add an error about that."""
        child = self._child
        time.sleep(0.05)  # for stderr to be read
        self.reset()
        return child.output if child else ""

    def _give_up(self, error: BadReply, message: str) -> Unusable:
        """After a bad reply, later replies cannot be matched to messages, so none is judged."""
        text = f"the program {error}\nthe message was: {describe(message, 300, str)}"
        return Unusable(with_output(text, self._stop()))


def _read_hello(reply: dict[str, Any]) -> list[str]:
    version, contracts = reply.get("protocol"), reply.get("contracts")
    if version is not None and (isinstance(version, bool) or version != PROTOCOL):
        raise BadReply(f"speaks protocol version {quote(version)}; this kit speaks {PROTOCOL}")
    if version is None or not isinstance(contracts, list):
        expected = f'{{"protocol": {PROTOCOL}, "contracts": ["scheduler"]}}'
        raise BadReply(f"answered hello with {quote(reply)}, not with, say, {expected} ({NO_LOGS})")
    return [name for name in contracts if isinstance(name, str)]
