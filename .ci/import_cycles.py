"""Fails if files of a crate import each other in a circle. Usage: import_cycles.py CRATE...

A file imports the file that defines each item it names, also through re-exports.
`mod` and `pub use` lines import nothing.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ItemPath = tuple[str, ...]

CRATES = Path(__file__).resolve().parent.parent / "crates"
NOT_CODE = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(\bpub(?:\([\w ]+\))? )?\buse ([^;]+);")
QUALIFIED_NAME = re.compile(r"\b\w+(?:::\w+)+")


def expand(tree: str) -> Iterator[tuple[ItemPath, str]]:
    """Each path in a `use` tree, with the name that it binds."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        leaves = [group[1] + leaf.strip() for leaf in group[2].split(",") if leaf.strip()]
        tree = tree[: group.start()] + ",".join(leaves) + tree[group.end() :]
    for leaf in tree.split(","):
        text, _, alias = leaf.strip().partition(" as ")
        path = tuple(text.removesuffix("::self").split("::"))
        yield path, alias or path[-1]


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[ItemPath, Path] = {}
        self.named: dict[ItemPath, list[ItemPath]] = {}
        self.bound: dict[ItemPath, dict[str, ItemPath]] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" not in parts:
                self.add(parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts, file)

    def add(self, module: ItemPath, file: Path) -> None:
        code = NOT_CODE.sub("", INLINE_TESTS.sub("", file.read_text()))
        rest = USE.sub("", code)
        self.files[module] = file
        self.named[module] = [tuple(name.split("::")) for name in QUALIFIED_NAME.findall(rest)]
        self.bound[module] = {}
        for visibility, tree in USE.findall(code):
            for path, name in expand(tree):
                self.bound[module][name] = path
                if not visibility or re.search(rf"\b{re.escape(name)}\b", rest):
                    self.named[module].append(path)

    def home(self, module: ItemPath, path: ItemPath) -> ItemPath:
        """The module that defines what `path` names. For an item of another crate, the last module on the way."""
        for name in path:
            target = self.bound[module].get(name)
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.files:
                module = (*module, name)
            elif target and target[0] != name:
                module = self.home(module, target)
                if module[-1:] != target[-1:]:
                    break
            elif name != "self":
                break
        return module

    def imports(self) -> dict[Path, set[Path]]:
        return {
            file: {self.files[self.home(module, path)] for path in self.named[module]} - {file}
            for module, file in self.files.items()
        }


def check(name: str) -> bool:
    source = CRATES / name / "src"
    if not source.is_dir():
        sys.exit(f"{source} does not exist; give the name of a folder in crates/")
    try:
        TopologicalSorter(Crate(source).imports()).prepare()
    except CycleError as error:
        circle = " -> ".join(str(file.relative_to(source)) for file in reversed(error.args[1]))
        print(f"{name}: {circle}; move what they share into a file of its own")
        return False
    return True


if __name__ == "__main__":
    results = [check(name) for name in sys.argv[1:]]
    sys.exit(0 if all(results) else 1)
