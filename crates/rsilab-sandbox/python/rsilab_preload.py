"""Imports packages ahead of the runs that use them.

A model's client reads settings from the environment as it is imported. So it is kept out of sight until a run imports
it, and a run that has changed one of those settings by then imports it afresh.
"""

import contextlib
import importlib
import json
import os
import socket
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

HAVE_SETTINGS = ("anthropic", "litellm", "openai")
QUESTION = {"model": "", "max_tokens": 1, "messages": [{"role": "user", "content": ""}]}
# A reply in both APIs at once.
REPLY = {
    "choices": [{"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}],
    "content": [{"type": "text", "text": ""}],
    "usage": {},
}
CLIENTS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "openai": ("OpenAI", lambda client: client.chat.completions.create(**QUESTION)),
    "anthropic": ("Anthropic", lambda client: client.messages.create(**QUESTION)),
}

tried: set[str] = set()
# The variables that those packages have read.
settings: dict[str, str | None] = {}


class HiddenClients:
    """A finder and a loader, in one."""

    def __init__(self) -> None:
        self.modules = {name: sys.modules.pop(name) for name in HAVE_SETTINGS if name in sys.modules}

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        sys.meta_path.remove(self)
        spec = PathFinder.find_spec(name)
        is_same_file = spec is not None and spec.origin == self.modules[name].__file__
        if spec and is_same_file and all(os.environ.get(key) == value for key, value in settings.items()):
            spec.loader = self  # type: ignore[assignment]
            # A look that imports nothing leaves them hidden.
            sys.meta_path.insert(0, self)
            return spec
        for part in [part for part in sys.modules if part.partition(".")[0] in self.modules]:
            del sys.modules[part]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules.update(self.modules)
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)


def preload(modules: Iterable[str]) -> None:
    new = [module for module in modules if module not in tried]
    tried.update(new)
    for module in new:
        # What is missing is for the run to report.
        with contextlib.suppress(Exception):
            if module in HAVE_SETTINGS:
                import_noting_settings(module)
            else:
                importlib.import_module(module)
            if module in CLIENTS:
                warm_up(module)
    if any(name in sys.modules for name in HAVE_SETTINGS):
        sys.meta_path.insert(0, HiddenClients())


def import_noting_settings(module: str) -> None:
    kind: Any = type(os.environ)
    read = kind.__getitem__

    def read_and_note(environment: Any, key: Any) -> Any:
        names.add(os.fsdecode(key))
        return read(environment, key)

    names: set[str] = set()
    kind.__getitem__ = read_and_note
    try:
        importlib.import_module(module)
    finally:
        kind.__getitem__ = read
    settings.update((name, os.environ.get(name)) for name in names)


def warm_up(package: str) -> None:
    """A client's first call imports a hundred modules more, and builds its schemas. This one reaches no model."""
    # Imported ahead, it would add its handlers to every fork.
    import threading

    name, ask = CLIENTS[package]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = threading.Thread(target=answer_once, args=[listener])
        server.start()
        try:
            with getattr(sys.modules[package], name)(base_url=url, max_retries=0, timeout=10) as client:
                ask(client)
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            server.join()


def answer_once(listener: socket.socket) -> None:
    body = json.dumps(REPLY)
    with contextlib.suppress(OSError), listener.accept()[0] as connection:
        connection.recv(1 << 16)
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        while connection.recv(1 << 16):
            pass
