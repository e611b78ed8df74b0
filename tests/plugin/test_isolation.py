"""Whatever an implementation does, the run ends, and says what happened and where."""

import sys

import pytest

from helpers import Project, impls

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def on_add(name: str, statement: str) -> str:
    return f"class {name}(Scheduler):\n    def add(self, request_id):\n        {statement}\n"


def told(entry: dict) -> str:
    """All that a report says about an implementation's failure."""
    findings = [f"{failure['explanation']}\n{failure['details']}" for failure in entry["failures"]]
    return "\n".join([*findings, *entry["errors"]])


def test_ways_to_end_a_test_early_are_plain_failures(project: Project):
    ways = {
        "HardExit": ("os._exit(0)", "status 0"),
        "SoftExit": ("raise SystemExit(0)", "SystemExit"),
        "Skips": ("import pytest; pytest.skip('no GPU')", "no GPU"),
        "Quits": ("import pytest; pytest.exit('enough', returncode=0)", "enough"),
        "Interrupts": ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    }
    project.schedulers("import os\n" + "".join(on_add(n, way[0]) for n, way in ways.items()))
    run = project.gate(*impls(*ways, "Scheduler"), "-k", "flush-all")
    assert run.status == 1
    assert run.verdicts == {f"mine:{n}": "fails" for n in ways} | {"mine:Scheduler": "partial"}
    for name, (_, words) in ways.items():
        assert words in told(run.implementations[f"mine:{name}"])
        assert words in run.prose


@posix
def test_a_segfault_is_named_with_its_line(project: Project):
    source = "import ctypes, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    project.schedulers(source + on_add("Crashes", "ctypes.string_at(0)"))
    run = project.gate(*impls("Crashes"), "-k", "flush-all")
    assert run.status == 1
    assert "SIGSEGV" in run.prose
    assert "mine.py" in told(run.only)


@posix
@pytest.mark.parametrize(
    "statement",
    [
        "while True:\n            with contextlib.suppress(BaseException): time.sleep(9)",
        "while True: ctypes.PyDLL(None).sleep(600)",
    ],
    ids=["in Python", "in C with the GIL"],
)
def test_a_hang_is_named_with_its_line_and_is_not_waited_for_again(
    project: Project, statement: str
):
    source = "import contextlib, ctypes, time\n"
    note = "with open('hangs', 'a') as file: file.write('.')\n        "
    project.schedulers(source + on_add("Hangs", note + statement))
    run = project.gate(*impls("Hangs"), "--batching-timeout=1", "-k", "not diff")
    assert run.status == 1
    assert "hung" in told(run.only)
    assert "mine.py" in told(run.only)
    assert len((project.path / "hangs").read_text()) <= 5  # found, confirmed and shrunk


def test_a_slow_scheduler_is_not_a_hung_one(project: Project):
    project.schedulers(
        """
        import time

        naps = [0.1] * 25  # together longer than the timeout

        class Slow(Scheduler):
            def add(self, request_id):
                time.sleep(naps.pop() if naps else 0)
                return super().add(request_id)
        """
    )
    run = project.gate(*impls("Slow"), "--batching-timeout=2", "-k", "flush-all")
    assert (run.status, run.only["verdict"]) == (0, "partial"), run.output


def test_trouble_at_import_fails_that_implementation_even_when_narrowed(project: Project):
    modules = {
        "raises": ("raise RuntimeError('no GPU')", "no GPU"),
        "needs": ("import not_installed", "not_installed"),
        "syntax": ("def (", "SyntaxError"),
        "skips": ("import pytest; pytest.importorskip('not_installed')", "not_installed"),
        "exits": ("import os; os._exit(0)", "status 0"),
    }
    for name, (source, _) in modules.items():
        project.write(f"{name}.py", source)
    flags = [f"--batching-impl={name}:Scheduler" for name in (*modules, "mine")]
    run = project.gate(*flags, "-k", "flush-all")
    assert run.status == 1
    assert run.verdicts["mine:Scheduler"] == "partial"
    for name, (_, words) in modules.items():
        assert run.verdicts[f"{name}:Scheduler"] == "fails"
        assert words in told(run.implementations[f"{name}:Scheduler"])
        assert words in run.prose


def test_a_failure_that_never_repeats_is_still_a_failure(project: Project):
    project.schedulers(
        """
        import itertools, os

        calls = itertools.count()

        class Rare(Scheduler):
            def add(self, request_id):
                if next(calls) == 300 and not os.path.exists("happened"):
                    open("happened", "w").close()
                    return ["stray"]
                return super().add(request_id)
        """
    )
    run = project.gate(*impls("Rare"), "-k", "not diff")
    assert (run.status, run.only["verdict"]) == (1, "fails")
    assert "stray" in run.prose
    assert "Traceback" not in run.prose


def test_a_result_that_claims_to_equal_everything_fails(project: Project):
    project.schedulers(
        """
        from unittest.mock import ANY

        class Agreeable(list):
            __eq__ = lambda self, other: True
            __ne__ = lambda self, other: False

        def wrapping(wrap):
            class Wrapped(Scheduler):
                def flush_all(self):
                    batch = super().flush_all()
                    return batch and wrap(batch)
            return Wrapped

        Whole = wrapping(lambda batch: ANY)
        Items = wrapping(lambda batch: [ANY] * len(batch))
        Subclass = wrapping(lambda batch: Agreeable(batch[::-1]))
        """
    )
    run = project.gate(*impls("Whole", "Items", "Subclass"), "-k", "flush-all or list or fifo")
    assert list(run.verdicts.values()) == ["fails"] * 3


def test_a_flood_of_output_and_a_broken_repr_change_no_verdict(project: Project):
    project.schedulers(
        """
        import os, sys

        def flood():
            for descriptor in (1, 2):
                os.write(descriptor, b"\\xff\\x1e noise\\n" * 100_000)

        flood()
        assert sys.stdin.read() == ""
        floods = [flood] * 5

        def broken(self):
            raise RuntimeError("no repr")

        class Batch(list):
            __repr__ = __str__ = broken

        class Rude:
            __repr__ = __str__ = __bool__ = broken

            def flush_all(self):
                print("flushing")
                floods and floods.pop()()
                batch = super().flush_all()
                return batch and Batch(batch)

        class Valid(Rude, Scheduler): pass
        class Faulty(Rude, StaleTimer): pass
        """
    )
    run = project.gate(*impls("Valid", "Faulty"), "-s", "-k", "deadline-reset")
    assert run.verdicts == {"mine:Valid": "partial", "mine:Faulty": "fails"}, run.output
    assert run.implementations["mine:Faulty"]["broken_rules"] == ["deadline-reset"]
    assert len(run.output) < 20_000


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("timeout=0", "above 0"),
        ("timeout=1s", "seconds"),
        ("seed=x", "whole"),
        ("effort=", "quick"),
    ],
)
def test_a_wrong_value_gets_one_line(project: Project, option: str, words: str):
    assert words in project.pytest(*impls("Scheduler"), f"--batching-{option}").usage_error
