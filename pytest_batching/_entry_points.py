"""Implementations that installed packages register."""

from collections import Counter
from collections.abc import Iterator
from importlib.metadata import entry_points

from batching_conformance._api import KINDS, Subject, node_name, one_line
from batching_reference._table import table

_GROUPS = {kind.name: kind.entry_point_group for kind in KINDS.values() if kind.entry_point_group}


def declared() -> Iterator[Subject]:
    """Sorted, since xdist's workers must agree. Nothing is imported."""
    found = entry_points()
    for contract, group_name in _GROUPS.items():
        group = found.select(group=group_name)
        for name, target in sorted({(p.name, p.value.partition("[")[0].strip()) for p in group}):
            yield Subject(contract, node_name(name), target)


def registered() -> list[Subject]:
    """Where packages chose the same name, all count, and each goes by its target."""
    subjects = list(declared())
    uses = Counter(subject.node_id for subject in subjects)
    return [s if uses[s.node_id] == 1 else s._replace(name=node_name(s.target)) for s in subjects]


def groups() -> str:
    return ", ".join(_GROUPS.values())


def listing() -> str:
    rows = [(subject.kind_name, subject.name, subject.target) for subject in registered()]
    if not rows:
        return f"No implementation is registered. The entry-point groups are {groups()}."
    return "\n".join(map(one_line, table([("contract", "name", "target"), *rows])))
