"""Turns Python source into the uniform syntax tree on which improvers are compared. Nothing here runs the source."""

import ast
import itertools
import posixpath
import re
from collections.abc import Collection, Iterable
from typing import Any

from rsilab_run import connect, respond

Node = dict[str, Any]

# Built-in functions that do more than compute a value.
ACTORS = frozenset("delattr eval exec exit next open quit setattr".split())
# Calls whose effect the comparison can follow. Any other that stands alone is there for its effect, or its exception.
FOLLOWED = frozenset(
    "add append case_info clear discard evaluate extend insert log model pop popitem random remaining remove reverse "
    "setdefault sort trial update".split()
)
# Ways to load a file without an import statement that names it.
DYNAMIC_IMPORT = re.compile(r"\b(import_module|__import__|spec_from_file_location|runpy|pkgutil|exec\(|sys\.path\b)")
SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>", ast.MatMult: "@",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "-", ast.UAdd: "+", ast.Invert: "~",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip


class Lowering:
    def __init__(self, text: str, path: str, entry: str, paths: Collection[str]) -> None:
        self.path, self.entry, self.paths = path, entry, paths
        self.offsets = [0, *itertools.accumulate(len(line) for line in text.encode().splitlines(keepends=True))]
        self.reads_docstrings = "__doc__" in text or "getdoc" in text

    def node(self, kind: str, label: str, at: Any, children: Iterable[Node] = ()) -> Node:
        start = self.offsets[at.lineno - 1] + at.col_offset if hasattr(at, "lineno") else 0
        end = self.offsets[at.end_lineno - 1] + at.end_col_offset if hasattr(at, "lineno") else 0
        return {"kind": kind, "label": label, "start": start, "end": end, "children": list(children)}

    def module(self, text: str) -> Node:
        tree = ast.parse(text)
        nodes = list(ast.walk(tree))
        self.defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        self.catches = any(isinstance(node, ast.Try) for node in nodes)
        self.read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        block = self.block(tree.body)
        if DYNAMIC_IMPORT.search(text):
            block["children"] += [self.node("load", path, None) for path in sorted(self.paths)]
        return block

    def find(self, name: str, level: int = 0) -> str | None:
        """The system's own file for a module. Python looks beside the entry file, and then in the working folder."""
        package = posixpath.join(posixpath.dirname(self.path), *[".."] * (level - 1))
        for folder in [package] if level else [posixpath.dirname(self.entry), ""]:
            stem = posixpath.join(folder, *name.split("."))
            for path in map(posixpath.normpath, [posixpath.join(stem, "__init__.py"), f"{stem}.py"]):
                if path in self.paths:
                    return path
        return None

    def block(self, statements: list[ast.stmt], in_class: bool = False) -> Node:
        lowered = [node for statement in statements for node in self.statement(statement, in_class)]
        return self.node("block", "", statements[0] if statements else None, lowered)

    def body(self, at: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> Node:
        """A decorator or a base class may send the docstring to a model, as tools and DSPy's signatures do."""
        block = self.block(at.body, in_class=isinstance(at, ast.ClassDef))
        may_be_read = self.reads_docstrings or at.decorator_list or getattr(at, "bases", None)
        if may_be_read and ast.get_docstring(at) is not None:
            block["children"][0] |= {"kind": "compound", "label": "Docstring"}
        return block

    def statement(self, at: ast.stmt, in_class: bool) -> list[Node]:
        match at:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                # Nothing in the text shows whether a method or a decorated function is ever called.
                kind = "method" if in_class or at.decorator_list else "def"
                parts = [*self.parameters(at.args), *self.all(at.decorator_list), self.body(at)]
                return [self.node(kind, at.name, at, parts)]
            case ast.ClassDef():
                definition = self.node("def", at.name, at, [*self.all(at.bases), self.body(at)])
                # A decorator or a metaclass may register the class, which keeps it in use.
                takers = self.all([*at.decorator_list, *(keyword.value for keyword in at.keywords)])
                use = self.node("compound", "Registered", at, [*takers, self.node("name", at.name, at)])
                return [definition, use] if takers else [definition]
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                return [
                    self.node(
                        "compound" if in_class or self.is_check(target, value) else "assign",
                        "",
                        at,
                        self.all([target, value]),
                    )
                ]
            case ast.AugAssign():
                return [self.node("update", SYMBOLS[type(at.op)], at, self.all([at.target, at.value]))]
            case ast.Return():
                return [self.node("return", "", at, self.all([at.value]))]
            case ast.Expr(value=ast.Call() as call) if not self.is_followed(call):
                return [self.node("compound", "Call", at, self.all([call]))]
            case ast.Expr() if not isinstance(at.value, ast.Yield | ast.YieldFrom | ast.Await):
                return [self.node("expression", "", at, self.all([at.value]))]
            case ast.If():
                blocks = [self.block(body) for body in [at.body, at.orelse] if body]
                return [self.node("if", "", at, [self.expression(at.test), *blocks])]
            case ast.For(orelse=[]):
                return [self.node("for", "", at, [*self.all([at.target, at.iter]), self.block(at.body)])]
            case ast.Break() | ast.Continue() | ast.Pass():
                return [self.node(type(at).__name__.lower(), "", at)]
            case ast.Import() | ast.ImportFrom():
                return [node for name in at.names for node in self.imported(at, name)]
        return [self.other(at)]

    def is_check(self, target: ast.expr, value: ast.expr) -> bool:
        """In a file that catches exceptions, a result that nothing reads may be computed to see whether it raises."""
        may_raise = isinstance(value, ast.Subscript) or (isinstance(value, ast.Call) and not self.is_followed(value))
        return self.catches and may_raise and isinstance(target, ast.Name) and target.id not in self.read

    def is_followed(self, call: ast.Call) -> bool:
        match call.func:
            case ast.Name(id="print"):
                return all(word.arg != "file" or ast.unparse(word.value).startswith("sys.") for word in call.keywords)
            case ast.Name(id=name):
                return name in self.defined
            case ast.Attribute(attr=name):
                return name in FOLLOWED
        return False

    def imported(self, at: ast.Import | ast.ImportFrom, name: ast.alias) -> list[Node]:
        """A binding, which is dead if it is unused. All of a file of the system that is imported whole is in use."""
        module, level = (at.module or "", at.level) if isinstance(at, ast.ImportFrom) else ("", 0)
        full = f"{module}.{name.name}".lstrip(".")
        target = self.node("target", (name.asname or name.name).partition(".")[0], at)
        source = self.find(module, level) if module or level else None
        if source and name.name != "*" and not self.find(full, level):
            return [self.node("load", source, at, [self.node("alias", name.name, at, [target])])]
        packages = itertools.accumulate(full.split("."), lambda package, part: f"{package}.{part}")
        own = [path for path in [source, *(self.find(package, level) for package in packages)] if path]
        binding = self.node("assign", "", at, [target, self.node("other", "own" if own else full, at)])
        return [*(self.node("load", path, at) for path in dict.fromkeys(own)), binding]

    def parameters(self, arguments: ast.arguments) -> list[Node]:
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
        named = zip([*positional, *arguments.kwonlyargs], defaults, strict=True)
        nodes = [self.node("parameter", name.arg, name, self.all([default])) for name, default in named]
        for star, name in [("*", arguments.vararg), ("**", arguments.kwarg)]:
            nodes += [self.node("spread", star, name, [self.node("parameter", name.arg, name)])] if name else []
        return nodes

    def all(self, expressions: Iterable[ast.expr | None]) -> list[Node]:
        return [self.expression(expression) for expression in expressions if expression is not None]

    def expression(self, at: ast.expr) -> Node:
        match at:
            case ast.Name():
                return self.node("target" if isinstance(at.ctx, ast.Store) else "name", at.id, at)
            case ast.Constant(value=str(text)):
                return self.node("string", text.encode(errors="replace").decode(), at)
            case ast.Constant():
                return self.node("name" if at.value is None or type(at.value) is bool else "number", repr(at.value), at)
            case ast.UnaryOp():
                return self.node("unary", SYMBOLS[type(at.op)], at, self.all([at.operand]))
            case ast.BinOp(left=left, op=op, right=right) | ast.BoolOp(op=op, values=[left, right]):
                return self.node("binary", SYMBOLS[type(op)], at, self.all([left, right]))
            case ast.Compare(ops=[comparison]):
                return self.node("binary", SYMBOLS[type(comparison)], at, self.all([at.left, *at.comparators]))
            case ast.IfExp():
                return self.node("conditional", "", at, self.all([at.test, at.body, at.orelse]))
            case ast.Call():
                return self.call(at)
            case ast.Attribute():
                return self.node("dot", at.attr, at, self.all([at.value]))
            case ast.Subscript():
                return self.node("index", "", at, self.all([at.value, at.slice]))
            case ast.List() | ast.Tuple():
                return self.node(type(at).__name__.lower(), "", at, self.all(at.elts))
            case ast.Set():
                return self.node("list", "set", at, self.all(at.elts))
            case ast.Dict() if None not in at.keys:
                return self.node("dict", "", at, self.all(itertools.chain(*zip(at.keys, at.values, strict=True))))
            case ast.Lambda():
                return self.node("lambda", "", at, [*self.parameters(at.args), self.expression(at.body)])
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                parts = self.all([at.key, at.value] if isinstance(at, ast.DictComp) else [at.elt])
                parts += [self.node("clause", "for", at, self.all([g.target, g.iter, *g.ifs])) for g in at.generators]
                return self.node("comprehension", type(at).__name__, at, parts)
            case ast.JoinedStr():
                # Python before 3.12 gives the pieces no places of their own, so the text goes in the label.
                label, values = format_parts(at)
                return self.node("format", label, at, [self.unplaced(node) for node in self.all(values)])
        return self.other(at)

    def unplaced(self, node: Node) -> Node:
        """Keeps what is under it from being taken for a constant that could be replaced."""
        kind = "other" if node["kind"] in ["number", "string", "list", "tuple", "dict"] else node["kind"]
        return node | {"kind": kind, "children": [self.unplaced(child) for child in node["children"]]}

    def call(self, at: ast.Call) -> Node:
        callee = self.expression(at.func)
        if callee["kind"] == "name" and callee["label"] in ACTORS:
            callee["kind"] = "other"
        keywords = [self.node("keyword", word.arg or "**", word, self.all([word.value])) for word in at.keywords]
        return self.node("call", "", at, [callee, *self.all(at.args), *keywords])

    def other(self, at: ast.AST) -> Node:
        """Anything else, field by field. As a statement it always counts as live."""
        label, children = type(at).__name__, []
        for field, value in ast.iter_fields(at):
            items = value if isinstance(value, list) else [value]
            if items and isinstance(items[0], ast.stmt):
                children.append(self.block(items))
            elif items and isinstance(items[0], ast.ExceptHandler | ast.match_case):
                children.append(self.node("block", "", at, [self.other(item) for item in items]))
            else:
                label += "".join(f" {field} {item!r}" for item in items if not isinstance(item, ast.AST))
                parts = [item for item in items if isinstance(item, ast.AST)]
                children += [
                    self.expression(part) if isinstance(part, ast.expr) else self.other(part) for part in parts
                ]
        is_statement = isinstance(at, ast.stmt | ast.ExceptHandler | ast.match_case)
        return self.node("compound" if is_statement else "other", label, at, children)


def format_parts(at: ast.JoinedStr) -> tuple[str, list[ast.expr]]:
    """An f-string's text, with its conversions and formats, and the values that go in it."""
    text, values = "", list[ast.expr]()
    for piece in at.values:
        if isinstance(piece, ast.FormattedValue):
            spec, nested = format_parts(piece.format_spec) if isinstance(piece.format_spec, ast.JoinedStr) else ("", [])
            text += f"{{!{piece.conversion}:{spec}}}"
            values += [piece.value, *nested]
        elif isinstance(piece, ast.Constant):
            text += str(piece.value)
    return text, values


def flat(node: Node) -> list[list[Any]]:
    """Parents first, each with its number of children: JSON parsers limit nesting."""
    own = [node["kind"], node["label"], node["start"], node["end"], len(node["children"])]
    return [own, *(row for child in node["children"] for row in flat(child))]


def trees() -> None:
    given, channel = connect()

    sources = {path: text for path, text in given["files"].items() if path.endswith(".py")}

    def lower(path: str) -> list[list[Any]] | None:
        try:
            return flat(Lowering(sources[path], path, given["entry"], sources).module(sources[path]))
        except SyntaxError:
            return None

    def lower_imported() -> dict[str, list[list[Any]] | None]:
        """Only what the entry file imports, directly or not: a repository has thousands of other files."""
        lowered: dict[str, list[list[Any]] | None] = {}
        pending = [given["entry"]]
        while pending:
            path = pending.pop()
            if path in sources and path not in lowered:
                rows = lowered[path] = lower(path)
                pending += [label for kind, label, *_ in rows or [] if kind == "load"]
        return lowered

    respond(channel, lower_imported)
