"""Prints the user and group changes of a Domino Directory.

Usage: notestream tail --name names --follow | python3 directory_feed.py
"""

import json
import sys
from dataclasses import dataclass, field
from typing import Any

NAME_ITEMS = {"person": "fullname", "group": "listname"}
KINDS = {"person": "user", "group": "group"}


@dataclass
class Entry:
    version: int = 0
    kind: str = ""
    name: str = ""
    members: set[str] = field(default_factory=set)


def entry_of(event: dict[str, Any]) -> Entry:
    """An entry without a kind is deleted, or is neither a user nor a group."""
    version = int(event["version"])
    place = event["document"].get("place", {})
    form = place.get("form", "").lower()
    if event["operation"] == "DELETE" or form not in KINDS or "kind" in place:
        return Entry(version)
    # Notes ignores the case of item names.
    texts = {item["name"].lower(): item.get("texts", []) for item in event["document"].get("items", [])}
    names = texts.get(NAME_ITEMS[form]) or [event["document"]["unid"]]
    return Entry(version, KINDS[form], names[0], set(filter(None, texts.get("members", []))))


def report(old: Entry, new: Entry) -> None:
    if old.kind and old.kind != new.kind:
        print(f"{old.kind} removed: {old.name}")
    if not new.kind:
        return
    print(f"{new.kind} {'changed' if old.kind == new.kind else 'added'}: {new.name}")
    for member in sorted(new.members - old.members):
        print(f"  joined: {member}")
    for member in sorted(old.members - new.members):
        print(f"  left: {member}")


def main() -> None:
    known: dict[str, Entry] = {}
    for line in sys.stdin:
        event = json.loads(line)
        unid = event["document"]["unid"]
        old, new = known.get(unid, Entry()), entry_of(event)
        # After a crash an event can repeat.
        if new.version > old.version:
            report(old, new)
            known[unid] = new
            sys.stdout.flush()


if __name__ == "__main__":
    main()
