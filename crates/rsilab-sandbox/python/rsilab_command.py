#!/usr/bin/env python3
"""`ctx` for a shell, inside the sandbox. It prints JSON. A refusal exits with 2, and a spent budget with 3."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import rsilab


def read_folder(folder: Path, installed: rsilab.Files) -> dict[str, Any]:
    """An edit that makes the installed text files into the folder's."""
    if not folder.is_dir():
        raise rsilab.Refused(f"{folder} is no folder")
    files: dict[str, Any] = dict.fromkeys(installed)
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if path.is_file() and not {"__pycache__", ".git"} & set(name.parts):
            try:
                files[str(name)] = path.read_bytes().decode()
            except UnicodeDecodeError:
                print(f"rsilab: {path} is not text, and is left as it is installed", file=sys.stderr)
    return files


def run(options: argparse.Namespace, ctx: rsilab.Connection) -> Any:
    if options.command == "checkout":
        for name, text in ctx.program.items():
            (options.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (options.folder / name).write_bytes(text.encode())
        return {"task": ctx.task, "cases": ctx.cases, "editable": ctx.editable, "remaining": ctx.remaining()}
    program = read_folder(options.folder, ctx.program)
    if options.command == "evaluate":
        return ctx.evaluate(program, options.case, options.seed)
    return ctx.commit(program=program, improver=options.improver and read_folder(options.improver, ctx.improver))


def main() -> int:
    parser = argparse.ArgumentParser(prog="rsilab", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    checkout = commands.add_parser("checkout", help="write the installed program into a folder, and print the task")
    evaluate = commands.add_parser("evaluate", help="score the program in a folder")
    commit = commands.add_parser("commit", help="install the program in a folder")
    for command in [checkout, evaluate, commit]:
        command.add_argument("folder", type=Path)
    evaluate.add_argument("--case", action="append", help="only on this case; it may be repeated")
    evaluate.add_argument("--seed", type=int, default=0)
    commit.add_argument("--improver", type=Path, metavar="FOLDER", help="a new improver too, which ends this process")
    options = parser.parse_args()
    try:
        print(json.dumps(run(options, rsilab.connect())))
    except rsilab.Refused as refusal:
        print(f"rsilab: {refusal}", file=sys.stderr)
        return 3 if isinstance(refusal, rsilab.BudgetSpent) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
