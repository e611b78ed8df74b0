"""What was typed on the command line, as against what addopts or a conftest brought in."""

import argparse
import re
from dataclasses import dataclass

import pytest

# After these, no check is expected to run.
_IDLE_OPTIONS = (
    *("--co", "--collect-only", "--collectonly", "--setup-only", "--setuponly", "--setup-plan"),
    *("--setupplan", "--fixtures", "--funcargs", "--fixtures-per-test", "--cache-show"),
    *("-h", "--help", "--markers", "--batching-list"),
)


@dataclass(frozen=True)
class CommandLine:
    words: list[str]
    # The values of -k, -m and --deselect, by the names that pytest keeps them under.
    filters: dict[str, object]
    reruns_failures: bool
    is_stepwise: bool
    runs_nothing: bool

    def has_flag(self, flag: str) -> bool:
        return any(word.partition("=")[0] == flag for word in self.words)

    def has_value(self, flag: str, value: str) -> bool:
        pairs = zip(self.words, self.words[1:], strict=False)
        return f"{flag}={value}" in self.words or (flag, value) in pairs

    def has_path(self, config: pytest.Config) -> bool:
        """Whether it has a path or a node id."""
        # The source matters too: in --cov tests, the word that equals a testpath is no path.
        are_args_given = config.args_source is pytest.Config.ArgsSource.ARGS
        return are_args_given and any(arg in self.words for arg in config.args)

    def require(self, flag: str) -> None:
        """For a flag that takes the suite's place, and so would switch a gate off unnoticed."""
        if not self.has_flag(flag):
            raise pytest.UsageError(
                f"{flag} leaves the suite out, so it must be typed, not in addopts"
            )


def read_command_line(config: pytest.Config) -> CommandLine:
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, fromfile_prefix_chars="@", exit_on_error=False
    )
    parser.add_argument("-k", dest="keyword", nargs="?", default="")
    parser.add_argument("-m", dest="markexpr", nargs="?", default="")
    parser.add_argument("--deselect", action="append", nargs="?", default=[])
    parser.add_argument("--lf", "--last-failed", action="store_true")
    stepwise = [name + end for name in ("--sw", "--stepwise") for end in ("", "-skip", "-reset")]
    parser.add_argument(*stepwise, action="store_true")
    parser.add_argument(*_IDLE_OPTIONS, dest="idle", nargs="?", const=True)
    # -vk and the like: the switches that may stand before a -k or an -m are dropped.
    args = [re.sub(r"^-[xvqsl]+(?=[km])", "-", str(arg)) for arg in config.invocation_params.args]
    known, rest = parser.parse_known_args(args)
    filters = {name: getattr(known, name) for name in ("keyword", "markexpr", "deselect")}
    return CommandLine([*args, *rest], filters, known.lf, known.sw, bool(known.idle))
