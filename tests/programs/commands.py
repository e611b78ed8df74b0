"""Commands for the programs under test. They need no site-packages, and start faster without."""

import shlex
import sys
from pathlib import Path

from corpus.index import members

TESTS = Path(__file__).parents[1]
_TARGETS = {
    member.target.partition(":")[2]: f"{member.contract}={member.target}"
    for contract in ("scheduler", "simulator")
    for member in members(contract, faulty=True)
} | {
    "scheduler": "scheduler=corpus.schedulers.base:Scheduler",
    "simulator": "simulator=corpus.simulators.valid_designs:slot_heap_in_fractions",
}


def python(script, *arguments):
    words = [Path(sys.executable).as_posix(), "-S", (TESTS / script).as_posix(), *arguments]
    return shlex.join(words)


def serving(*names):
    """Faulty members of the corpus by name; "scheduler" and "simulator" are valid ones."""
    return python("corpus/serve.py", *(_TARGETS[name] for name in names))


def unruly(habit, *arguments):
    return python("programs/unruly.py", habit, *arguments)


def flags(*commands):
    return [f"--batching-cmd={command}" for command in commands]
