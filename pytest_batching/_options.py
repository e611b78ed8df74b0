"""The command-line options, the form of our node ids, and the ini keys."""

import re
from typing import Any

import pytest

from batching_conformance._registry import EFFORTS, KINDS

BY_PREFIX = {kind.node_prefix: kind for kind in KINDS.values()}
# From a subfolder, pytest prints an id with ../ before it.
NODE_ID = re.compile(
    rf"(?:\.\.[/\\])*(?P<prefix>{'|'.join(BY_PREFIX)})::(?P<name>.+?)(?:::(?P<check>[\w-]+))?"
)
TRACKER_PLUGIN = "batching-tracker"
# Our own flags. A conftest may add a --batching-something too, so the prefix does not tell.
FLAGS: set[str] = set()


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("batching", "conformance of request batchers")

    def option(flag: str, **attributes: Any) -> None:
        FLAGS.add(flag)
        group.addoption(flag, **attributes)

    def repeatable(flag: str, metavar: str, help: str) -> None:
        option(flag, action="append", metavar=metavar, help=f"{help} (repeatable)")

    def switch(flag: str, help: str) -> None:
        option(flag, action="store_true", default=None, help=help)

    for kind in KINDS.values():
        forms = "module:attr, path/file.py:attr or an entry point's name"
        if kind.is_python:
            repeatable(kind.flag, "TARGET", f"Check {kind.noun}: {forms}")
        else:
            repeatable(kind.flag, "FILE", f"Check {kind.noun}, on Node.js")
    repeatable("--batching-cmd", "COMMAND", "Check a program that speaks the JSON Lines protocol")
    switch("--batching-all", "Check every implementation that an entry point registers")
    switch("--batching-list", "List the registered implementations, and exit")
    switch("--batching-only", "Run the conformance suite without your own tests")
    # No `type` or `choices`: argparse would end the run before old reports are discarded.
    option(
        "--batching-effort",
        metavar="|".join(EFFORTS),
        help="How hard to search: quick is about 10,000 calls, for slow implementations, and "
        "thorough is for a nightly job. Default: gate",
    )
    option("--batching-seed", metavar="N", help="Seed of the generated cases. Default: 0")
    option(
        "--batching-timeout",
        metavar="SECONDS",
        help="How long an implementation may go without progress. Default: 10",
    )
    switch(
        "--batching-in-process",
        "Run implementations inside pytest, for debugging: a crash or a hang is then pytest's "
        "own. Implied by --pdb",
    )
    option(
        "--batching-trace",
        metavar="FILE",
        help="Also check schedulers, simulators and engines on your own traffic, in a format that "
        "the batching-sim command reads",
    )
    repeatable("--batching-xfail", "[IMPL::]RULE", "Accept a known failure; a stale one fails")
    repeatable(
        "--batching-require",
        "[IMPL::]RULE",
        "Fail unless a rule applies and holds, even if it is advice; all means all that apply",
    )
    option(
        "--batching-tolerance",
        metavar="MS",
        help="Do not judge timing that is off by no more than this. Default: none for a scheduler, "
        "and 0.01 for a timer-driven batcher",
    )
    repeatable("--batching-report", "FILE", "Write the verdict to a .json or .md file")
    option("--batching-replay", metavar="REPORT", help="Run only the cases saved in a JSON report")
    parser.addini(
        "batching_impls",
        "Implementations to check when no path is typed, one a line: [CONTRACT] TARGET",
        type="linelist",
    )
    parser.addini(
        "batching_xfail", "Known failures, one a line: [IMPL::]RULE REASON", type="linelist"
    )
    parser.addini(
        "batching_require",
        "Rules that must apply and hold, one a line: [IMPL::]RULE",
        type="linelist",
    )
    parser.addini("batching_tolerance", "Timing error that is not judged, in milliseconds")


def flags_in_effect(config: pytest.Config) -> list[str]:
    """Every option defaults to None, so that an unused plugin can tell that it is."""
    return [flag for flag in sorted(FLAGS) if config.getoption(flag) is not None]
