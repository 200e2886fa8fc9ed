"""A worker's connection to Quorate."""

import socket
import threading
from io import BufferedRWPair
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable

from . import wire

_stream: BufferedRWPair
# A plugin may have threads of its own.
_turn = threading.RLock()


def connect(connection: socket.socket) -> None:
    global _stream
    _stream = connection.makefile("rwb")


def send(message: dict[str, Any]) -> None:
    send_line(wire.dumps(message))


def send_line(line: bytes) -> None:
    with _turn:
        _stream.write(line)
        _stream.flush()


def receive() -> bytes:
    return _stream.readline()


def ask(question: str, /, **arguments: Any) -> Any:
    """Call back into Quorate, in the course of a request."""
    with _turn:
        send({"ask": [question, arguments]})
        line = receive()
    answer = wire.loads(line)
    if failure := answer.get("failed"):
        raise (AnsibleUndefinedVariable if failure["undefined"] else AnsibleError)(failure["message"])
    return answer["done"]


def warn(message: object, *_: object, **__: object) -> None:
    send({"warning": str(message)})


def conceal(plaintext: bytes) -> None:
    send({"decrypted": wire.to_text(plaintext)})
