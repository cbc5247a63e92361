"""Imports packages ahead of the runs that use them."""

import contextlib
import importlib
import json
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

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


def preload(modules: Iterable[str]) -> None:
    for module in modules:
        if module not in tried:
            tried.add(module)
            # What is missing is for the run to report.
            with contextlib.suppress(Exception):
                importlib.import_module(module)
                if module in CLIENTS:
                    warm_up(module)


def warm_up(package: str) -> None:
    """A client's first call imports a hundred modules more, and builds its schemas. This one reaches no model."""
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
