"""What `run_batcher` and `run_engine` give for a broken rule."""

from typing import Self


class Violation(str):
    """A rule's id, a colon and one sentence."""

    __slots__ = ()

    @classmethod
    def of(cls, rule: str, sentence: str) -> Self:
        return cls(f"{rule}: {sentence}")

    @property
    def rule(self) -> str:
        return self.partition(":")[0]
