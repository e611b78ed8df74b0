"""The contracts, by the names users know them. Every pytest run loads this, so it stays light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from batching_conformance._engine.contract import Contract


class Kind(NamedTuple):
    """A contract's public names, and the folder that defines it."""

    name: str
    noun: str
    parameters: tuple[str, ...]
    flag: str
    node_prefix: str
    entry_point_group: str
    folder: str

    def contract(self) -> "Contract[Any]":
        contract: Contract[Any] = import_module(f"{__package__}.{self.folder}.contract").CONTRACT
        return contract


# fmt: off
KINDS = {kind.name: kind for kind in (
    Kind("scheduler", "a scheduler", ("max_batch_size", "max_wait_ms", "now_ms"),
         "--batching-impl", "batching", "pytest_batching.schedulers", "_scheduler"),
    Kind("simulator", "a simulator", ("requests", "max_batch_size", "time_per_token"),
         "--batching-sim", "batching-sim", "pytest_batching.simulators", "_simulator"),
    Kind("async", "an asyncio batcher's adapter", ("max_batch_size", "max_wait_ms", "emit"),
         "--batching-async", "batching-async", "pytest_batching.async_batchers", "_async"),
)}
# fmt: on

EFFORTS = ("quick", "gate", "thorough")
