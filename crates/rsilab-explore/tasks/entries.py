import hashlib as hashlib
import json as json
from pathlib import Path
from typing import Any


def entries(facts: dict[str, Any]) -> dict[str, str]:
    """What has been entered for each field: in the form, or in the path of the filed note."""
    try:
        if facts["shape"] == "form":
            with open("form.txt" if Path("form.txt").is_file() else "", errors="replace") as form:
                lines = [line.partition(":") for line in form.read(10000).splitlines()]
            return {field.strip(): value.strip() for field, _, value in lines}
        [path] = Path("archive").glob("*/*/*.txt")
        is_moved = path.stat().st_size == len(facts["note"]) and path.read_text() == facts["note"]
        found = {"date": path.parts[1], "number": path.parts[2], "name": path.stem}
        return found if is_moved and not Path("note.txt").exists() else {}
    except (OSError, ValueError):
        return {}
