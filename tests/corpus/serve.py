"""Serve a Python scheduler, simulator or both over the JSON Lines protocol.

python tests/corpus/serve.py [scheduler=module:attr] [simulator=module:attr]
"""

import contextlib
import importlib
import json
import os
import sys


def load(target):
    module, _, attribute = target.partition(":")
    return getattr(importlib.import_module(module), attribute)


def run_scheduler(build, message):
    now = message["start_ms"]
    scheduler = build(message["max_batch_size"], message["max_wait_ms"], now_ms=lambda: now)
    results = []
    for call in message["calls"]:
        now = call["at"]
        method = getattr(scheduler, call["call"])
        result = method(call["id"]) if "id" in call else method()
        results.append(list(result) if isinstance(result, list) else result)
    return {"results": results}


def run_simulator(simulate, message):
    result = simulate(message["requests"], message["max_batch_size"], message["time_per_token"])
    return {"result": dict(result) if hasattr(result, "keys") else result}


def as_json(value):
    return float(value) if hasattr(value, "__float__") else repr(value)


def reply_to(line, implementations):
    message = json.loads(line)
    if message["type"] == "hello":
        return json.dumps({"protocol": 1, "contracts": list(implementations)})
    run = {"scheduler": run_scheduler, "simulator": run_simulator}[message["type"]]
    try:
        return json.dumps(run(implementations[message["type"]], message), default=as_json)
    except Exception as error:
        return json.dumps({"error": f"{type(error).__name__}: {error}"})


def main(arguments):
    replies = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        targets = dict(argument.split("=", 1) for argument in arguments)
        implementations = {contract: load(target) for contract, target in targets.items()}
        for line in sys.stdin:
            print(reply_to(line, implementations), file=replies, flush=True)


if __name__ == "__main__":
    sys.path[:0] = [os.path.dirname(os.path.dirname(os.path.abspath(__file__))), os.getcwd()]
    main(sys.argv[1:])
