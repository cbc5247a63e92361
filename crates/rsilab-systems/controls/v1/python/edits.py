"""Turns a reply into new files: SEARCH/REPLACE blocks, or a whole file. Text outside evolve blocks never moves."""

import re
from collections.abc import Callable

from rsilab import Files

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"
DELIMITER = re.compile(r"^[ \t]*(<{7} ?SEARCH|={7}|>{7} ?REPLACE)[ \t]*(?:</\w+>)?$", re.MULTILINE)
FENCE = re.compile(r"^[ \t]*```(\w*)[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")


class FailedEdit(Exception):
    """Its message is a kind, a colon and the detail."""


def blocks(text: str) -> list[tuple[int, int]]:
    """Where the editable text starts and ends: between markers, or everywhere if there are none."""
    found = re.finditer(rf"^[^\n'\"`]*{START}[^\n]*\n(.*?)^[^\n'\"`]*{END}", text, re.MULTILINE | re.DOTALL)
    return [match.span(1) for match in found] or [(0, len(text))]


def fixed(text: str) -> list[str]:
    edges = [0, *(edge for block in blocks(text) for edge in block), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def apply(files: Files, reply: str) -> Files:
    parts = DELIMITER.split(re.sub(r"(<\w+>)(<{7})", r"\1\n\2", reply.replace("\r\n", "\n")))
    if [delimiter[0] for delimiter in parts[1::2]] != ["<", "=", ">"] * (len(parts) // 6):
        raise FailedEdit("malformed edit: a delimiter is stray or missing")
    edited = dict(files) if len(parts) > 1 else rewritten(files, reply)
    for search, replacement in zip(parts[2::6], parts[4::6], strict=True):
        edited |= replaced(edited, search[1:].rstrip(), replacement[1:].rstrip())
    if any(fixed(edited[path]) != fixed(text) for path, text in files.items()):
        raise FailedEdit("outside the evolve block: the text around it must stay as it is")
    if edited == files:
        raise FailedEdit("no change: the edit leaves the code as it was")
    return edited


def replaced(files: Files, search: str, replacement: str) -> Files:
    if not search:
        path = list(files)[-1]
        text, end = files[path], blocks(files[path])[-1][1]
        return {path: text[:end].removesuffix("\n") + f"\n{replacement}\n" + text[end:]}
    unmarked = [re.sub(rf"(?m)^.*({START}|{END}).*\n?", "", part).rstrip() for part in [search, replacement]]
    # Where it quotes a marker it says which side each line is on, and `apply` checks that.
    for path, text in files.items() if unmarked[0] != search else []:
        if (whole := whole_lines(text, search, replacement)) is not None:
            return {path: whole}
    for matcher in [whole_lines, substring]:
        for path, text in files.items():
            for start, end in blocks(text):
                if unmarked[0] and (block := matcher(text[start:end], *unmarked)) is not None:
                    return {path: text[:start] + block + text[end:]}
    # It may quote fixed lines around what it changes, which `apply` then checks.
    for path, text in files.items():
        if (whole := whole_lines(text, search, replacement)) is not None:
            return {path: whole}
    raise FailedEdit(f"no match: nothing reads {search.splitlines()[0].strip()!r}")


def whole_lines(text: str, search: str, replacement: str) -> str | None:
    """The first lines that match, ignoring trailing spaces; failing that, the first at another indentation."""
    lines, wanted = text.split("\n"), [line.rstrip() for line in search.split("\n")]
    starts = range(len(lines) - len(wanted) + 1)
    first = next(offset for offset, line in enumerate(wanted) if line)
    own = indent(wanted[first])
    for start, theirs in [(start, own) for start in starts] + [
        (start, indent(lines[start + first])) for start in starts
    ]:
        if lines[start + first].strip() != wanted[first].strip():
            continue
        if shifted(wanted, own, theirs) == [line.rstrip() for line in lines[start : start + len(wanted)]]:
            new = shifted(replacement.split("\n") if replacement else [], own, theirs)
            if new is None:
                raise FailedEdit("malformed edit: its lines cannot be indented to fit")
            return "\n".join(lines[:start] + new + lines[start + len(wanted) :])
    return None


def substring(text: str, search: str, replacement: str) -> str | None:
    """Part of a line, but not part of a word or a number. More lines than one could end up wrongly indented."""
    found = re.search(rf"(?<![\w.]){re.escape(search.strip())}(?![\w]|\.\d)", text)
    if not found or replacement.count("\n") > search.count("\n"):
        return None
    return text[: found.start()] + replacement.strip() + text[found.end() :]


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def shifted(lines: list[str], old: str, new: str) -> list[str] | None:
    """Every line moves by the same amount, or none does."""
    if new.startswith(old):
        return [new[len(old) :] + line if line.strip() else line for line in lines]
    excess = old[len(new) :]
    if not old.startswith(new) or not all(line.startswith(excess) for line in lines if line.strip()):
        return None
    return [line.removeprefix(excess) for line in lines]


def rewritten(files: Files, reply: str) -> Files:
    fences = sorted(FENCE.findall(reply), key=lambda fence: (START not in fence[1], not fence[0]))
    if not fences and START not in reply:
        raise FailedEdit("no edit: the reply has neither a SEARCH block nor a file")
    new = fences[0][1] if fences else reply
    path = max(files, key=lambda path: len(set(files[path].split("\n")) & set(new.split("\n"))))
    old = files[path]
    if START not in old:
        return files | {path: new}
    if any(new.count(marker) != old.count(marker) for marker in [START, END]):
        raise FailedEdit("outside the evolve block: the markers must stay")
    known = {line.strip() for line in "".join(fixed(old)).split("\n")}
    if any(line.strip() not in known for line in "".join(fixed(new)).split("\n")):
        raise FailedEdit("outside the evolve block: the text around it must stay as it is")
    contents = [new[start:end] for start, end in blocks(new)] + [""]
    return files | {path: "".join(around + inside for around, inside in zip(fixed(old), contents, strict=True))}


def nudge(files: Files, random: Callable[[], float]) -> Files:
    """For when there is no model: one decimal number in the editable text, moved a little."""
    places = [(path, n) for path, text in files.items() for span in blocks(text) for n in NUMBER.finditer(text, *span)]
    if not places:
        raise FailedEdit("no edit: there is no model, and no decimal number to change")
    path, number = places[int(random() * len(places))]
    value = float(number[0]) * 2 ** (2 * random() - 1) or random()
    return files | {path: f"{files[path][: number.start()]}{value:.4f}{files[path][number.end() :]}"}
