"""Everything in the corpus, with its contract and its labels."""

import importlib
import pkgutil
from typing import NamedTuple

import corpus

_CONTRACTS = {
    "schedulers": "scheduler",
    "simulators": "simulator",
    "batchers": "async",
    "threaded": "threaded",
    "engines": "engine",
}


class Member(NamedTuple):
    contract: str
    target: str
    breaks: tuple[str, ...]
    misjudged: str | None
    # The optional rules that a valid member is known to keep, or "all".
    keeps_optional: tuple[str, ...] | str = ()
    effort: str = "gate"

    @property
    def name(self):
        return self.target.removeprefix("corpus.")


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
                marks = vars(value)
                member = Member(
                    _CONTRACTS[noun],
                    f"corpus.{module.name}:{name}",
                    labels,
                    marks.get("misjudged"),
                    marks.get("keeps_optional", ()),
                    marks.get("needs_effort", "gate"),
                )
                found.append(member)
    return found
