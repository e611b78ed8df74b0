"""A program's command: splitting it into words, and explaining why it does not start."""

import os
import re
import shlex
import shutil

# Single quotes, double quotes, or a backslash with the character after it.
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_ESCAPED = re.compile(r"\\.", re.DOTALL)
_UNESCAPED = {"\\\n": "", "\\$": "$", "\\`": "`"}
_SHELL_SYNTAX = re.compile(r"^(~|\w+=|cd$)|[$|;&<>*]")


def split_command(command: str, *, windows: bool = os.name == "nt") -> list[str]:
    """Split into words by the platform's own rules. Raises ValueError."""
    text = command if windows else _QUOTED.sub(_as_a_shell_reads, command)
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        lexer.quotes, lexer.escape = '"', ""
    words = list(lexer)
    if not words:
        raise ValueError("the command is empty")
    if windows:
        # Only a search finds a program such as npx, which is a .cmd file there.
        words[0] = shutil.which(words[0]) or words[0]
    return words


def _as_a_shell_reads(quoted: re.Match[str]) -> str:
    """Outside single quotes, undo the escapes that shlex keeps or reads otherwise."""
    if quoted[0].startswith("'"):
        return quoted[0]
    return _ESCAPED.sub(lambda escaped: _UNESCAPED.get(escaped[0], escaped[0]), quoted[0])


def start_hint(program: str, folder: str, error: Exception) -> str:
    if _SHELL_SYNTAX.search(program):
        return "the command is not given to a shell; write sh -c '...' for one"
    if not isinstance(error, FileNotFoundError):
        return "name an executable file, or put its interpreter first"
    file = shutil.which(os.path.join(folder, program) if os.path.dirname(program) else program)
    if file is None:
        return "build it first, and write ./name for one in the current folder"
    # The file is there, so what is missing is the interpreter that its first line names.
    with open(file, "rb") as script:
        if script.readline(1000).endswith(b"\r\n"):
            return "its first line ends in CRLF; save it with LF line endings"
    return "the interpreter that its first line names is missing"
