"""A workload as a call of the public `run_engine`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from batching_conformance._contracts.engine.case import Workload
from batching_conformance._contracts.engine.judge import Found
from batching_conformance._contracts.engine.storage import to_json
from batching_conformance._core.contract import Script

_WIDTH = 75


def script(earlier: Sequence[Workload], found: Found, adapter: str) -> Script:
    body = [line for workload in earlier for line in _call("run_engine", adapter, workload)]
    body += [*_call("run = run_engine", adapter, found.case), "assert not run.violations, run"]
    return Script(["from batching_conformance import run_engine"], [], body)


def _call(function: str, adapter: str, workload: Workload) -> Iterator[str]:
    arguments = to_json(workload)
    yield "requests = ["
    for request in arguments.pop("requests"):
        request["prompt"] = _prompt(request["prompt"])
        request["id"] = repr(request["id"])
        yield from _filled("    dict(", [f"{key}={value}" for key, value in request.items()], "),")
    yield "]"
    limits = [f"{name}={value}" for name, value in arguments.items() if value]
    yield from _filled(f"{function}(", [adapter, "requests", *limits], ")")


def _prompt(tokens: list[int]) -> str:
    if len(tokens) > 2 and len(set(tokens)) == 1:
        return f"[{tokens[0]}] * {len(tokens)}"
    runs = ((token, len(list(same))) for token, same in groupby(tokens))
    items = (f"*[{token}] * {n}" if n > 4 else ", ".join([str(token)] * n) for token, n in runs)
    return f"[{', '.join(items)}]"


def _filled(opening: str, items: list[str], closing: str) -> list[str]:
    lines = [opening + items[0]]
    for item in items[1:]:
        if len(f"{lines[-1]}, {item}{closing}") > _WIDTH:
            lines[-1:] = [f"{lines[-1]},", " " * len(opening) + item]
        else:
            lines[-1] += f", {item}"
    return [*lines[:-1], lines[-1] + closing]
