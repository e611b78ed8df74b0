"""Reading one line that a program sent."""

import json
from typing import Any

from batching_conformance._text import describe

MAX_NESTING = 32
NO_LOGS = "stdout is for replies alone; log to stderr"
_TOO_DEEP = f"sent a reply nested more than {MAX_NESTING} levels deep"


class BadReply(Exception):
    """The message completes "the program ..."."""


def parse_reply(line: bytes) -> dict[str, Any]:
    """The JSON object on a line. Raises `BadReply`, and nothing else, for any other bytes."""
    try:
        reply = json.loads(line.decode("utf-8-sig"))
    except RecursionError:
        raise BadReply(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise BadReply(f"sent a line that is not UTF-8: {excerpt(line)}") from None
    except ValueError:
        if line.lstrip().startswith(b"{"):
            hint = f"a reply is one JSON object on one line; {NO_LOGS}"
            raise BadReply(f"sent malformed JSON: {excerpt(line)} ({hint})") from None
        reply = None
    if not isinstance(reply, dict):
        hint = 'wrap it, as in {"results": [...]}' if isinstance(reply, list) else NO_LOGS
        raise BadReply(f"wrote a line that is not a JSON object: {excerpt(line)} ({hint})")
    if line.count(b"[") + line.count(b"{") > MAX_NESTING and _nesting(reply) > MAX_NESTING:
        raise BadReply(_TOO_DEEP)
    return reply


def excerpt(line: bytes) -> str:
    return describe(line[:200].decode(errors="replace").strip(), 100)


def quote(value: object, limit: int = 100) -> str:
    """A part of a reply as the program wrote it: in JSON, not in Python."""
    return describe(value, limit, json.dumps)


def _nesting(value: object) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [
            child
            for item in containers
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return depth
