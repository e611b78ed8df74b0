"""vLLM with one line of a cache manager broken, to show that the gate would notice.

Each adapter patches its line in memory when it is first called. The gate gives each its own
process, so do not use these with --batching-in-process.
"""

import inspect
from functools import cache
from types import CodeType

import vllm_adapter
from vllm.v1.core.single_type_kv_cache_manager import (
    FullAttentionManager,
    MambaManager,
    SlidingWindowManager,
)
from vllm.v1.simple_kv_offload.manager import SimpleCPUOffloadScheduler


def broken(adapter, method, right, wrong):
    def broken_adapter(model, max_batch_size, max_step_tokens, kv_tokens):
        patch(inspect.unwrap(getattr(method, "__func__", method)), right, wrong)
        return adapter(model, max_batch_size, max_step_tokens, kv_tokens)

    return broken_adapter


@cache
def patch(function, right, wrong):
    """Compile the function's module with the changed line, and give the function its new code."""
    source = inspect.getsource(function)
    assert source.count(right) == 1, f"{function.__qualname__} has changed"
    module = inspect.getsource(inspect.getmodule(function))
    edited = module.replace(source, source.replace(right, wrong))
    compiled = compile(edited, function.__code__.co_filename, "exec")
    [function.__code__] = (c for c in nested(compiled) if c.co_qualname == function.__qualname__)


def nested(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested(constant)


# A hit may cover the whole prompt, which leaves no token to compute.
blocks_of_16 = broken(
    vllm_adapter.blocks_of_16,
    FullAttentionManager.find_longest_cache_hit,
    "max_length // block_size):",
    "(max_length + 1) // block_size):",
)
# A block is freed while its last position is still in the window.
sliding_window = broken(
    vllm_adapter.sliding_window,
    SlidingWindowManager.get_num_skipped_tokens,
    "num_computed_tokens - self.num_retained_tokens",
    "num_computed_tokens - self.num_retained_tokens + 1",
)
# A cached state that ends inside a block moves to another, but is not copied there.
recurrent_state = broken(
    vllm_adapter.recurrent_state,
    MambaManager.allocate_new_blocks,
    "self._pending_cow_copies.append((source_block, cow_block))",
    "self._pending_cow_copies.append((cow_block, source_block))",
)
# An abort forgets a load that is under way.
cpu_offloading = broken(
    vllm_adapter.cpu_offloading,
    SimpleCPUOffloadScheduler.request_finished,
    "if load_state.load_event is not None:",
    "if False:",
)
