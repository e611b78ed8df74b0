"""The contracts, by the names users know them. Every pytest run loads this, so it stays light."""

from typing import NamedTuple

EFFORTS = ("quick", "gate", "thorough")


class Kind(NamedTuple):
    """A contract's public names, and where it is defined."""

    name: str
    noun: str
    parameters: tuple[str, ...]
    flag: str
    node_prefix: str
    entry_point_group: str | None
    contract: str

    @property
    def is_python(self) -> bool:
        """Otherwise its flag names a JavaScript file."""
        return self.entry_point_group is not None

    @property
    def strategy(self) -> str:
        """What Hypothesis draws from, as ``module:function``. It lies beside the contract."""
        return f"{self.contract.rpartition('.')[0]}.strategies:cases"


_KINDS = (
    Kind(
        name="scheduler",
        noun="a scheduler",
        parameters=("max_batch_size", "max_wait_ms", "now_ms"),
        flag="--batching-impl",
        node_prefix="batching",
        entry_point_group="pytest_batching.schedulers",
        contract="batching_conformance._contracts.scheduler.contract:CONTRACT",
    ),
    Kind(
        name="simulator",
        noun="a simulator",
        parameters=("requests", "max_batch_size", "time_per_token"),
        flag="--batching-sim",
        node_prefix="batching-sim",
        entry_point_group="pytest_batching.simulators",
        contract="batching_conformance._contracts.simulator.contract:CONTRACT",
    ),
    Kind(
        name="async",
        noun="an asyncio batcher's adapter",
        parameters=("max_batch_size", "max_wait_ms", "emit"),
        flag="--batching-async",
        node_prefix="batching-async",
        entry_point_group="pytest_batching.async_batchers",
        contract="batching_conformance._contracts.timed.contract:ON_ASYNCIO",
    ),
    Kind(
        name="threaded",
        noun="a threaded batcher's adapter",
        parameters=("max_batch_size", "max_wait_ms", "emit"),
        flag="--batching-threaded",
        node_prefix="batching-threaded",
        entry_point_group="pytest_batching.threaded_batchers",
        contract="batching_conformance._contracts.timed.contract:ON_THREADS",
    ),
    Kind(
        name="engine",
        noun="an LLM engine's adapter",
        parameters=("model", "max_batch_size", "max_step_tokens", "kv_tokens"),
        flag="--batching-engine",
        node_prefix="batching-engine",
        entry_point_group="pytest_batching.engines",
        contract="batching_conformance._contracts.engine.contract:CONTRACT",
    ),
    Kind(
        name="batcher",
        noun="a JavaScript batcher's adapter",
        parameters=(),
        flag="--batching-node",
        node_prefix="batching-batcher",
        entry_point_group=None,
        contract="batching_conformance._contracts.timed.contract:IN_A_PROGRAM",
    ),
)
KINDS = {kind.name: kind for kind in _KINDS}
