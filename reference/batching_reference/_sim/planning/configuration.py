"""The server and the load that a trace is simulated with."""

from dataclasses import KW_ONLY, dataclass, field

from batching_reference._arguments import require_count, require_finite

BLOCK_TOKENS = 16
MIN_RATE = 1e-6
MAX_RATE = 1e6

STEP_COSTS = ("time_per_token", "prefill_time_per_token", "context_time_per_token")
ENGINE_OPTIONS = ("max_step_tokens", "kv_tokens", *STEP_COSTS[1:])


@dataclass(frozen=True, slots=True)
class Configuration:
    """One server to try. The fields are the options of ``batching-sim``, with times in seconds.

    Any of ``max_step_tokens``, ``kv_tokens``, ``prefill_time_per_token`` and
    ``context_time_per_token`` switches on the engine model, in which prompts and memory count.
    ``max_wait_ms`` makes the batching static. The limits are those of each replica.
    """

    max_batch_size: int
    time_per_token: float
    _: KW_ONLY
    max_wait_ms: float | None = None
    max_step_tokens: int | None = None
    kv_tokens: int | None = None
    prefill_time_per_token: float | None = None
    context_time_per_token: float | None = None
    replicas: int = 1
    rate: float = 1.0
    fitted_batch_size: float | None = field(default=None, compare=False, repr=False)
    """The mean batch size of the recording that the costs come from. A run far from it warns."""

    def __post_init__(self) -> None:
        require_count("max_batch_size", self.max_batch_size, minimum=1)
        require_count("replicas", self.replicas, minimum=1)
        require_finite("time_per_token", self.time_per_token, minimum=0)
        require_finite("rate", self.rate, minimum=MIN_RATE)
        if self.max_step_tokens is not None:
            require_count("max_step_tokens", self.max_step_tokens, minimum=1)
        if self.kv_tokens is not None:
            require_count("kv_tokens", self.kv_tokens, minimum=BLOCK_TOKENS)
        for name in ("max_wait_ms", *STEP_COSTS[1:]):
            if getattr(self, name) is not None:
                require_finite(name, getattr(self, name), minimum=0)
        if self.max_wait_ms is not None and self.models_engine:
            raise ValueError("static batching (max_wait_ms) has no model of prompts and memory")

    @property
    def batching(self) -> str:
        """``continuous`` or ``static``."""
        return "continuous" if self.max_wait_ms is None else "static"

    @property
    def models_engine(self) -> bool:
        """Whether prompts and memory count."""
        return any(getattr(self, name) is not None for name in ENGINE_OPTIONS)
