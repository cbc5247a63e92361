"""Names and calls between an evaluator and a candidate in two sandboxes.

Plain values and NumPy arrays are copied; anything else stays where it is and crosses as a reference. Nothing is
unpickled, and a reference has no arithmetic or comparisons, so a candidate cannot hand over an object that equals
everything. The candidate may call what the evaluator passed to it, but not look inside it.
"""

import binascii
import builtins
import collections
import contextlib
import json
import os
import socket
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from rsilab import _SocketLock

ADDRESS = "\0rsilab-candidate"
# Where the evaluator's side keeps the candidate's last error, in whichever of its processes that arrived.
LAST_ERROR = "/tmp/candidate/.error"
REPLIES = ["returned", "raised"]
COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "deque": collections.deque}


class Refused(AttributeError):
    """The bridge's own words, which either side may read."""


class Reference:
    def __init__(self, bridge: "Bridge", number: int) -> None:
        self.__dict__.update(_bridge=bridge, _number=number)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result, changed = self._bridge.ask("call", self, arguments, keywords)
        if changed is not None:
            copy_back((arguments, keywords), changed)
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__name__":
            raise AttributeError(name)
        return self._bridge.ask("attribute", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._bridge.ask("assign", self, name, value)


class Collection(Reference):
    """A reference to something of the candidate's that can be iterated."""

    def __iter__(self) -> Iterator[Any]:
        items: list[Any] = self._bridge.ask("items", self)
        return iter(items)

    def __getitem__(self, key: Any) -> Any:
        return self._bridge.ask("item", self, key)


class Bridge:
    def __init__(self, connection: socket.socket, guarded: bool) -> None:
        """`guarded` is for the evaluator's side."""
        self.connection, self.guarded = connection, guarded
        connection.setblocking(True)
        # A socket's own file refuses to read on once an alarm's handler has raised TimeoutError in it.
        self.stream = open(connection.fileno(), "rb", closefd=False)
        self.lent: list[Any] = []
        self.lock = _SocketLock(connection.fileno())

    def ask(self, verb: str, *operands: Any) -> Any:
        """A caller that gave up, as after a time-out, leaves a reply that the next must not take for its own."""
        tag = os.urandom(8).hex()
        with self.lock:
            self.send(verb, tag, operands)
            while (message := self.receive())[1] != tag:
                self.obey(*message)
        if message[0] == "returned":
            return message[2]
        raise self.rebuild(*message[2])

    def rebuild(self, name: str, text: str) -> Exception:
        kind = getattr(builtins, name, None)
        is_plain = isinstance(kind, type) and issubclass(kind, Exception) and not issubclass(kind, UnicodeError)
        error: Exception = kind(text) if is_plain and kind else RuntimeError(f"{name}: {text}")
        return blame_candidate(error) if self.guarded else error

    def obey(self, verb: str, tag: str, operands: Any) -> None:
        if verb in REPLIES:
            return
        try:
            self.send("returned", tag, self.perform(verb, *operands))
        except Refused as refusal:
            self.send("raised", tag, ("AttributeError", str(refusal)))
        except BaseException as error:
            # The evaluator's own errors may quote the answer.
            if self.guarded:
                print(f"A function that the candidate called raised {type(error).__name__}: {error}", file=sys.stderr)
            self.send("raised", tag, (type(error).__name__, "raised by the evaluator" if self.guarded else str(error)))

    def perform(self, verb: str, target: Any, *operands: Any) -> Any:
        if not any(target is value for value in self.lent):
            raise Refused("only what was passed across can be used")
        if verb == "call":
            result = target(*operands[0], **operands[1])
            # A function that returns nothing works in place. One that answers cannot also change the question.
            return result, operands if result is None else None
        if verb == "attribute" and (not self.guarded or is_open(target, operands[0])):
            return getattr(target, operands[0])
        if self.guarded:
            raise Refused("a candidate cannot look inside the evaluator's objects")
        if verb == "assign":
            return setattr(target, *operands)
        return list(target) if verb == "items" else target[operands[0]]

    def send(self, verb: str, tag: str, value: Any) -> None:
        self.connection.sendall(json.dumps([verb, tag, self.pack(value)]).encode() + b"\n")

    def receive(self) -> tuple[str, str, Any]:
        with contextlib.suppress(ConnectionError):
            while line := self.stream.readline():
                try:
                    verb, tag, value = json.loads(line)
                except (ValueError, TypeError):
                    # The end of a line whose reader was interrupted.
                    continue
                return verb, tag, self.unpack(value)
        ended = ConnectionError("the candidate's process ended")
        raise blame_candidate(ended) if self.guarded else ended

    def pack(self, value: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.ndarray | numpy.generic):
            if value.dtype.hasobject:
                return self.pack(value.tolist())
            data = binascii.b2a_base64(value.tobytes()).decode()
            return ["array", value.dtype.str, value.shape, data, isinstance(value, numpy.generic)]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Reference):
            return ["yours", value._number]
        if isinstance(value, dict):
            return ["dict", *([self.pack(key), self.pack(item)] for key, item in value.items())]
        for name, kind in COLLECTIONS.items():
            if isinstance(value, kind):
                return [name, *map(self.pack, value)]
        if isinstance(value, bytes | bytearray):
            return ["bytes", value.hex(), isinstance(value, bytearray)]
        if isinstance(value, range):
            return ["range", value.start, value.stop, value.step]
        if type(value).__module__ in ["fractions", "decimal"] and type(value).__name__ in ["Fraction", "Decimal"]:
            return [type(value).__name__, str(value)]
        if isinstance(value, complex):
            return ["complex", value.real, value.imag]
        self.lent.append(value)
        return ["mine", len(self.lent) - 1, hasattr(type(value), "__iter__")]

    def unpack(self, packed: Any) -> Any:
        if not isinstance(packed, list):
            return packed
        match packed:
            case ["array", dtype, shape, data, is_scalar]:
                import numpy

                array = numpy.frombuffer(binascii.a2b_base64(data), dtype).reshape(shape).copy()
                return array[()] if is_scalar else array
            case ["dict", *pairs]:
                return {self.unpack(key): self.unpack(item) for key, item in pairs}
            case ["bytes", digits, is_mutable]:
                return (bytearray if is_mutable else bytes).fromhex(digits)
            case ["range", start, stop, step]:
                return range(start, stop, step)
            case ["Fraction", text]:
                return __import__("fractions").Fraction(text)
            case ["Decimal", text]:
                return __import__("decimal").Decimal(text)
            case ["complex", real, imaginary]:
                return complex(real, imaginary)
            case ["yours", number]:
                return self.lent[number]
            case ["mine", number, is_iterable]:
                return (Collection if is_iterable else Reference)(self, number)
        return COLLECTIONS[packed[0]](map(self.unpack, packed[1:]))


