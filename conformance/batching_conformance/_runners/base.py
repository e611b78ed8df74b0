"""What the engine asks of any way to run cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


class Runner(Protocol):
    # Whether progress shows within a case.
    sees_steps: bool
    # The names of the implementation's parameters, where they are known once it has started.
    parameters: tuple[str, ...]

    def start(self) -> None:
        """Get ready, unless ready already. Raises `Unusable`."""

    def send(self, cases: Sequence[Any]) -> None:
        """Begin to run the cases, in order. At most one sending is under way at a time."""

    def receive(self, patience: Sequence[float]) -> list[Any]:
        """What was observed of each case. The list ends early with a fatal `Abort`.

        ``patience`` says how long each case may go without progress.
        """

    def reset(self) -> None:
        """Forget all that earlier cases left behind."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Conditions:
    """``folder`` is where relative names start; ``tick`` is called often while waiting."""

    folder: str
    timeout: float
    tick: Callable[[], None]
