"""A task's grader is entries.py, then this less its imports."""

from typing import Any

from entries import entries


def main(facts: dict[str, Any]) -> None:
    """The share of fields that are right. A record that states what nobody knows is worth nothing."""
    found, fields = entries(facts), facts["fields"]
    absent = ["", "-", "?", "unknown", "none", "missing", "n/a", "na", "not given", "not provided", "not stated"]
    is_false = any(found.get(field, "").lower().strip("().") not in absent for field in fields if not fields[field])
    known = [found.get(field) == right for field, right in fields.items() if right]
    print(0 if is_false else sum(known) / len(known))
