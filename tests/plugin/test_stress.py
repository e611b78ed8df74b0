"""Many implementations, and awkward places."""

import os

from helpers import Project, impls


def test_many_implementations_each_get_their_own_verdict(project: Project):
    bases = {f"S{n}": "StaleTimer" if n == 1 else "Scheduler" for n in (0, 1, 10, 11)}
    project.schedulers("".join(f"{name} = {base}\n" for name, base in bases.items()))
    run = project.gate(*impls(*bases), "-k", "deadline-reset")
    words = {f"mine:{n}": "partial" if b == "Scheduler" else "fails" for n, b in bases.items()}
    assert (run.status, run.verdicts) == (1, words), run.output
    for name, word in words.items():
        assert run.output.count(f"\n{name}: {word}") == 1


def test_spaces_and_accents_in_paths_work_even_on_an_ascii_terminal(project: Project):
    inner = Project(project.path / "mes données (v2)")
    inner.schedulers("Périmé = StaleTimer", name="l'été 1/planificateur.py")
    target = "l'été 1/planificateur.py:Périmé"
    args = [f"batching::{target}::deadline-reset", "--batching-report=résumé 1.md"]
    run = inner.gate(*args, env={"PYTHONIOENCODING": "ascii"}, new_interpreter=True)
    assert (run.status, run.verdicts) == (1, {target: "fails"}), run.output
    assert "\\n" not in run.output, "a finding must keep its line breaks"
    assert target in (inner.path / "résumé 1.md").read_text("utf-8")
    inner.write("test_pasted.py", run.only["failures"][0]["reproducer"])
    assert "1 failed" in inner.pytest("--rootdir=.").output


def test_a_read_only_folder_is_no_obstacle(project: Project):
    inner = Project(project.path / "frozen")
    inner.schedulers()
    inner.path.chmod(0o555)
    try:
        args = [*impls("Scheduler"), "-k", "differential", "--batching-effort=quick"]
        run = inner.pytest(*args, "-p", "no:cacheprovider", "-Werror")
    finally:
        inner.path.chmod(0o755)
    assert run.status == 0, run.output
    # Root may write anywhere, so check too that nothing was.
    assert os.listdir(inner.path) == ["mine.py"]
