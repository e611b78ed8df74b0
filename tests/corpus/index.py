"""Everything in the corpus, with its contract and its labels."""

import importlib
import pkgutil
from typing import NamedTuple

import corpus

_CONTRACTS = {"schedulers": "scheduler", "simulators": "simulator", "batchers": "async"}


class Member(NamedTuple):
    contract: str
    target: str
    breaks: tuple[str, ...]
    misjudged: str | None


def members(contract=None, *, faulty=None):
    found = []
    for module in pkgutil.iter_modules(corpus.__path__):
        kind, noun, *_ = [*module.name.split("_"), ""]
        if kind not in ("faulty", "valid") or contract not in (None, _CONTRACTS[noun]):
            continue
        for name, value in vars(importlib.import_module(f"corpus.{module.name}")).items():
            # Its own mark, not one that it inherits.
            labels = getattr(value, "__dict__", {}).get("breaks")
            if labels is not None and faulty in (None, bool(labels)):
                target, misjudged = f"corpus.{module.name}:{name}", vars(value).get("misjudged")
                found.append(Member(_CONTRACTS[noun], target, labels, misjudged))
    return found
