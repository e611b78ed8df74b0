"""Reading the cases of a JSON report back, for a replay."""

import json
from pathlib import Path
from typing import Any

from batching_conformance._core.replay import Saved
from batching_conformance._core.subject import Subject
from batching_conformance._core.validation import line_of_text, one_of, require, whole
from batching_conformance._registry import KINDS
from batching_conformance._reports.json_report import FORMAT
from batching_conformance._runners.command import split_command
from batching_conformance._text import describe, node_name

MAX_REPORT_BYTES = 64 * 2**20


def read_saved(path: Path) -> dict[Subject, list[Saved]]:
    """The saved cases of each implementation that failed. Raises ValueError with the cause.

    One that failed with no case to show, as on an import error, has an empty list.
    """
    report = _read_json(path)
    require(isinstance(report, dict) and "format" in report, "it is not a pytest-batching report")
    version = report["format"]
    newer = f"its format is {describe(version)}, and this version of pytest-batching reads {FORMAT}"
    require(type(version) is int and version == FORMAT, newer)
    saved: dict[Subject, list[Saved]] = {}
    try:
        for one in report["implementations"]:
            if one["failures"] or one.get("errors"):
                subject = _subject(one)
                saved.setdefault(subject, []).extend(_saved(subject, f) for f in one["failures"])
    except KeyError as error:
        raise ValueError(f"it lacks the key {error}") from None
    except (TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"a value in it has the wrong type ({error})") from None
    return saved


def _read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_REPORT_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    require(len(data) <= MAX_REPORT_BYTES, f"it is larger than {MAX_REPORT_BYTES >> 20} MiB")
    try:
        return json.loads(data)  # from bytes, so that a BOM or UTF-16 is understood
    except RecursionError:
        raise ValueError("it is nested too deeply to be a report") from None
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error}); a replay needs the .json report") from None


def _subject(saved: Any) -> Subject:
    is_program = "command" in saved
    name, target = saved["name"], saved["command" if is_program else "target"]
    require(isinstance(name, str) and bool(name.strip()), f"{describe(name)} is not a name")
    subject = Subject(one_of(saved["contract"], KINDS), node_name(name), target, is_program)
    if is_program:
        require(isinstance(target, str), "a command in it is not text")
        require(subject.wire is not None, "no program has that contract")
        try:
            split_command(target)
        except ValueError as error:
            raise ValueError(f"its command {describe(target)} is wrong: {error}") from None
    else:
        line_of_text(target)
    return subject


def _saved(subject: Subject, failure: Any) -> Saved:
    contract = subject.contract
    rule = one_of(failure["rule"], [rule.id for rule in contract.rules])
    cases = list(map(contract.from_json, failure["cases"]))
    require(bool(cases), f"its {rule} failure has no cases")
    return Saved(rule, cases, whole(failure["repeats"], 1, 2_000_000))
