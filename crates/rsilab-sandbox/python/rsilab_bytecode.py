"""Compiles a fork server's Python files once, for all the runs that load them.

Invariant: a run behaves the same with and without this. Nothing is put on disk, and code is found by its path and its
text. A file is left for the run to compile if the compiler refuses it or warns of it, or if it has a set literal, whose
order depends on where it was compiled.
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

# Each file's text, and its code as bytes. Loading that here would intern its strings, which reorders others' sets.
compiled: dict[str, tuple[bytes, bytes]] = {}


class SourceToCode:
    """Stands for that method. It chooses before the call, so that no traceback of the compiler's gains a frame."""

    usual: Any = staticmethod(SourceFileLoader.source_to_code)

    def __get__(self, loader: Any, kind: type) -> Any:
        usual = self.usual.__get__(loader, kind)
        path = getattr(loader, "path", None)
        if not (isinstance(path, str) and path in compiled):
            return usual
        text, code = compiled[path]

        def source_to_code(*given: Any, **named: Any) -> Any:
            return marshal.loads(code) if given[:2] == (text, path) and not named else usual(*given, **named)

        with contextlib.suppress(OSError):
            if loader.get_data(path) == text:
                return source_to_code
        return usual


def install() -> None:
    SourceFileLoader.source_to_code = SourceToCode()  # type: ignore[assignment, method-assign]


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
        compiled.update((path, (sources[path], code)) for path, code in marshal.loads(written).items())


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
                if not has_set(code):
                    codes[path] = marshal.dumps(code)
        with open(writer, "wb") as pipe:
            marshal.dump(codes, pipe)
        os._exit(0)
    finally:
        os._exit(1)


def has_set(constant: Any) -> bool:
    inner = constant.co_consts if isinstance(constant, CodeType) else constant
    return isinstance(inner, frozenset) or (isinstance(inner, tuple) and any(map(has_set, inner)))
