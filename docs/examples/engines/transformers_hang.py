"""The hang that the gate finds in transformers 5.27.1, through its public API alone.

When the cache is full, transformers pre-empts a request and admits nobody until another finishes.
A cancellation doesn't count as finishing. So once every running request is cancelled, the
pre-empted one and all later ones wait for good, beside an empty cache.
"""

import os

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")

from transformers import ContinuousBatchingConfig, GenerationConfig, LlamaConfig, LlamaForCausalLM

PATIENCE = 5  # Seconds without a token. A step takes a few milliseconds.
LENGTHS = {"a": 500, "b": 500, "c": 1}  # The cache has room for a or b, and not for both.


def serve(model, cancel):
    manager = model.init_continuous_batching(
        GenerationConfig(do_sample=False, eos_token_id=-1),
        ContinuousBatchingConfig(page_size=4, num_blocks=128, max_batch_tokens=64),
    )
    received = dict.fromkeys(LENGTHS, 0)

    def add(id, prompt):
        manager.add_request(prompt, id, max_new_tokens=LENGTHS[id], streaming=True)

    def read_until(done):
        while not done():
            result = manager.get_result(timeout=PATIENCE)
            if result is None:
                return False
            if result.error:
                raise RuntimeError(result.error)
            received[result.request_id] = len(result.generated_tokens)
        return True

    add("a", [1, 2, 3, 4])
    add("b", [5, 6, 7, 8])
    manager.start()
    try:
        # The two advance together until b is pre-empted.
        if not read_until(lambda: received["a"] > received["b"] + 10):
            raise RuntimeError(f"b was never pre-empted: {received}")
        print(f"  b is pre-empted after {received['b']} tokens")
        if cancel:
            manager.cancel_request("a")
            print("  a is cancelled")
        add("c", [9])
        print("  c arrives, and asks for one token")
        served = read_until(lambda: all(received[id] == LENGTHS[id] for id in "bc"))
        outcome = "b and c finished" if served else f"HANG: no token for {PATIENCE} s"
        print(f"  {outcome}. Tokens: {received}. Thread alive: {manager.is_running()}")
    finally:
        manager.stop(hard_stop=True)  # An ordinary stop would wait for b and c.


if __name__ == "__main__":
    config = LlamaConfig(
        vocab_size=16,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
    )
    model = LlamaForCausalLM(config)
    print("Without a cancellation:")
    serve(model, cancel=False)
    print("With one:")
    serve(model, cancel=True)
