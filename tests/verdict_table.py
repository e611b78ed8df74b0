"""corpus/verdicts.tsv: the rules that are named for each faulty member of the corpus.

    python tests/verdict_table.py [TEXT...]

gates the members that have such a text in their name, and rewrites their rows. Commit a changed
row only if you can say why the new names are right.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

from corpus.index import members
from gates import broken_rules, verdict_of

TABLE = Path(__file__).parent / "corpus" / "verdicts.tsv"


class Row(NamedTuple):
    # The least effort that names a labelled rule first. The tests use it, to save time.
    effort: str
    named: list[str]


def read_tsv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t"))[1:]


def read_table():
    return {
        name: Row(effort, [] if named == "-" else named.split(","))
        for name, effort, named in read_tsv(TABLE)
    }


def verdict_on(member, effort):
    """An optional rule is required of the members that are labelled as breaking it."""
    return verdict_of(member.contract, member.target, effort, required=member.breaks)


def measure(member):
    for effort in ("quick", member.effort):
        named = broken_rules(verdict_on(member, effort))
        if named and named[0] in member.breaks:
            break
    return Row(effort, named)


def main(*texts):
    faulty = members(faulty=True)
    chosen = [m for m in faulty if not texts or any(text in m.name for text in texts)]
    measured = {member.name: measure(member) for member in chosen}
    rows = read_table() | measured
    lines = [
        f"{member.name}\t{row.effort}\t{','.join(row.named) or '-'}\n"
        for member in faulty
        if (row := rows.get(member.name))
    ]
    TABLE.write_text("member\teffort\tnamed\n" + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
