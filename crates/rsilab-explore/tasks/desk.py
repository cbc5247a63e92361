"""A task's `./desk` is entries.py followed by this file, without its imports."""

from typing import Any

from entries import entries, hashlib


def main(facts: dict[str, Any]) -> None:
    found = entries(facts)
    for field, digest in facts["fields"].items():
        value = found.get(field, "")
        is_taken = digest in [None, hashlib.sha256((facts["note"] + value).encode()).hexdigest()]
        print(f"{field}: {'empty' if not value else 'taken' if is_taken else 'not written in our way'}")
