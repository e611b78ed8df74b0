"""What an engine says of its design, through optional attributes."""

import operator
from typing import Any, NamedTuple

from batching_conformance._text import describe

# The size of a block, unless the engine declares another. All cases are first made for this one.
BLOCK = 4
# A case with no limit on the cache has 2,048 slots, of which one block is to spare.
LARGEST_BLOCK = 1024


class BrokenInterface(Exception):
    """The engine handed over something that the contract has no meaning for."""


class Design(NamedTuple):
    """The engine's attributes of the same names. The driver reads them from each new engine."""

    block_size: int = BLOCK
    splits_prompts: bool = True
    window: int | None = None
    lag: int = 0
    # These two are not attributes, but what the probe saw: whether the engine copies slots or keeps
    # recurrent state, and how many tokens a request can get in one step.
    copies_or_has_state: bool = False
    rounds: int = 1

    @property
    def block(self) -> int:
        """The block that cases are made for. Those for blocks of 4 also suit blocks of 1 and 2."""
        return BLOCK if BLOCK % self.block_size == 0 else self.block_size

    def whole_blocks(self, tokens: int) -> int:
        """``tokens``, rounded up to a multiple of `block`."""
        return tokens + -tokens % self.block

    @property
    def declared(self) -> dict[str, Any]:
        """The attributes that do not have their defaults."""
        values = {name: getattr(self, name) for name in _ATTRIBUTES}
        return {name: value for name, value in values.items() if value != getattr(PLAIN, name)}


PLAIN = Design()

# For each attribute, the values that it may have, and those in words.
_ATTRIBUTES = {
    "block_size": (range(1, LARGEST_BLOCK + 1), f"an int from 1 to {LARGEST_BLOCK:,}"),
    "splits_prompts": (range(2), "True or False"),
    "window": (range(1, 2**63), "an int of 1 or more"),
    "lag": (range(2), "0 or 1"),
}


def read_design(engine: object) -> Design:
    """An attribute that is missing or None has its default. Raises `BrokenInterface`."""
    values: dict[str, Any] = {}
    for name, (allowed, in_words) in _ATTRIBUTES.items():
        value = getattr(engine, name, None)
        if value is None:
            continue
        if not hasattr(value, "__index__") or operator.index(value) not in allowed:
            raise BrokenInterface(
                f"returned an engine whose {name} is {describe(value)}, not {in_words}"
            )
        values[name] = bool(value) if name == "splits_prompts" else int(value)
    return Design(**values)
