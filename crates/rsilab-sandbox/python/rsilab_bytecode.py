"""Compiles a fork server's Python files once, for all the runs that load them.

Invariant: a run behaves the same with and without this. Nothing is put on disk, code is found by its path and its
text, and a file that the compiler warns of or refuses is left for the run to compile.
"""

import contextlib
import marshal
import os
import resource
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, NoReturn

# A run imports few of a large repository's files, so compiling them all would not pay.
MAX_BYTES = 1 << 20
MAX_SECONDS = 5
MAX_MEMORY_BYTES = 1 << 30

compiled: dict[tuple[str, bytes], CodeType] = {}


def install() -> None:
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, source: Any, path: Any, *rest: Any, **named: Any) -> Any:
        is_plain = type(source) is bytes and type(path) is str and not named
        return (is_plain and compiled.get((path, source))) or compile_source(loader, source, path, *rest, **named)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment, method-assign]


def compile_all(sources: dict[str, bytes]) -> None:
    """In a process of its own, since a stranger's text can keep the compiler busy or crash it."""
    if not 0 < sum(map(len, sources.values())) <= MAX_BYTES:
        return
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        write_compiled(sources, writer)
    os.close(writer)
    with open(reader, "rb") as pipe:
        written = pipe.read()
    if os.waitpid(child, 0)[1] == 0:
        compiled.update(((path, sources[path]), code) for path, code in marshal.loads(written).items())


def write_compiled(sources: dict[str, bytes], writer: int) -> NoReturn:
    try:
        for limit, value in [(resource.RLIMIT_CPU, MAX_SECONDS), (resource.RLIMIT_DATA, MAX_MEMORY_BYTES)]:
            # It fails only where the limit is lower already.
            with contextlib.suppress(ValueError):
                resource.setrlimit(limit, (value, value))
        warnings.simplefilter("error")
        codes = {}
        for path, source in sources.items():
            with contextlib.suppress(Exception):
                code = compile(source, path, "exec", dont_inherit=True)
                # A set literal may come back from `marshal` in another order.
                if constants(code) == constants(marshal.loads(marshal.dumps(code))):
                    codes[path] = code
        with open(writer, "wb") as pipe:
            marshal.dump(codes, pipe)
        os._exit(0)
    finally:
        os._exit(1)


def constants(code: CodeType) -> list[Any]:
    return [constants(value) if isinstance(value, CodeType) else repr(value) for value in code.co_consts]
