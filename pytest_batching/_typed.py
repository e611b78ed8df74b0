"""What was typed on the command line, as against what addopts or a conftest brought in.

Only typed narrowing may leave a check out of a green run. pytest does not say who deselected an
item, so the typed options are applied again here, to see whether they account for it.
"""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from batching_conformance._engine.subject import Subject

_TOKEN = re.compile(r"[()]|[^\s()]+")
_CALL_ARGUMENTS = re.compile(r"(?<=\w)\(\w+\s*=[^)]*\)")


@dataclass(frozen=True)
class Typed:
    words: list[str]
    # A path or a node id.
    has_path: bool
    keyword: str
    marks: str
    deselected: tuple[str, ...]
    # The ids that --lf keeps, if it narrows the run.
    last_failed: frozenset[str] | None
    # An option such as --collect-only, after which no check is expected to run.
    runs_nothing: bool
    # Whether --sw starts after the test that failed last time.
    resumes: bool

    def has_flag(self, flag: str) -> bool:
        return any(word.partition("=")[0] == flag for word in self.words)

    def require(self, flag: str) -> None:
        """For a flag that takes the suite's place, and so would switch a gate off unnoticed."""
        if not self.has_flag(flag):
            raise pytest.UsageError(
                f"{flag} leaves the suite out, so it must be typed, not in addopts"
            )

    def has_value(self, flag: str, value: str) -> bool:
        pairs = zip(self.words, self.words[1:], strict=False)
        return f"{flag}={value}" in self.words or (flag, value) in pairs

    def leaves_out(self, subject: Subject, check: str) -> bool:
        node_id = f"{subject.node_id}::{check}"
        names = [name.lower() for name in (subject.kind.node_prefix, subject.name, check)]
        return (
            self.resumes
            or node_id.startswith(self.deselected)
            or (self.last_failed is not None and node_id not in self.last_failed)
            or not _holds(self.keyword, lambda word: any(word.lower() in name for name in names))
            or not _holds(self.marks, "batching".__eq__)
        )


def read_typed(config: pytest.Config) -> Typed:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
    parser.add_argument("-k", default="")
    parser.add_argument("-m", default="")
    parser.add_argument("--deselect", action="append", default=[])
    parser.add_argument("--lf", "--last-failed", action="store_true")
    stepwise = [name + end for name in ("--sw", "--stepwise") for end in ("", "-skip", "-reset")]
    parser.add_argument(*stepwise, action="store_true")
    idle = ("--co", "--collect-only", "--collectonly", "--setup-only", "--setup-plan", "--fixtures")
    parser.add_argument(
        *idle, "--fixtures-per-test", "--cache-show", dest="idle", nargs="?", const=True
    )
    # -vk and the like: the switches that may stand before a -k or an -m are dropped.
    args = [re.sub(r"^-[xvqsl]+(?=[km])", "-", str(arg)) for arg in config.invocation_params.args]
    known, rest = parser.parse_known_args(args)
    words = [*args, *rest]
    # The source matters too: in --cov tests, the word that equals a testpath is no path.
    are_args_given = config.args_source is pytest.Config.ArgsSource.ARGS
    return Typed(
        words,
        are_args_given and any(arg in words for arg in config.args),
        known.k,
        known.m,
        tuple(known.deselect),
        _last_failed(config) if known.lf else None,
        bool(known.idle),
        known.sw and _has_stepwise_state(config),
    )


def _last_failed(config: pytest.Config) -> frozenset[str] | None:
    cache = getattr(config, "cache", None)
    ids = frozenset(cache.get("cache/lastfailed", {}) if cache else ())
    return ids if ids or config.getoption("last_failed_no_failures") == "none" else None


def _has_stepwise_state(config: pytest.Config) -> bool:
    cache = getattr(config, "cache", None)
    state = cache.get("cache/stepwise", None) if cache else None
    return bool(state.get("last_failed") if isinstance(state, dict) else state)


def _holds(expression: str, matches: Callable[[str], bool]) -> bool:
    """Evaluate a -k or -m expression. Only its operators and truth values reach ``eval``."""
    words = [
        word if word in ("and", "or", "not", "(", ")") else str(matches(word))
        for word in _TOKEN.findall(_CALL_ARGUMENTS.sub("-with-arguments", expression))
    ]
    try:
        return not words or bool(eval(" ".join(words), {"__builtins__": {}}))
    except (SyntaxError, TypeError):
        return True  # pytest reports the malformed expression
