"""Turns a reply into new files: SEARCH/REPLACE blocks, or a whole file. Text outside evolve blocks never moves."""

import re
from collections.abc import Callable

from rsilab import Files

START = "EVOLVE-BLOCK-START"
END = "EVOLVE-BLOCK-END"
ANY_MARKER = "EVOLVE-BLOCK-"
LINE = re.compile(r"[^\n]*\n|[^\n]+")
DELIMITER = re.compile(r"^[ \t]*(<{7} ?SEARCH|={7}|>{7} ?REPLACE)[ \t]*(?:</\w+>)?$", re.MULTILINE)
BLOCK_OR_RULE = re.compile(r"^([ \t]*<{7} ?SEARCH.*?^[ \t]*>{7} ?REPLACE)|^[ \t]*={7}[ \t]*$", re.MULTILINE | re.DOTALL)
FENCE = re.compile(r"^(?P<fence>[ \t]*`{3,})(?P<label>[^`\n]*)$", re.MULTILINE)
# Strings and comments of the usual languages. Those of one line are matched too, since they may hold a quote.
QUOTED = [
    r'""".*?"""',
    r"'''.*?'''",
    r'r(?P<hashes>#+)".*?"(?P=hashes)',
    r'R"(?P<tag>\w*)\(.*?\)(?P=tag)"',
    r"(?<!\S)/\*.*?\*/",
    r'"(?:\\.|[^"\\\n])*"',
    r"'(?:\\.|[^'\\\n])*'",
    r"(?<!\S)(?:#|//)[^\n]*",
]
FENCE_OR_QUOTED = re.compile("|".join([FENCE.pattern, *QUOTED]), re.MULTILINE | re.DOTALL)
# The labels of blocks that show a command or its output.
TERMINAL = ["bash", "console", "output", "sh", "shell"]
PROSE = (".txt", ".md", ".rst", ".j2", ".jinja", ".prompt")
NUMBER = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")


class FailedEdit(Exception):
    """Its message has the form `kind: detail`. Reports count failures by kind."""


def has_marker(line: str, marker: str) -> bool:
    """Code that only mentions a marker, as this file does, has a quote before it."""
    before, found, _ = line.partition(marker)
    return bool(found) and not any(quote in before for quote in "\"'`")


def editable_spans(text: str) -> list[tuple[int, int]]:
    """By the runner's rule: from each START to the next marker, or to the end of the text. With no START, all of it."""
    spans = []
    start = None
    for line in LINE.finditer(text):
        if start is not None and has_marker(line[0], ANY_MARKER):
            spans.append((start, line.start()))
            start = None
        if start is None and has_marker(line[0], START):
            start = line.end()
    if start is not None:
        spans.append((start, len(text)))
    return spans or [(0, len(text))]


