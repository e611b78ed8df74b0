"""Writing reports to files."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from batching_conformance._reports.json_report import to_json
from batching_conformance._reports.markdown import TITLE, to_markdown
from batching_conformance._reports.verdict import Verdict
from batching_reference._files import replacing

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


def discard_report(path: Path) -> None:
    """Remove an earlier run's report, which must not pass for that of a run that never ends."""
    with contextlib.suppress(OSError):
        if path.suffix.lower() in _WRITERS and path.is_file():
            with path.open("rb") as file:
                start = file.read(2**16)
            # Only a report of ours: any other file may have been named by mistake.
            if b'"verdict"' in start or start.startswith(TITLE.encode()):
                path.resolve().unlink()


def write_report(path: Path, verdicts: Sequence[Verdict]) -> None:
    """Replace the file whole or not at all. Raises OSError."""
    text = _WRITERS[path.suffix.lower()](verdicts)
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