def copy_back(original: Any, changed: Any) -> Any:
    """Gives `original` the contents of its changed copy, where it can hold them. Returns what should stand for it."""
    numpy = sys.modules.get("numpy")
    is_array = numpy is not None and isinstance(original, numpy.ndarray)
    if is_array and original.flags.writeable and original.shape == getattr(changed, "shape", None):
        original[...] = changed
    elif isinstance(original, dict) and isinstance(changed, dict):
        items = {key: copy_back(original.get(key), item) for key, item in changed.items()}
        original.clear()
        for key, item in items.items():
            original[key] = item
    elif isinstance(original, list) and isinstance(changed, list):
        # One row may stand in several places, as after `[row] * 3`, and can hold only one of their contents.
        is_shared = len(set(map(id, original))) < len(original)
        original[:] = changed if is_shared else [*map(copy_back, original, changed), *changed[len(original) :]]
    elif isinstance(original, tuple) and isinstance(changed, tuple) and len(original) == len(changed):
        fields = list(map(copy_back, original, changed))
        return original._make(fields) if hasattr(original, "_make") else tuple(fields)
    elif isinstance(original, set) and isinstance(changed, set):
        original.clear()
        original.update(changed)
    elif isinstance(original, bytearray | collections.deque) and type(original) is type(changed):
        original.clear()
        original.extend(changed)
    else:
        return changed
    return original


def blame_candidate(error: Exception) -> Exception:
    vars(error)["_is_candidates"] = True
    with open(LAST_ERROR, "w", errors="replace") as file:
        file.write(f"{type(error).__name__}: {error}"[:400])
    return error


def is_candidates(error: BaseException) -> bool:
    return "_is_candidates" in vars(error)


def is_open(target: Any, name: str) -> bool:
    """Public attributes of the evaluator's own classes. Frames and modules, which lead to everything, are built in."""
    own = type(target).__module__ != "builtins" and not isinstance(target, ModuleType)
    return name == "__name__" or (own and not name.startswith("_"))


def stand_in(namespace: dict[str, Any]) -> None:
    """Loads the candidate in its sandbox, and gives the namespace its names."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(ADDRESS)
    names, printed = Bridge(connection, guarded=True).ask("load", namespace.get("__name__", "program"))
    namespace.update({str(name): value for name, value in names.items() if not str(name).startswith("__")})
    print(printed, end="")
