"""The continuous batching of transformers, unmodified, on the CPU and with no weights.

Pre-emption lives in the batch processor and not in the scheduler, so the adapter drives the whole
processor. It never starts the manager's thread: `step` is one turn of that thread's loop, with the
kit's model in place of the forward pass. It uses internals, which move between releases.
"""

import os

# transformers and its dependencies read these as they are imported.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # On tensors this small, threads only cost time.

from functools import cache

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig, LlamaConfig, LlamaForCausalLM
from transformers.generation.continuous_batching.cache import hook_cached_tensor_meta

PAGE_SIZE = 4  # The smallest that transformers allows.


@cache
def tiny_llama():
    """A model that only gives the cache its shape, and that shape, which takes a forward pass."""
    # The cache grows in sectors of 128 bytes or more. With these sizes a page fills a sector, so
    # the cache has just as many pages as are asked for.
    config = LlamaConfig(
        vocab_size=1000,
        hidden_size=4,
        intermediate_size=4,
        num_hidden_layers=1,
        num_attention_heads=1,
    )
    llama = LlamaForCausalLM(config)
    return llama, hook_cached_tensor_meta(llama, num_tokens=1)


class Engine:
    def __init__(self, model, max_batch_size, max_step_tokens, kv_tokens):
        llama, cache_shape = tiny_llama()
        self.manager = llama.init_continuous_batching(
            GenerationConfig(do_sample=False, eos_token_id=0),
            ContinuousBatchingConfig(
                page_size=PAGE_SIZE,
                num_blocks=(kv_tokens or 2048) // PAGE_SIZE,
                max_batch_tokens=max_step_tokens or 256,
                max_requests_per_batch=max_batch_size,
                max_blocks_per_request=0,  # Block tables are for GPU kernels.
                use_async_batching=False,
            ),
        )
        self.processor = self.manager._build_cache_and_batch_processor(
            cache_shape, self.manager.continuous_batching_config
        )
        self.model = model
        self.sent = {}

    def add(self, id, prompt, max_tokens):
        self.sent[id] = 0
        self.manager.add_request(prompt, id, max_new_tokens=max_tokens, streaming=True)

    def abort(self, id):
        self.manager.cancel_request(id)

    def step(self):
        if self.processor.prepare_next_batch():
            self.forward(self.processor.inputs_and_outputs)
            self.processor.update_batch()
        return list(self.outputs())

    def forward(self, batch):
        # Tokens, positions and slots come from the tensors that the real model would be given.
        tokens, positions = batch.input_ids.tolist(), batch.position_ids.tolist()
        edges = batch.cumulative_seqlens_q.tolist()
        context_edges = batch.cumulative_seqlens_k["full_attention"].tolist()
        writes = batch.write_index_storage[0, : batch.true_write_sizes[0]].tolist()
        reads = batch.read_index_storage[0, : batch.true_read_sizes[0]].tolist()

        rows = []
        for index, request in enumerate(batch.requests_in_batch):
            first, end = edges[index : index + 2]
            start, context = positions[first], context_edges[index]
            slots = reads[context : context + start] + writes[first:end]
            rows.append((request.state.request_id, start, tokens[first:end], slots.__getitem__))

        # The processor expects no token for a chunk that stops short of the prompt's end.
        results = zip(batch.requests_in_batch, self.model(rows), strict=True)
        sampled = [token for request, token in results if request.has_new_token]
        batch.output_ids[0, : len(sampled)] = torch.tensor(sampled, dtype=torch.int32)

    def outputs(self):
        while result := self.manager.get_result(timeout=0):
            if result.error:
                raise RuntimeError(result.error)
            # Each streamed result repeats all the tokens so far.
            id, tokens = result.request_id, result.generated_tokens
            for token in tokens[self.sent[id] :]:
                yield id, token, result.is_finished()
            self.sent[id] = len(tokens)


def adapter(model, max_batch_size, max_step_tokens, kv_tokens):
    return Engine(model, max_batch_size, max_step_tokens, kv_tokens)
