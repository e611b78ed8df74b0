"""vLLM's scheduler and KV cache managers, unmodified, on the CPU and with no weights.

Each adapter at the end of this file configures the scheduler as one kind of model would.
`vllm_worker` takes the place of vLLM's worker. Both use internals, which move between releases.
"""

# ruff: noqa: E402
import logging
import os

# vLLM and its dependencies read these as they are imported.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["VLLM_NO_USAGE_STATS"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # There is no work for a pool of threads.
logging.getLogger("vllm").setLevel(logging.CRITICAL)  # It reports each missing GPU library.

import tempfile
from dataclasses import dataclass
from functools import cache

import torch
from transformers import LlamaConfig
from vllm import ModelRegistry, SamplingParams
from vllm.config import (
    CacheConfig,
    DeviceConfig,
    KVTransferConfig,
    ModelConfig,
    SchedulerConfig,
    VllmConfig,
)
from vllm.utils.hashing import get_hash_fn_by_name
from vllm.v1.core.kv_cache_utils import (
    get_request_block_hasher,
    init_none_hash,
    resolve_kv_cache_block_sizes,
)
from vllm.v1.core.single_type_kv_cache_manager import (
    FullAttentionManager,
    MambaManager,
    SlidingWindowManager,
)
from vllm.v1.kv_cache_interface import (
    AttentionSpec,
    KVCacheConfig,
    KVCacheGroup,
    KVCacheTensor,
    MambaSpec,
)
from vllm.v1.request import Request, RequestStatus
from vllm.v1.structured_output import StructuredOutputManager
from vllm_worker import Worker

MAX_LENGTH = 1 << 16  # vLLM cuts a request off here, so it is far beyond any case.
HOST_BLOCKS = 24  # Few enough that the host has to evict too.


@dataclass(frozen=True)
class Setup:
    """One way to run vLLM. It is an adapter too."""

    block_size: int = 4
    lag: int = 0
    window: int | None = None
    # With a Mamba layer beside the attention layer. A prefix hit may then end inside a block.
    hybrid: bool = False
    offload: bool = False

    def __call__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        return Engine(self, model, max_batch_size, max_step_tokens or 256, kv_tokens or 2048)


class StubModel(torch.nn.Module):
    """Never built. vLLM inspects a model's class, and a real one would import GPU kernels."""

    def __init__(self, vllm_config): ...
    def embed_input_ids(self, input_ids): ...
    def forward(self, input_ids, positions): ...
    def compute_logits(self, hidden_states): ...


ModelRegistry.register_model("StubModel", StubModel)


@cache
def model_config():
    # vLLM reads a model's config from a folder, and keeps all that the scheduler needs.
    with tempfile.TemporaryDirectory() as folder:
        stub = LlamaConfig(architectures=["StubModel"], max_position_embeddings=MAX_LENGTH)
        stub.save_pretrained(folder)
        return ModelConfig(model=folder, skip_tokenizer_init=True, enforce_eager=True)


@cache  # Validating a config takes longer than building a scheduler.
def vllm_config(setup, max_batch_size, max_step_tokens):
    offloading = KVTransferConfig(
        kv_connector="SimpleCPUOffloadConnector",
        kv_role="kv_both",
        kv_connector_extra_config={"num_cpu_blocks": HOST_BLOCKS},
    )
    return VllmConfig(
        model_config=model_config(),
        device_config=DeviceConfig("cpu"),
        cache_config=CacheConfig(
            block_size=setup.block_size,
            prefix_match_unit=setup.block_size // 2 if setup.hybrid else None,
        ),
        scheduler_config=SchedulerConfig(
            max_num_seqs=max_batch_size,
            max_num_batched_tokens=max_step_tokens,
            max_model_len=MAX_LENGTH,
            is_encoder_decoder=False,
            async_scheduling=bool(setup.lag),
        ),
        kv_transfer_config=offloading if setup.offload else None,
    )


def cache_config(setup, blocks):
    size = setup.block_size
    attention = AttentionSpec(block_size=size, num_kv_heads=1, head_size=1, dtype=torch.float32)
    manager = FullAttentionManager.config()
    if setup.window:
        manager = SlidingWindowManager.config(sliding_window=setup.window)
    groups = [KVCacheGroup({"attention": attention}, manager, size)]
    if setup.hybrid:
        mamba = MambaSpec(block_size=size, shapes=((2 * size,),), dtypes=(torch.float32,))
        manager = MambaManager.config(enable_prefix_caching=True)
        groups.append(KVCacheGroup({"mamba": mamba}, manager, size))
    page = attention.page_size_bytes
    tensor = KVCacheTensor(blocks * page, ["attention"], blocks * page, page)  # Never allocated.
    return KVCacheConfig(blocks, [tensor], groups)


def build_scheduler(setup, config, kv_tokens):
    # One more, for the null block that vLLM never hands out.
    blocks = config.cache_config.num_gpu_blocks = kv_tokens // setup.block_size + 1
    caches = cache_config(setup, blocks)
    block_size, hash_block_size = resolve_kv_cache_block_sizes(caches, config)
    return config.scheduler_config.get_scheduler_cls()(
        vllm_config=config,
        kv_cache_config=caches,
        structured_output_manager=StructuredOutputManager(config),
        block_size=block_size,
        hash_block_size=hash_block_size,
    )


class Engine:
    def __init__(self, setup, model, max_batch_size, max_step_tokens, kv_tokens):
        self.lag, self.window = setup.lag, setup.window
        # A hybrid's states take blocks from the same pool: two for a request, and one for the
        # copy of each kind of block. So it needs four blocks to spare where others need one.
        self.block_size = 4 * setup.block_size if setup.hybrid else setup.block_size
        config = vllm_config(setup, max_batch_size, max_step_tokens)
        self.scheduler = build_scheduler(setup, config, kv_tokens)
        self.worker = Worker(model, setup.block_size, setup.hybrid)
        self.in_flight = []
        # The prefix cache finds nothing unless each request is given a way to hash its blocks.
        hash_function = get_hash_fn_by_name(config.cache_config.prefix_caching_hash_algo)
        init_none_hash(hash_function)
        self.hasher = get_request_block_hasher(self.scheduler.hash_block_size, hash_function)

    def add(self, id, prompt, max_tokens):
        params = SamplingParams(max_tokens=max_tokens)
        params.update_from_generation_config({}, eos_token_id=0)
        self.scheduler.add_request(
            Request(id, list(prompt), params, None, block_hasher=self.hasher)
        )

    def abort(self, id):
        self.scheduler.finish_requests([id], RequestStatus.FINISHED_ABORTED)

    def step(self):
        plan = self.scheduler.schedule()
        self.in_flight.append((plan, self.worker.execute(plan)))
        # With async scheduling, a step is planned before the results of the last one are read.
        if len(self.in_flight) <= self.lag:
            return []
        by_client = self.scheduler.update_from_output(*self.in_flight.pop(0))
        return [
            (output.request_id, token, output.finished)
            for client in by_client.values()
            for output in client.outputs
            for token in output.new_token_ids
        ]


adapter = Setup()
async_adapter = Setup(lag=1)
blocks_of_16 = Setup(block_size=16)
sliding_window = Setup(window=10)
recurrent_state = Setup(hybrid=True)
cpu_offloading = Setup(offload=True)
