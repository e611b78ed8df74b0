"""All that the plugin uses of this layer.

Every pytest run imports this module, so all but the contracts' names is loaded on first use.
"""

from typing import TYPE_CHECKING

from batching_conformance._lazy import load_on_use
from batching_conformance._real_time import monotonic
from batching_conformance._registry import EFFORTS, KINDS

__all__ = [
    "EFFORTS",
    "KINDS",
    "LOAD",
    "Arrival",
    "Expectations",
    "Finding",
    "Gate",
    "Import",
    "Launcher",
    "NotFound",
    "Outcome",
    "RunSettings",
    "Saved",
    "Subject",
    "Unusable",
    "Verdict",
    "abridged",
    "check_destination",
    "contract_of",
    "describe",
    "discard_report",
    "failure_text",
    "finding_text",
    "headline",
    "monotonic",
    "node_name",
    "one_line",
    "read_saved",
    "remarks",
    "split_command",
    "suggestion",
    "verdict_line",
    "write_report",
]

if TYPE_CHECKING:
    from batching_conformance._core.abort import NotFound, Unusable
    from batching_conformance._core.gate import LOAD, Expectations, Gate
    from batching_conformance._core.replay import Saved
    from batching_conformance._core.results import Finding, Outcome
    from batching_conformance._core.sampling import Arrival
    from batching_conformance._core.subject import Subject, contract_of
    from batching_conformance._launch import Launcher, RunSettings
    from batching_conformance._reports.files import check_destination, discard_report, write_report
    from batching_conformance._reports.saved import read_saved
    from batching_conformance._reports.text import (
        abridged,
        failure_text,
        finding_text,
        headline,
        remarks,
        verdict_line,
    )
    from batching_conformance._reports.verdict import Verdict
    from batching_conformance._runners.command import split_command
    from batching_conformance._runners.target import Import
    from batching_conformance._text import describe, node_name, one_line, suggestion
else:
    __getattr__ = load_on_use(
        __name__,
        {
            "_core.abort": "NotFound Unusable",
            "_core.gate": "LOAD Gate Expectations",
            "_core.replay": "Saved",
            "_core.results": "Finding Outcome",
            "_core.sampling": "Arrival",
            "_core.subject": "Subject contract_of",
            "_launch": "Launcher RunSettings",
            "_reports.files": "check_destination discard_report write_report",
            "_reports.saved": "read_saved",
            "_reports.text": "abridged failure_text finding_text headline remarks verdict_line",
            "_reports.verdict": "Verdict",
            "_runners.command": "split_command",
            "_runners.target": "Import",
            "_text": "describe node_name one_line suggestion",
        },
    )
