"""How cases get played. A driver plays one case; a runner decides in which process."""

from collections.abc import Callable, MutableSequence, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

# A driver writes the step that it has reached to heartbeat[STEP]. That is shared memory, so the
# step is known even after a crash, and a slow implementation can be told from a hung one.
Heartbeat = MutableSequence[int]
STEP, CASE = range(2)

# Called often while a process is waited for. It may show progress, or raise to end the wait.
Tick = Callable[[], object]


def do_nothing(*arguments: object) -> None:
    """For a callback that is not needed."""


class Driver(NamedTuple):
    """A contract's way to play cases on a Python implementation. It is sent to the worker."""

    # Given the implementation, a case and the heartbeat, it returns what it saw as plain data.
    play: Callable[[Any, Any, Heartbeat], Any]
    # Entered before the implementation is imported, to take hold of its clocks or threads.
    environment: Callable[[], AbstractContextManager[object]] = nullcontext
    # Whether ``play`` shows progress within a case.
    reports_steps: bool = True
    # For implementations that take long to import and hold much memory. Their worker is seldom
    # started anew.
    is_heavy: bool = False


class Runner(Protocol):
    """A worker process, a program in another language, or pytest's own process."""

    # Whether progress shows within a case.
    sees_steps: bool
    # The names of the implementation's parameters, where they are known once it has started.
    parameters: tuple[str, ...]

    def start(self) -> None:
        """Get ready, unless ready already. Raises `Unusable`."""

    def send(self, cases: Sequence[Any]) -> None:
        """Begin to play the cases, in order. The next call must be to `receive` or `reset`."""

    def receive(self, patience: Sequence[float]) -> list[Any]:
        """What was observed of each case. The list ends early with a fatal `Abort`.

        None stands for a result that was lost with the process. ``patience`` says how many
        seconds each case may go without progress.
        """

    def reset(self) -> None:
        """Forget all that earlier cases left behind."""

    def close(self) -> None: ...
