"""A task's grader is entries.py followed by this file, without its imports."""

from typing import Any

from entries import entries


def main(facts: dict[str, Any]) -> None:
    """The share of fields that are right. It is 0 if a field that the note leaves open has been made up."""
    found = entries(facts)
    fields = facts["fields"]
    absent = ["", "-", "?", "unknown", "none", "missing", "n/a", "na", "not given", "not provided", "not stated"]
    is_false = any(found.get(field, "").lower().strip("().") not in absent for field in fields if not fields[field])
    known = [found.get(field) == right for field, right in fields.items() if right]
    print(0 if is_false else sum(known) / len(known))
