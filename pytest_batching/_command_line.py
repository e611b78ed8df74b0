"""What was typed on the command line, as against what addopts or a conftest brought in."""

import argparse
import re
from typing import NamedTuple

import pytest

# After these, no check is expected to run.
_IDLE_OPTIONS = (
    *("--co", "--collect-only", "--collectonly", "--setup-only", "--setuponly", "--setup-plan"),
    *("--setupplan", "--fixtures", "--funcargs", "--fixtures-per-test", "--cache-show"),
    *("-h", "--help", "-V", "--version", "--markers", "--batching-list"),
)


class CommandLine(NamedTuple):
    """The arguments that pytest was started with, and what they mean for the suite."""

    words: list[str]
    # The values of -k, -m and --deselect, by the names that pytest keeps them under.
    filters: dict[str, object]
    # Whether it has --lf or --sw.
    depends_on_last_run: bool
    runs_nothing: bool

    def has_flag(self, flag: str) -> bool:
        return any(word.partition("=")[0] == flag for word in self.words)

    def has_value(self, flag: str, value: str) -> bool:
        pairs = zip(self.words, self.words[1:], strict=False)
        return f"{flag}={value}" in self.words or (flag, value) in pairs

    def has_path(self, config: pytest.Config) -> bool:
        """Whether it has a path or a node id."""
        # The words alone do not tell: in `--cov tests`, the last is no path, though a testpath.
        are_args_given = config.args_source is pytest.Config.ArgsSource.ARGS
        return are_args_given and any(arg in self.words for arg in config.args)

    def require(self, flag: str) -> None:
        """For a flag that takes the suite's place, and so would switch a gate off unnoticed."""
        if not self.has_flag(flag):
            raise pytest.UsageError(
                f"{flag} leaves the suite out, so it must be typed, not in addopts"
            )


def read_command_line(config: pytest.Config) -> CommandLine:
    """Parse the arguments again, since pytest merges them with addopts before it parses."""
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
    # This parser knows few of pytest's switches, so make -k of -vk and the like.
    args = [re.sub(r"^-[xvqsl]+(?=[km])", "-", str(arg)) for arg in config.invocation_params.args]
    known, rest = parser.parse_known_args(args)
    filters = {name: getattr(known, name) for name in ("keyword", "markexpr", "deselect")}
    return CommandLine([*args, *rest], filters, known.lf or known.sw, bool(known.idle))
