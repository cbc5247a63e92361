"""Names and calls between an evaluator and a candidate in two sandboxes.

Plain values and NumPy arrays are copied; anything else stays where it is and crosses as a reference. Nothing is
unpickled, and a reference has no arithmetic or comparisons, so a candidate cannot hand over an object that equals
everything. The candidate may call what the evaluator passed to it, but not look inside it.
"""

import _thread
import binascii
import builtins
import json
import socket
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

ADDRESS = "\0rsilab-candidate"
COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class Reference:
    def __init__(self, bridge: "Bridge", number: int) -> None:
        self.__dict__.update(_bridge=bridge, _number=number)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._bridge.ask("call", self, arguments, keywords)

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
        self.stream, self.guarded = connection.makefile("rwb"), guarded
        self.lent: list[Any] = []
        self.turn = _thread.RLock()

    def ask(self, verb: str, *operands: Any) -> Any:
        with self.turn:
            self.send(verb, operands)
            while (message := self.receive())[0] not in ["returned", "raised"]:
                self.obey(*message)
        if message[0] == "returned":
            return message[1]
        name, text = message[1]
        kind = getattr(builtins, name, None)
        is_plain = isinstance(kind, type) and issubclass(kind, Exception) and not issubclass(kind, UnicodeError)
        raise kind(text) if is_plain and kind else RuntimeError(f"{name}: {text}")

    def obey(self, verb: str, operands: Any) -> None:
        try:
            self.send("returned", self.perform(verb, *operands))
        except BaseException as error:
            self.send("raised", (type(error).__name__, str(error)))

    def perform(self, verb: str, target: Any, *operands: Any) -> Any:
        if not any(target is value for value in self.lent):
            raise TypeError("only what was passed across can be used")
        if verb == "call":
            return target(*operands[0], **operands[1])
        if verb == "attribute" and (not self.guarded or is_open(target, operands[0])):
            return getattr(target, operands[0])
        if self.guarded:
            raise AttributeError("a candidate cannot look inside the evaluator's objects")
        if verb == "assign":
            return setattr(target, *operands)
        return list(target) if verb == "items" else target[operands[0]]

    def send(self, verb: str, value: Any) -> None:
        line = json.dumps([verb, self.pack(value)]).encode() + b"\n"
        self.stream.write(line)
        self.stream.flush()

    def receive(self) -> tuple[str, Any]:
        try:
            line = self.stream.readline()
        except ConnectionError:
            line = b""
        if not line:
            raise ConnectionError("the candidate's process ended")
        verb, value = json.loads(line)
        return verb, self.unpack(value)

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
        if isinstance(value, bytes):
            return ["bytes", value.hex()]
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
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case ["complex", real, imaginary]:
                return complex(real, imaginary)
            case ["yours", number]:
                return self.lent[number]
            case ["mine", number, is_iterable]:
                return (Collection if is_iterable else Reference)(self, number)
        return COLLECTIONS[packed[0]](map(self.unpack, packed[1:]))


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
