"""A declaration as its author writes it: in Python, in JavaScript, or in a program's JSON."""

import json
import re
from collections.abc import Mapping
from typing import Literal

# The two kinds of JavaScript module differ only in how they export a declaration.
Language = Literal["python", "javascript", "commonjs", "json"]
JAVASCRIPT: tuple[Language, ...] = ("javascript", "commonjs")


def keyword(name: str, language: Language) -> str:
    if language in JAVASCRIPT:
        return re.sub("_(.)", lambda match: match[1].upper(), name)
    return name


def literal(value: object, language: Language) -> str:
    if language == "python":
        return repr(value)
    return json.dumps(value)


def keywords(values: Mapping[str, object], language: Language) -> str:
    """Such as ``timer="idle", keys=True``."""
    pairs = []
    for name, value in values.items():
        if language == "python":
            pairs.append(f"{name}={value!r}".replace("'", '"'))
        elif language == "json":
            pairs.append(f'"{name}": {json.dumps(value)}')
        else:
            pairs.append(f"{keyword(name, language)}: {json.dumps(value)}")
    return ", ".join(pairs)


def declaration(values: Mapping[str, object], language: Language) -> str:
    """Such as ``declare(timer="idle")``."""
    if language == "python":
        return f"declare({keywords(values, language)})"
    if language == "json":
        return f'"declaration": {{{keywords(values, language)}}}'
    return f"declaration = {{ {keywords(values, language)} }}"
