"""The tables of docs/rules.md, from the rules' declarations. Run this file to rewrite them."""

import pkgutil
import re
from pathlib import Path

from batching_conformance._registry import KINDS

PAGE = Path(__file__).parents[1] / "docs" / "rules.md"
HEADING = "| Rule | It says | Its parts |\n|---|---|---|\n"


def contract_of(name):
    return pkgutil.resolve_name(KINDS[name].contract)


def table(rules):
    rows = []
    for rule in rules:
        parts = "; ".join(part.description for part in rule.parts)
        note = "" if rule.can_be_accepted else " (cannot be a known failure)"
        rows.append(f"| `{rule.id}` | {rule.sentence} | {parts}{note} |\n")
    return HEADING + "".join(rows)


def with_current_tables(text):
    timed = contract_of("async").rules
    tables = [
        table(contract_of("scheduler").rules),
        table(rule for rule in timed if not rule.is_optional),
        table(rule for rule in timed if rule.is_optional),
        table(contract_of("simulator").rules),
    ]
    first, *others = re.split(rf"(?m)^{re.escape(HEADING)}(?:\|.*\n)*", text)
    return first + "".join(new + prose for new, prose in zip(tables, others, strict=True))


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
