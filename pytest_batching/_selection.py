"""Which implementations a run is about."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pytest

from batching_conformance._api import (
    KINDS,
    Import,
    Saved,
    Subject,
    describe,
    node_name,
    read_saved,
    split_command,
    suggestion,
)
from pytest_batching import _entry_points
from pytest_batching._command_line import CommandLine
from pytest_batching._options import BY_PREFIX, NODE_ID
from pytest_batching._settings import path_in


class Choice(NamedTuple):
    """One implementation, and how it came to be chosen."""

    subject: Subject
    # Where the name was given, for messages.
    origin: str
    # It was chosen by a typed flag or id, so at least one of its checks must run.
    is_demanded: bool = False
    # The user did not write the target. If it names nothing, that is no usage error but a failure.
    is_registered: bool = False
    is_by_id: bool = False
    # The checks that node ids name, if they narrow it.
    only: frozenset[str] | None = None
    # The cases of a report that is replayed.
    saved: list[Saved] | None = None


class Selection(NamedTuple):
    """``suite`` is what gets checked. ``standing`` is what the ini key and the hook name.

    The fixtures use a standing scheduler even when a typed path leaves it out of the suite.
    """

    suite: list[Choice]
    standing: list[Choice]
    replaces_own_tests: bool


def select(config: pytest.Config, command_line: CommandLine) -> Selection:
    """Also takes our node ids out of ``config.args``, since they are no paths."""
    has_path = command_line.has_path(config)
    ids = [match for arg in config.args if (match := NODE_ID.fullmatch(arg))]
    config.args = [arg for arg in config.args if not NODE_ID.fullmatch(arg)]
    flagged, standing = list(_from_flags(config, command_line)), list(_standing(config))
    if (replay := config.getoption("batching_replay")) is not None:
        command_line.require("--batching-replay")
        return Selection(_from_report(config, replay, flagged), [], replaces_own_tests=True)
    is_suite_only = bool(config.getoption("batching_only"))
    wanted = list(flagged)
    if not has_path or (is_suite_only and not ids):
        wanted += standing
    by_id = _from_node_ids(ids, [*flagged, *standing], command_line)
    # A program's id picks one of its contracts, and its flag must not bring the others back.
    programs = {choice.subject.target for choice in by_id if choice.subject.is_program}
    suite = _unique([*by_id, *(c for c in wanted if c.subject.target not in programs)])
    has_only_ids = bool(ids) and not config.args
    return Selection(suite, standing, replaces_own_tests=is_suite_only or has_only_ids)


def _unique(choices: list[Choice]) -> list[Choice]:
    first: dict[tuple[str, bool], Choice] = {}
    for choice in choices:
        first.setdefault((choice.subject.node_id, choice.subject.is_program), choice)
    return list(first.values())


def _named(contract: str, name: str, origin: str) -> Choice:
    """Resolve a target or an entry point's name, or raise a usage error with a likely remedy."""
    name = name.strip()
    if not KINDS[contract].is_python:
        return Choice(Subject(contract, node_name(name), name), origin)
    if ":" in name:
        target = re.sub("::+", ":", name)  # pytest users often write file.py::Class
        return Choice(Subject(contract, node_name(name), target), origin)
    known = [s for s in _entry_points.declared() if s.kind_name == contract]
    if len(named := [s for s in known if s.name == name]) > 1:
        targets = " or ".join(subject.target for subject in named)
        raise pytest.UsageError(f"{origin}: several packages register that name; write {targets}")
    if named:
        return Choice(named[0], origin, is_registered=True)
    hint = suggestion(name, [s.name for s in known]) or "write module:attr or path/file.py:attr"
    if re.fullmatch(r"[\w.]+\.[A-Z]\w*", name):
        hint = f"did you mean {':'.join(name.rsplit('.', 1))}?"
    elif other := next((s for s in _entry_points.declared() if s.name == name), None):
        hint = f"it is {other.kind.noun}, so use {other.kind.flag}"
    elif re.search(r"\.(csv|tsv|jsonl?|gz)$", name):
        hint = "a trace file goes to --batching-trace, or to the batching-sim command"
    elif re.fullmatch(r"\S+\.[cm]?js", name):
        hint = "for a JavaScript batcher, use --batching-node; for a program, --batching-cmd"
    elif re.search(r"[ /]", name) and not name.endswith(".py"):
        hint = "for a program, use --batching-cmd"
    raise pytest.UsageError(f"{origin}: no {contract} is registered as {name!r}; {hint}")


def _from_flags(config: pytest.Config, command_line: CommandLine) -> Iterator[Choice]:
    for kind in KINDS.values():
        for name in config.getoption(kind.flag) or ():
            choice = _named(kind.name, name, f"{kind.flag}={name}")
            yield choice._replace(is_demanded=command_line.has_value(kind.flag, name))
    for command in config.getoption("batching_cmd") or ():
        origin = f"--batching-cmd={command}"
        try:
            split_command(command)
        except ValueError as error:
            raise pytest.UsageError(f"{origin}: {error}") from None
        # The contract is a placeholder until the program says which ones it speaks.
        subject = Subject("scheduler", node_name(command), command, is_program=True)
        yield Choice(subject, origin, command_line.has_value("--batching-cmd", command))
    if config.getoption("batching_all"):
        subjects = _entry_points.registered()
        if not subjects:
            raise pytest.UsageError(
                "--batching-all: no implementation is registered; install a package that has an "
                f"entry point in one of {_entry_points.groups()}"
            )
        for subject in subjects:
            is_typed = command_line.has_flag("--batching-all")
            yield Choice(subject, "--batching-all", is_typed, is_registered=True)


