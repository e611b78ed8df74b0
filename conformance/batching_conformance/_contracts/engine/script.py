"""A workload as a call of the public `run_engine`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from batching_conformance._contracts.engine.case import Workload, with_plain_ids
from batching_conformance._contracts.engine.judge import Found
from batching_conformance._contracts.engine.storage import to_json
from batching_conformance._core.contract import Script

_WIDTH = 75
_MOST_NAMED = 6


def script(earlier: Sequence[Workload], found: Found, adapter: str) -> Script:
    body = [line for workload in earlier for line in _call("run_engine", adapter, workload)]
    body += [*_call("run = run_engine", adapter, found.case), "assert not run.violations, str(run)"]
    return Script(["from batching_conformance import run_engine"], [], body)


def _call(function: str, adapter: str, workload: Workload) -> Iterator[str]:
    arguments = to_json(workload)
    yield "requests = ["
    yield from _request_lines(arguments.pop("requests"), workload)
    yield "]"
    limits = [f"{name}={value}" for name, value in arguments.items() if value]
    yield from _filled(f"{function}(", [adapter, "requests", *limits], ")")


def _request_lines(requests: list[dict[str, Any]], workload: Workload) -> Iterator[str]:
    """In a long list the IDs are left to their defaults, so that like requests share a line."""
    is_long = len(requests) > _MOST_NAMED and workload.requests == with_plain_ids(workload.requests)
    for request in requests:
        request.update(id=repr(request["id"]), prompt=_prompt(request["prompt"]))
        if is_long:
            del request["id"]
    for request, alike in groupby(requests):
        items, copies = [f"{key}={value}" for key, value in request.items()], len(list(alike))
        if copies == 1:
            yield from _filled("    dict(", items, "),")
        else:
            yield from _filled("    *[dict(", items, f")] * {copies},")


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
