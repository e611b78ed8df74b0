"""All that the plugin uses of this layer once it is at work.

An idle plugin imports only `_registry` and `_real_time`, which are light.
"""

from batching_conformance._core.abort import NotFound, Unusable
from batching_conformance._core.gate import LOAD, Expectations, Gate
from batching_conformance._core.replay import Saved
from batching_conformance._core.results import Finding, Outcome
from batching_conformance._core.sampling import Arrival
from batching_conformance._core.subject import Subject, contract_of
from batching_conformance._launch import Launcher, RunSettings
from batching_conformance._registry import EFFORTS, KINDS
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
