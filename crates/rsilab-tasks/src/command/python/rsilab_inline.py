"""Finds an evaluator's own code where no file's extension shows it: in a command's arguments, or on its input.

A candidate that runs under such code could read it, and so the answer, or print its own score.
"""

import itertools
import os
import re
import shlex
from collections.abc import Callable

SHELL = re.compile(r"(ba|da|k|z)?sh")
INTERPRETER = re.compile(r"(python|pypy|node|nodejs|bun|perl|ruby|lua|luajit|php|julia|R|Rscript)[\d.]*")
SHELL_FLAG = re.compile(r"-[a-z]*c")
CODE_FLAG = re.compile(r"-[A-Za-z]{0,2}[ce]|-[Epr]|--eval|--print")
SEVERAL_COMMANDS = re.compile(r"[|;\n`]|&&|\$\(")
# A command that judges an output, or takes the candidate into its own shell.
JUDGING = re.compile(r"(^|[|;&(!\n`]|\b(if|then|do)\s)\s*(test|\[\[?|[ef]?grep|cmp|diff|awk|case|source|\.)\s")


def shell_lines(argv: list[str]) -> list[str]:
    return [line for flag, line in itertools.pairwise(argv) if SHELL_FLAG.fullmatch(flag)]


def find(argv: list[str], has_input: bool, owner: Callable[[str], str | None]) -> str | None:
    """Says where such code is. `owner` says whose an argument is, as a file or as the candidate's own text."""
    for at, word in enumerate(argv):
        name = os.path.basename(word)
        if not (SHELL.fullmatch(name) or INTERPRETER.fullmatch(name)):
            continue
        for flag, argument in itertools.pairwise(argv[at:]):
            if argument.startswith("-"):
                continue
            if flag == "-m" or owner(argument) == "candidate":
                return None
            if owner(argument) == "evaluator":
                return os.path.basename(argument)
            if SHELL.fullmatch(name) and SHELL_FLAG.fullmatch(flag):
                return in_shell_line(argument, has_input, owner)
            if INTERPRETER.fullmatch(name) and CODE_FLAG.fullmatch(flag):
                return f"after {name} {flag}"
        if has_input and all(argument.startswith("-") for argument in argv[at + 1 :]):
            return f"on the input of {name}"
    return None


def in_shell_line(line: str, has_input: bool, owner: Callable[[str], str | None]) -> str | None:
    if SEVERAL_COMMANDS.search(line) and (judging := JUDGING.search(line)):
        return f"a shell line with `{judging[3]}`"
    if "<<" in line:
        return "a shell line with `<<`"
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        commands = [list(group) for _, group in itertools.groupby(words, lambda word: word in ["|", ";", "&&", "||"])]
    except ValueError:
        return "a shell line that cannot be read"
    return next(filter(None, (find(command, has_input or "|" in line, owner) for command in commands)), None)
