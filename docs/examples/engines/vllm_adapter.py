"""vLLM's scheduler and KV cache manager, unmodified, on the CPU and with no weights.

The adapter takes the place of vLLM's worker. Like the worker, it knows only what the scheduler's
output tells it, so a mistake in that output shows. It uses internals, which move between releases.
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
from functools import cache

import torch
from transformers import LlamaConfig
from vllm import ModelRegistry, SamplingParams
from vllm.config import CacheConfig, DeviceConfig, ModelConfig, SchedulerConfig, VllmConfig
from vllm.utils.hashing import get_hash_fn_by_name
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheConfig, KVCacheGroup
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request, RequestStatus
from vllm.v1.structured_output import StructuredOutputManager

BLOCK_SIZE = 4  # Small, so that short prompts fill blocks and share them.
MAX_LENGTH = 1 << 16  # vLLM cuts a request off here, so it is far beyond any case.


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
def vllm_config(max_batch_size, max_step_tokens, lag):
    return VllmConfig(
        model_config=model_config(),
        device_config=DeviceConfig("cpu"),
        cache_config=CacheConfig(block_size=BLOCK_SIZE),
        scheduler_config=SchedulerConfig(
            max_num_seqs=max_batch_size,
            max_num_batched_tokens=max_step_tokens,
            max_model_len=MAX_LENGTH,
            is_encoder_decoder=False,
            async_scheduling=bool(lag),
        ),
    )


def build_scheduler(config, kv_tokens):
    # One more, for the null block that vLLM never hands out.
    blocks = config.cache_config.num_gpu_blocks = kv_tokens // BLOCK_SIZE + 1
    spec = AttentionSpec(block_size=BLOCK_SIZE, num_kv_heads=1, head_size=1, dtype=torch.float32)
    group = KVCacheGroup({"layer": spec}, FullAttentionManager.config(), BLOCK_SIZE)
    return config.scheduler_config.get_scheduler_cls()(
        vllm_config=config,
        kv_cache_config=KVCacheConfig(blocks, kv_cache_tensors=[], kv_cache_groups=[group]),
        structured_output_manager=StructuredOutputManager(config),
        block_size=BLOCK_SIZE,
    )


def slots_in(blocks):
    return lambda position: blocks[position // BLOCK_SIZE] * BLOCK_SIZE + position % BLOCK_SIZE


class Worker:
    """Keeps its own copy of each request's tokens and blocks: the scheduler sends only changes."""

    def __init__(self, model):
        self.model = model
        self.tokens = {}
        self.blocks = {}

    def execute(self, plan):
        for id in plan.finished_req_ids | (plan.preempted_req_ids or set()):
            self.tokens.pop(id, None)
            self.blocks.pop(id, None)

        starts = {}
        for new in plan.scheduled_new_reqs:  # A request that is resumed comes as a new one.
            self.tokens[new.req_id] = list(new.prefill_token_ids)
            self.blocks[new.req_id] = list(new.block_ids[0])
            starts[new.req_id] = new.num_computed_tokens
        known = plan.scheduled_cached_reqs
        for id, start, added in zip(
            known.req_ids, known.num_computed_tokens, known.new_block_ids, strict=True
        ):
            self.blocks[id] += added[0] if added else []
            starts[id] = start

        rows = []
        for id, count in plan.num_scheduled_tokens.items():
            start = starts[id]
            tokens = self.tokens[id][start : start + count]
            rows.append((id, start, tokens, slots_in(self.blocks[id])))

        sampled = []
        for (id, start, tokens, _), token in zip(
            rows, self.model(rows) if rows else [], strict=True
        ):
            # A chunk that stops short of the prompt's end gives no token.
            sampled.append([token] if start + len(tokens) == len(self.tokens[id]) else [])
            self.tokens[id] += sampled[-1]
        return ModelRunnerOutput(req_ids=[row[0] for row in rows], sampled_token_ids=sampled)


class Engine:
    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens, lag):
        config = vllm_config(max_batch_size, max_step_tokens or 256, lag)
        self.scheduler = build_scheduler(config, kv_tokens or 2048)
        self.worker = Worker(model)
        self.lag = lag
        self.in_flight = []
        # The prefix cache finds nothing unless each request is given a way to hash its blocks.
        hash_function = get_hash_fn_by_name(config.cache_config.prefix_caching_hash_algo)
        init_none_hash(hash_function)
        self.hasher = get_request_block_hasher(BLOCK_SIZE, hash_function)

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


def adapter(model, max_batch_size, max_step_tokens, kv_tokens):
    return Engine(model, max_batch_size, max_step_tokens, kv_tokens, lag=0)


def async_adapter(model, max_batch_size, max_step_tokens, kv_tokens):
    return Engine(model, max_batch_size, max_step_tokens, kv_tokens, lag=1)