def _standing(config: pytest.Config) -> Iterator[Choice]:
    for line in config.getini("batching_impls"):
        word, _, rest = line.replace("\t", " ").partition(" ")
        contract, name = (word, rest) if word in KINDS and rest else ("scheduler", line)
        yield _from_root(config, _named(contract, name, f"batching_impls = {line}"))
    hook = "pytest_batching_implementations"
    results = getattr(config.hook, hook)(config=config)
    pairs = [pair for result in results for pair in (result if _is_many(result) else [result])]
    for pair in pairs:
        is_pair = isinstance(pair, tuple | list) and [type(part) for part in pair] == [str, str]
        if not is_pair or pair[0] not in KINDS:
            raise pytest.UsageError(
                f"{hook} gave {describe(pair)}; it should return pairs such as "
                f"('scheduler', 'mypkg:Scheduler'), where the first is one of {', '.join(KINDS)}"
            )
    for contract, name in sorted(map(tuple, pairs)):
        yield _from_root(config, _named(contract, name, f"{name} (from {hook})"))


def _is_many(result: object) -> bool:
    return isinstance(result, Iterable) and not isinstance(result, str | Mapping)


def _from_root(config: pytest.Config, choice: Choice) -> Choice:
    """Make a target that is relative to the rootdir work from the folder where pytest started."""
    root, here = config.rootpath, config.invocation_params.dir
    if not choice.subject.kind.is_python:
        target = os.path.relpath(path_in(root, choice.subject.target), here)
        return choice._replace(subject=choice.subject._replace(target=target))
    module, _, attribute = choice.subject.target.rpartition(":")
    stem = module.removesuffix(".py") if module.endswith(".py") else module.replace(".", "/")
    file = next(filter(os.path.isfile, (root / f"{stem}.py", root / stem / "__init__.py")), None)
    if file is None or root == here or choice.is_registered:
        return choice
    if module.endswith(".py") or Import(str(file), attribute).locate()[1] == module:
        target = f"{os.path.relpath(file, here)}:{attribute}"
        return choice._replace(subject=choice.subject._replace(target=target))
    sys.path.append(str(root))  # in a namespace package, the file does not tell the module's name
    return choice


def _from_node_ids(
    ids: list[re.Match[str]], chosen: list[Choice], command_line: CommandLine
) -> list[Choice]:
    by_name: dict[tuple[str, str], list[re.Match[str]]] = {}
    for match in ids:
        by_name.setdefault((BY_PREFIX[match["prefix"]].name, match["name"]), []).append(match)
    choices = []
    for (contract, name), ids_of_one in by_name.items():
        for match in ids_of_one:
            if match["check"] and match[0] not in command_line.words:
                raise pytest.UsageError(f"{match[0]}: only a typed id may narrow the suite")
        # A program's name does not tell that it is one, so only its flag can select it.
        same_name = (c for c in chosen if c.subject.name == name)
        known = (c for c in same_name if c.subject.is_program or c.subject.kind_name == contract)
        choice = next(known, None) or _named(contract, name, ids_of_one[0][0])
        checks = [match["check"] for match in ids_of_one]
        only = frozenset(checks) if all(checks) else None
        subject = choice.subject._replace(kind_name=contract)
        choices.append(choice._replace(subject=subject, is_demanded=True, is_by_id=True, only=only))
    return choices


def _from_report(config: pytest.Config, file: str, flagged: list[Choice]) -> list[Choice]:
    """Each implementation gets its own cases. One that is not in the report gets its contract's."""
    origin = f"--batching-replay={file}"
    try:
        saved = read_saved(path_in(config.invocation_params.dir, file))
    except ValueError as error:
        raise pytest.UsageError(f"{origin}: {error}") from None
    if not saved:
        raise pytest.UsageError(
            f"{origin}: it holds no failing case, so there is nothing to replay"
        )
    if not flagged:
        # One with no case could not be loaded. If that is still so, it fails as it did then.
        return [
            Choice(s, f"{s.target} (from {file})", True, is_registered=not found, saved=found)
            for s, found in saved.items()
        ]
    choices = []
    for choice in _unique(flagged):
        subject = choice.subject
        own = [s for s in saved if s.name == subject.name and s.is_program == subject.is_program]
        sources = [
            s for s in own or saved if subject.is_program or s.kind_name == subject.kind_name
        ]
        if not sources:
            raise pytest.UsageError(
                f"{origin}: it holds no {subject.kind_name} case for {subject.name}"
            )
        for contract in dict.fromkeys(source.kind_name for source in sources):
            found = [one for s in sources if s.kind_name == contract for one in saved[s]]
            choices.append(
                choice._replace(subject=subject._replace(kind_name=contract), saved=found)
            )
    return choices