def fixed_parts(text: str) -> list[str]:
    """The text before, between and after the editable spans."""
    edges = [0, *(edge for block in editable_spans(text) for edge in block), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def apply(files: Files, reply: str) -> Files:
    reply = reply.replace("\r\n", "\n")
    # Some models put a tag such as <DIFF> on the first delimiter's line. Outside a block, ======= only underlines.
    normalised = BLOCK_OR_RULE.sub(r"\1", re.sub(r"(<\w+>)(<{7})", r"\1\n\2", reply))
    # Each block adds six parts: SEARCH, the old text, the divider, the new text, REPLACE, and what follows.
    parts = DELIMITER.split(normalised)
    if [delimiter[0] for delimiter in parts[1::2]] != ["<", "=", ">"] * (len(parts) // 6):
        raise FailedEdit("malformed edit: a delimiter is stray or missing")
    edited = dict(files) if len(parts) > 1 else apply_rewrite(files, reply)
    for search, replacement in zip(parts[2::6], parts[4::6], strict=True):
        edited |= apply_block(edited, search[1:].rstrip(), replacement[1:].rstrip())
    if any(fixed_parts(edited[path]) != fixed_parts(text) for path, text in files.items()):
        raise FailedEdit("outside the evolve block: the text around it must stay as it is")
    if edited == files:
        raise FailedEdit("no change: the edit leaves the code as it was")
    return edited


def apply_block(files: Files, search: str, replacement: str) -> Files:
    """Returns the one file that changes. An empty search appends to the last editable span."""
    if not search:
        path = list(files)[-1]
        text = files[path]
        end = editable_spans(files[path])[-1][1]
        return {path: text[:end].removesuffix("\n") + f"\n{replacement}\n" + text[end:]}
    unmarked = [re.sub(rf"(?m)^.*({START}|{END}).*\n?", "", part).rstrip() for part in [search, replacement]]
    # A search that includes a marker is matched in the whole file first. `apply` checks that no fixed text moved.
    if unmarked[0] != search:
        for path, text in files.items():
            if (edited := replace_lines(text, search, replacement)) is not None:
                return {path: edited}
    for matcher in [replace_lines, replace_substring]:
        for path, text in files.items():
            for start, end in editable_spans(text):
                if unmarked[0] and (block := matcher(text[start:end], *unmarked)) is not None:
                    return {path: text[:start] + block + text[end:]}
    # The search may include fixed lines as context, so try the whole file last.
    for path, text in files.items():
        if (edited := replace_lines(text, search, replacement)) is not None:
            return {path: edited}
    raise FailedEdit(f"no match: nothing reads {search.splitlines()[0].strip()!r}")


def replace_lines(text: str, search: str, replacement: str) -> str | None:
    """Replaces the first lines that match, ignoring trailing spaces; failing that, the first at another indentation."""
    lines = text.split("\n")
    wanted = [line.rstrip() for line in search.split("\n")]
    starts = range(len(lines) - len(wanted) + 1)
    first = next(offset for offset, line in enumerate(wanted) if line)
    search_indent = indent(wanted[first])
    same_indent = [(start, search_indent) for start in starts]
    other_indent = [(start, indent(lines[start + first])) for start in starts]
    for start, text_indent in same_indent + other_indent:
        if lines[start + first].strip() != wanted[first].strip():
            continue
        if reindent(wanted, search_indent, text_indent) == [
            line.rstrip() for line in lines[start : start + len(wanted)]
        ]:
            new = reindent(replacement.split("\n") if replacement else [], search_indent, text_indent)
            if new is None:
                raise FailedEdit("malformed edit: its lines cannot be indented to fit")
            return "\n".join(lines[:start] + new + lines[start + len(wanted) :])
    return None


def replace_substring(text: str, search: str, replacement: str) -> str | None:
    """Matches part of a line, but not of a word or a number. It adds no lines, since their indentation is unknown."""
    found = re.search(rf"(?<![\w.]){re.escape(search.strip())}(?![\w]|\.\d)", text)
    if not found or replacement.count("\n") > search.count("\n"):
        return None
    return text[: found.start()] + replacement.strip() + text[found.end() :]


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def reindent(lines: list[str], old: str, new: str) -> list[str] | None:
    """Moves every line from the indentation `old` to `new`. None if some line cannot move that far."""
    if new.startswith(old):
        return [new[len(old) :] + line if line.strip() else line for line in lines]
    excess = old[len(new) :]
    if not old.startswith(new) or not all(line.startswith(excess) for line in lines if line.strip()):
        return None
    return [line.removeprefix(excess) for line in lines]


def fenced_blocks(files: Files, reply: str) -> list[tuple[str, str]]:
    """Each with its label."""
    blocks = []
    position = 0
    while (opening := FENCE.search(reply, position)) and (closing := closing_fence(files, reply, opening)):
        blocks.append((opening["label"].strip(), reply[opening.end() + 1 : closing.start()]))
        position = closing.end()
    return blocks


def closing_fence(files: Files, reply: str, opening: re.Match[str]) -> re.Match[str] | None:
    """Skips the file's own fences: those in a string or a comment, and pairs. Failing that, the last one closes."""
    has_prose = any(path.endswith(PROSE) for path in files)
    last = None
    is_nested = False
    for fence in FENCE_OR_QUOTED.finditer(reply, opening.end()):
        if not fence["fence"] or fence["fence"].count("`") < opening["fence"].count("`"):
            continue
        last = fence
        line_before = reply[reply.rfind("\n", 0, fence.start() - 1) + 1 : fence.start()]
        is_known = bool(line_before.strip()) and any(line_before + fence[0] in text for text in files.values())
        is_announced = reply[opening.end() : fence.start()].rstrip().endswith(":")
        is_indented = len(indent(fence[0])) > len(indent(opening[0])) + 1
        if is_nested:
            is_nested = False
        elif fence["label"].strip() or is_indented or (has_prose and (is_known or is_announced)):
            is_nested = True
        else:
            break
    return last


def plain_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def is_quotation(block: str, text: str) -> bool:
    """Whether the block only repeats the text or parts of it, with an ellipsis for what it leaves out."""
    parts = re.split(r"(?m)^\W*(?:\.\.\.|…).*$", block)
    lines = "\n".join(["", *plain_lines(text), ""])
    return all("\n".join(["", *plain_lines(part), ""]) in lines for part in parts)


def new_version(files: Files, reply: str) -> str:
    """A reply may also quote the old file, and show a command or its output. Of two versions, the later one counts."""
    blocks = fenced_blocks(files, reply)
    is_marked = START in reply and any(START in text for text in files.values())
    if is_marked and not any(START in block for _, block in blocks):
        return reply
    if not blocks:
        raise FailedEdit("no edit: the reply has neither a SEARCH block nor a file")
    new = [(label, block) for label, block in blocks if not any(is_quotation(block, text) for text in files.values())]
    known = {line for text in files.values() for line in plain_lines(text)}
    longest = max((len(block) for _, block in new), default=0)

    def likelihood(labelled: tuple[str, str]) -> list[bool]:
        label, block = labelled
        is_related = not known.isdisjoint(plain_lines(block))
        is_long = 2 * len(block) >= longest
        return [label != "diff", START in block, is_related, label not in TERMINAL, is_long, label not in ["", "text"]]

    return max(reversed(new or blocks), key=likelihood)[1]


def apply_rewrite(files: Files, reply: str) -> Files:
    """Takes the reply as a new version of the file with which it shares most lines."""
    new = new_version(files, reply)
    path = max(files, key=lambda path: len(set(files[path].split("\n")) & set(new.split("\n"))))
    old = files[path]
    if START not in old:
        return files | {path: new}
    if any(new.count(marker) != old.count(marker) for marker in [START, END]):
        raise FailedEdit("outside the evolve block: the markers must stay")
    known = {line.strip() for line in "".join(fixed_parts(old)).split("\n")}
    if any(line.strip() not in known for line in "".join(fixed_parts(new)).split("\n")):
        raise FailedEdit("outside the evolve block: the text around it must stay as it is")
    contents = [new[start:end] for start, end in editable_spans(new)] + [""]
    return files | {path: "".join(around + inside for around, inside in zip(fixed_parts(old), contents, strict=True))}


def nudge(files: Files, random: Callable[[], float]) -> Files:
    """For when there is no model: one decimal number in the editable text, moved a little."""
    places = [
        (path, n) for path, text in files.items() for span in editable_spans(text) for n in NUMBER.finditer(text, *span)
    ]
    if not places:
        raise FailedEdit("no edit: there is no model, and no decimal number to change")
    path, number = places[int(random() * len(places))]
    value = float(number[0]) * 2 ** (2 * random() - 1) or random()
    return files | {path: f"{files[path][: number.start()]}{value:.4f}{files[path][number.end() :]}"}
