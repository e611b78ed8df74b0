"""Implementations that installed packages register."""

from importlib.metadata import entry_points

from batching_conformance._engine.subject import Subject
from batching_conformance._registry import KINDS
from batching_conformance._text import printable, table


def registered() -> list[Subject]:
    """Sorted, since xdist's workers must agree. Nothing is imported."""
    found, subjects = entry_points(), dict[str, Subject]()
    for kind in KINDS.values():
        group = found.select(group=kind.entry_point_group)
        for name, value in sorted({(point.name, point.value) for point in group}):
            target = value.partition("[")[0].strip()
            subject = Subject(kind.name, name, target)
            if subject.node_id in subjects:  # two packages chose one name, and both count
                subject = Subject(kind.name, target, target)
            subjects[subject.node_id] = subject
    return list(subjects.values())


def groups() -> str:
    return ", ".join(kind.entry_point_group for kind in KINDS.values())


def listing() -> str:
    rows = [(subject.contract, subject.name, subject.target) for subject in registered()]
    if not rows:
        return f"No implementation is registered. The entry-point groups are {groups()}."
    return printable("\n".join(table([("contract", "name", "target"), *rows])))
