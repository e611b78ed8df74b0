"""Writing reports to files."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from batching_conformance._reports.json_report import to_json
from batching_conformance._reports.markdown import to_markdown
from batching_conformance._reports.verdict import RunInfo, Verdict

_WRITERS = {".json": to_json, ".md": to_markdown}


def check_destination(path: Path) -> None:
    """Find out before the run, not after it. Raises ValueError with the cause."""
    if path.suffix.lower() not in _WRITERS:
        raise ValueError("the name must end in .json or .md")
    if path.is_dir():
        raise ValueError("it is a folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"cannot write in {path.parent}: {error.strerror}") from None


def write_report(path: Path, verdicts: Sequence[Verdict], run: RunInfo) -> None:
    """Replace the file whole or not at all. Raises OSError."""
    text = _WRITERS[path.suffix.lower()](verdicts, run)
    path = path.resolve()
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_text(text, encoding="utf-8")
        return
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
