"""Everything in the corpus, with its contract and its labels."""

import importlib
import pkgutil
from types import SimpleNamespace
from typing import NamedTuple

FOLDERS = {
    "scheduler": "schedulers",
    "simulator": "simulators",
    "async": "async_batchers",
    "threaded": "threaded_batchers",
    "engine": "engines",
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
        """Such as ``async:CallLater``. It stays the same when the member moves to another file."""
        return f"{self.contract}:{self.target.partition(':')[2]}"


def _marked(contract):
    """The module, the name and the object of each member of a contract."""
    package = importlib.import_module(f"corpus.{FOLDERS[contract]}")
    for file in pkgutil.iter_modules(package.__path__):
        if file.name.startswith(("faulty_", "valid_")):
            module = importlib.import_module(f"{package.__name__}.{file.name}")
            for name, value in vars(module).items():
                # Its own mark, not one that it inherits.
                if "breaks" in getattr(value, "__dict__", {}):
                    yield module.__name__, name, value


def members(contract=None, *, faulty=None):
    found = []
    for kind in [contract] if contract else FOLDERS:
        for module, name, value in _marked(kind):
            marks = vars(value)
            if faulty in (None, bool(marks["breaks"])):
                member = Member(
                    kind,
                    f"{module}:{name}",
                    marks["breaks"],
                    marks.get("misjudged"),
                    marks.get("keeps_optional", ()),
                    marks.get("needs_effort", "gate"),
                )
                found.append(member)
    return found


def implementations(contract):
    """The members of a contract as attributes, whichever file each is in."""
    return SimpleNamespace(**{name: value for _, name, value in _marked(contract)})


def target_of(name):
    """The ``module:attribute`` of the member with such a name as ``async:CallLater``."""
    contract = name.partition(":")[0]
    return next(member.target for member in members(contract) if member.name == name)
